"""What calibration and sensitivity analysis give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from parcelca.config.studyfile import study_text
from parcelca.experiments.calibration import Calibrated
from parcelca.experiments.comparison import Compared
from parcelca.experiments.journal import JOURNAL
from parcelca.experiments.sensitivity import Sensitivities
from parcelca.io.reading.sources import named_paths
from parcelca.io.writing.folder import replacing_results
from parcelca.io.writing.outputs import write_csv, write_json
from parcelca.report.experiments.calibration import calibration_sheet
from parcelca.report.experiments.comparison import comparison_sheet
from parcelca.report.experiments.sensitivity import sensitivity_sheet
from parcelca.report.experiments.sheet import Sheet, draw_sections, print_sheet

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from parcelca.study import Study


class Experiment(ABC):
    """The result of running a study many times."""

    FILES: ClassVar[list[str]]

    def __init__(self, table: pd.DataFrame, sheet: Sheet, inputs: list[Path]) -> None:
        self._inputs = inputs
        self.table, self.notes, self._sheet = table, sheet.notes, sheet

    def summary(self) -> None:
        """Print the findings and the notes."""
        print_sheet(self._sheet)

    def plot(self) -> Figure:
        """Draw the report's charts on one figure."""
        import matplotlib.pyplot as plt

        return draw_sections(plt.figure(), self._sheet.sections, titled=True)

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. Earlier results in the folder are replaced, and nothing else."""
        with replacing_results(Path(folder), self._inputs) as staging:
            self._write(staging)
            if report:
                from parcelca.report.experiments.sheet_page import write_sheet

                write_sheet(self._sheet, staging / "report.html")
        return Path(folder)

    @abstractmethod
    def _write(self, folder: Path) -> None:
        """Write all files but the report."""


class Calibration(Experiment):
    """What `Study.calibrate` gives. `table` is as in trials.csv, and `best` is a `Study`."""

    FILES: ClassVar[list[str]] = [
        *("trials.csv", "trial_runs.csv", "best.toml", "calibration.json", "report.html")
    ]

    def __init__(self, found: Calibrated, best: Study) -> None:
        inputs = named_paths(best.settings, best.folder)
        super().__init__(found.trials(), calibration_sheet(found), inputs)
        self.best, self._found = best, found

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The scores of each run of each version."""
        return self._found.runs()

    @property
    def metrics(self) -> dict[str, Any]:
        """As in calibration.json: the winner, and its scores on the later period if any."""
        found = self._found
        return {
            "model": found.study.model.name,
            "train": found.study.train,
            "folds": found.design.folds,
            "settings": found.best_settings,
            "score": {found.design.score: found.winner.mean(found.design.score)},
            "later": found.later and asdict(found.later),
        }

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. They replace earlier results, and the record for resuming."""
        saved = super().save(folder, report=report)
        (saved / JOURNAL).unlink(missing_ok=True)
        return saved

    def _write(self, folder: Path) -> None:
        write_csv(self.table, folder / "trials.csv")
        write_csv(self.runs, folder / "trial_runs.csv")
        write_json(self.metrics, folder / "calibration.json")
        text = study_text(self.best.settings, self.best.folder)
        (folder / "best.toml").write_text(text, encoding="utf-8")


class Sensitivity(Experiment):
    """What `Study.sensitivity` gives. `table` is as in sensitivity.csv; `seeds` has each seed."""

    FILES: ClassVar[list[str]] = ["sensitivity.csv", "seeds.csv", "report.html"]

    def __init__(self, found: Sensitivities, inputs: list[Path]) -> None:
        super().__init__(found.table, sensitivity_sheet(found), inputs)
        self.seeds = found.seeds

    def _write(self, folder: Path) -> None:
        write_csv(self.table, folder / "sensitivity.csv")
        write_csv(self.seeds, folder / "seeds.csv")


class Comparison(Experiment):
    """What `Study.compare` gives. `table` is as in comparison.csv."""

    FILES: ClassVar[list[str]] = ["comparison.csv", "report.html"]

    def __init__(self, found: Compared) -> None:
        super().__init__(found.table, comparison_sheet(found), found.own.inputs.paths)
        self.own = found.own
        """The result on the study's own cells."""
        self.grids = {side.cell_size: side.outcome for side in found.sides[1:]}
        """By cell size, the result on each grid. Its `metrics` are against the grid's own maps."""

    def _write(self, folder: Path) -> None:
        write_csv(self.table, folder / "comparison.csv")
