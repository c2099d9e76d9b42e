"""What comparing a study's own cells with grids gives."""

from pathlib import Path
from typing import ClassVar

from parcelca.api.experiments import Experiment
from parcelca.api.result import Result
from parcelca.experiments.comparison import Compared
from parcelca.report.experiments.comparison import comparison_sheet
from parcelca.study.writing.outputs import write_csv


class Comparison(Experiment):
    """What `Study.compare` gives. `table` is as in comparison.csv."""

    FILES: ClassVar[list[str]] = ["comparison.csv", "report.html"]

    def __init__(self, found: Compared) -> None:
        super().__init__(found.table, comparison_sheet(found), found.own.inputs.paths)
        self.own = Result(found.own)
        """The result on the study's own cells."""
        self.grids = {side.cell_size: Result(side.outcome) for side in found.sides[1:]}
        """By cell size, the result on each grid. Its `metrics` are against the grid's own maps."""

    def _write(self, folder: Path) -> None:
        write_csv(self.table, folder / "comparison.csv")
