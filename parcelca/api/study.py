"""Study and Result: the public face of the package."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from parcelca.errors import InputError, concerning
from parcelca.report.terminal import print_summary, progress_bar
from parcelca.space.cellspace import CellSpace
from parcelca.study.folder import replacing_results
from parcelca.study.inputs import read_inputs
from parcelca.study.layers import Layers
from parcelca.study.outcome import Outcome
from parcelca.study.outputs import write_json, write_outputs
from parcelca.study.pipeline import run_study
from parcelca.study.provenance import provenance
from parcelca.study.stages import Stages
from parcelca.study.studyfile import read_tables, validated, with_setting
from parcelca.threads import using_workers

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Study:
    """A study. The keywords are the tables of the study file.

    A GeoDataFrame, an array or a `Raster` goes wherever the file names a file. Relative paths
    start at `folder`.

    >>> import numpy as np
    >>> town = np.ones((20, 20), int)
    >>> town[8:12, 8:12] = 2
    >>> study = Study(
    ...     cells={"file": town, "cell_size": 100},
    ...     land_use={2020: town},
    ...     classes={"field": {"codes": [1]}, "town": {"codes": [2], "role": "urban"}},
    ...     model={"name": "acca"},
    ...     demand={"gain_ha": {"town": 30}},
    ...     run={"simulate": [2020, 2030], "runs": 20},
    ... )
    >>> int((study.run().cells["simulated"] == "town").sum())
    46
    """

    def __init__(self, *, folder: str | Path = ".", **tables: Any) -> None:
        self.folder, self._tables = Path(folder).absolute(), tables
        self.settings = validated(tables)

    @classmethod
    def from_file(cls, path: str | Path, changes: Mapping[str, Any] | None = None) -> Study:
        """Read a study file, with any `changes` as in `with_settings`."""
        with concerning(str(path)):
            return cls._of(read_tables(Path(path)), changes or {}, Path(path).parent)

    def with_settings(self, changes: Mapping[str, Any]) -> Study:
        """A copy with some dotted keys set, such as `{"model.radius": 100}`."""
        return self._of(self._tables, changes, self.folder)

    @cached_property
    def space(self) -> CellSpace:
        """The cells, for building a neighbourhood or a factor by hand."""
        return Layers.open(self.settings, self.folder).space

    def run(
        self, *, neighbourhood: Any = None, workers: int | None = None, progress: bool = True
    ) -> Result:
        """Fit, simulate the ensemble, and validate if the end year was observed.

        `neighbourhood` replaces the model's own: a `Neighbourhood`, a networkx graph or a libpysal
        graph on the cells' ids. `workers` is a number of threads, and never changes the result.
        """
        if workers is not None and workers < 1:
            raise InputError(f"workers must be 1 or more, not {workers}.")
        with using_workers(workers), progress_bar(shown=progress) as stages:
            with stages.stage("read"):
                inputs = read_inputs(self.settings, self.folder)
            return Result(run_study(self.settings, inputs, stages, neighbourhood))

    @classmethod
    def _of(cls, tables: Mapping[str, Any], changes: Mapping[str, Any], folder: Path) -> Study:
        for key, value in changes.items():
            tables = with_setting(tables, key, value)
        validated(tables)  # So that a key called `folder` is refused like any unknown one.
        return cls(folder=folder, **tables)


class Result:
    """What `Study.run` gives."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome

    @cached_property
    def cells(self) -> Any:
        """As in result.gpkg. For a grid, a DataFrame with each cell's `row` and `column`."""
        return self._outcome.table()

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

        from parcelca.report.maps import FIGURE_INCHES, draw_map

        ax = ax or plt.subplots(figsize=FIGURE_INCHES, layout="constrained")[1]
        draw_map(ax, self._outcome, layer)
        return ax

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. Earlier results in the folder are replaced, and nothing else."""
        stages, outcome = Stages(), self._outcome
        with replacing_results(Path(folder)) as staging:
            with stages.stage("write"):
                write_outputs(outcome, staging)
            if report:
                with stages.stage("report"):
                    from parcelca.report.page import write_report

                    write_report(outcome, staging / "report.html")
            write_json(provenance(outcome, stages.seconds), staging / "provenance.json")
        return Path(folder)
