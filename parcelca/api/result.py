"""What running a study gives."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from parcelca.api.transferred import ResultMaps, Transferable
from parcelca.report.terminal import print_summary
from parcelca.space.cellspace import CellSpace
from parcelca.study.outcome import Outcome
from parcelca.study.stages import Stages
from parcelca.study.writing.folder import replacing_file, replacing_results
from parcelca.study.writing.outputs import write_json, write_outputs
from parcelca.study.writing.provenance import provenance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result(Transferable):
    """What `Study.run` gives."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    @cached_property
    def cells(self) -> Any:
        """As in result.gpkg. For a grid, a DataFrame with each cell's `row` and `column`."""
        return self._outcome.table()

    @cached_property
    def pieces(self) -> Any:
        """The layer `pieces` of result.gpkg; None without `split_above_ha`."""
        return self._outcome.pieces()

    @property
    def metrics(self) -> dict[str, Any]:
        """As in metrics.json."""
        return self._outcome.metrics

    @property
    def runs(self) -> pd.DataFrame:
        """The scores of each run."""
        return self._outcome.ensemble.runs

    @property
    def demand(self) -> pd.DataFrame:
        """Requested, allocated and missing hectares."""
        return self._outcome.demand

    @property
    def districts(self) -> pd.DataFrame:
        """The hectares that each class gains in each region or zone, and their range."""
        return self._outcome.districts

    @cached_property
    def scenarios(self) -> dict[str, Result]:
        """By name, the result of each scenario."""
        return {name: Result(outcome) for name, outcome in self._outcome.scenarios.items()}

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """What the model learnt, such as `coefficients` and `curves`."""
        return self._outcome.tables

    @property
    def notes(self) -> list[str]:
        """What was repaired, dropped or missed."""
        return self._outcome.notes

    @property
    def space(self) -> CellSpace:
        """The cells that were simulated."""
        return self._outcome.inputs.space

    def summary(self) -> None:
        """Print the scores, the demand and the notes."""
        print_summary(self._outcome)

    def plot(self, layer: str = "frequency", *, ax: Axes | None = None) -> Axes:
        """Draw the map `frequency`, `simulated` or `agreement`."""
        import matplotlib.pyplot as plt

        from parcelca.report.maps.drawing import FIGURE_INCHES, draw_map

        ax = ax or plt.subplots(figsize=FIGURE_INCHES, layout="constrained")[1]
        draw_map(ax, self._outcome, layer)
        return ax

    def print_map(self, path: str | Path, layer: str = "frequency", *, paper: str = "A3") -> Path:
        """Write a map with its title, legend and credit as .pdf, .png or .svg, on A4 to A0."""
        from parcelca.report.maps.prints import print_map

        with replacing_file(Path(path)) as unfinished:
            print_map(self._outcome, unfinished, layer, paper)
        return Path(path)

    def animate(self, path: str | Path) -> Path:
        """Write a GIF of the consensus, in which each cell appears in its likely year."""
        from parcelca.report.maps.prints import animate

        with replacing_file(Path(path)) as unfinished:
            animate(self._outcome, unfinished)
        return Path(path)

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. Earlier results in the folder are replaced, and nothing else."""
        with replacing_results(Path(folder), self._outcome.inputs.paths) as staging:
            self._write(staging, report)
        return Path(folder)

    def _maps(self) -> ResultMaps:
        return ResultMaps.of(self._outcome)

    def _write(self, folder: Path, report: bool) -> None:
        stages, outcome = Stages(), self._outcome
        folder.mkdir(parents=True, exist_ok=True)
        with stages.stage("write"):
            write_outputs(outcome, folder)
        if report:
            with stages.stage("report"):
                from parcelca.report.page.report import write_report

                write_report(outcome, folder)
        write_json(provenance(outcome, stages.seconds), folder / "provenance.json")
        for name, scenario in self.scenarios.items():
            scenario._write(folder / "scenarios" / name, report)
