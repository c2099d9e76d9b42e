"""What running a study gives."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parcelca.allocation import by_class, protected_hectares
from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.parents import summed_up
from parcelca.analysis.validation import Validation
from parcelca.config.schema import StudyFile
from parcelca.engine.simulation import Changes
from parcelca.io.inputs import Inputs
from parcelca.io.writing.folder import replacing_file, replacing_results
from parcelca.io.writing.outputs import write_json, write_outputs
from parcelca.io.writing.provenance import provenance
from parcelca.io.writing.reportable import Standing
from parcelca.report.terminal import print_summary
from parcelca.runtime.stages import Stages
from parcelca.space.cellspace import CellSpace
from parcelca.space.pieces import PieceSpace
from parcelca.transferred import ResultMaps, Transferable

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Result(Transferable):
    """What `Study.run` gives."""

    study: StudyFile
    inputs: Inputs
    ensemble: Ensemble
    simulated: Changes
    """The consensus."""
    validation: Validation | None
    tables: dict[str, pd.DataFrame]
    """What the model learnt, such as `coefficients` and `curves`."""
    model_columns: dict[str, Any]
    demand: pd.DataFrame
    """Requested, allocated and missing hectares, as in demand.csv."""
    districts: pd.DataFrame
    """The hectares that each class gains in each region or zone, and their range."""
    notes: list[str]
    """What was repaired, dropped or missed."""
    score: Callable[[], dict[str, Any]]
    """Works out the scores, which on a large map take longer than a few runs."""
    seconds: dict[str, float]
    scenarios: dict[str, Result] = field(default_factory=dict)
    """By name, the result of each scenario."""

    @property
    def space(self) -> CellSpace:
        """The cells that were simulated."""
        return self.inputs.space

    @property
    def runs(self) -> pd.DataFrame:
        """The scores of each run."""
        return self.ensemble.runs

    @property
    def start(self) -> np.ndarray:
        return self.ensemble.start

    @property
    def standing(self) -> Standing:
        """What the maps rest on."""
        if self.validation is None:
            return "not_validated"
        train = self.study.train
        return "in_sample" if train and train[1] > self.study.run.simulate[0] else "out_of_time"

    @property
    def demand_by_class(self) -> pd.DataFrame:
        return by_class(self.demand)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """As in metrics.json. A score that is undefined, or has no observed map, is None."""
        runs, inputs = self.ensemble.runs.drop(columns="run"), self.inputs
        return _without_nan(
            {
                "model": self.study.model.name,
                "validation": self.standing,
                **dict.fromkeys(("fom", "gsa", "kappa", "overall_accuracy")),
                "fallback_share": self.simulated.fallback_share,
                "baselines": {},
                **self.score(),
                "runs": len(runs),
                "mean_of_runs": runs.mean().to_dict(),
                "std_of_runs": runs.std().to_dict(),
                "protected_ha_in_changeable_cells": protected_hectares(inputs, self.ensemble),
            }
        )

    def columns(self) -> dict[str, Any]:
        """The columns of result.gpkg, with a value for each cell."""
        scheme, ensemble = self.inputs.scheme, self.ensemble
        columns = {
            "start": scheme.named(self.start),
            "simulated": scheme.named(self.simulated.applied_to(self.start)),
            "freq_change": ensemble.frequency_of_change(),
            **{f"freq_{name}": ensemble.frequency_of(k) for k, name in enumerate(scheme.names)},
            "year": pd.array(ensemble.year_of_change().round(), dtype="Int16"),
        }
        if self.validation:
            columns["observed"] = scheme.named(self.validation.observed)
            columns["agreement"] = self.validation.agreement(self.simulated)
        return columns | self.model_columns

    @cached_property
    def cells(self) -> Any:
        """The columns with a row for each input feature, or each cell of a grid."""
        space, columns = self.inputs.space, self.columns()
        if isinstance(space, PieceSpace):
            return self._table(space.parents, summed_up(space, columns))
        return self._table(space, columns)

    @cached_property
    def pieces(self) -> Any:
        """The columns with a row for each piece; None without subdivision."""
        space = self.inputs.space
        return self._table(space, self.columns()) if isinstance(space, PieceSpace) else None

    @staticmethod
    def _table(space: CellSpace, columns: dict[str, Any]) -> Any:
        table = space.to_table(columns)
        for name, values in columns.items():
            if name.startswith("freq_"):
                table[name] = table[name].fillna(0)  # A row that was set aside never changes.
            elif isinstance(values, pd.Categorical) and space.has_form:
                table[name] = table[name].astype(values.categories.dtype)
        return table

    def summary(self) -> None:
        """Print the scores, the demand and the notes."""
        print_summary(self)

    def plot(self, layer: str = "frequency", *, ax: Axes | None = None) -> Axes:
        """Draw the map `frequency`, `simulated` or `agreement`."""
        import matplotlib.pyplot as plt

        from parcelca.report.maps.drawing import FIGURE_INCHES, draw_map

        ax = ax or plt.subplots(figsize=FIGURE_INCHES, layout="constrained")[1]
        draw_map(ax, self, layer)
        return ax

    def print_map(self, path: str | Path, layer: str = "frequency", *, paper: str = "A3") -> Path:
        """Write a map with its title, legend and credit as .pdf, .png or .svg, on A4 to A0."""
        from parcelca.report.maps.prints import print_map

        with replacing_file(Path(path)) as unfinished:
            print_map(self, unfinished, layer, paper)
        return Path(path)

    def animate(self, path: str | Path) -> Path:
        """Write a GIF of the consensus, in which each cell appears in its likely year."""
        from parcelca.report.maps.prints import animate

        with replacing_file(Path(path)) as unfinished:
            animate(self, unfinished)
        return Path(path)

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. Earlier results in the folder are replaced, and nothing else."""
        with replacing_results(Path(folder), self.inputs.paths) as staging:
            self._write(staging, report)
        return Path(folder)

    def _maps(self) -> ResultMaps:
        return ResultMaps.of(self)

    def _write(self, folder: Path, report: bool) -> None:
        stages = Stages()
        folder.mkdir(parents=True, exist_ok=True)
        with stages.stage("write"):
            write_outputs(self, folder)
        if report:
            with stages.stage("report"):
                from parcelca.report.page.report import write_report

                write_report(self, folder)
        write_json(provenance(self, stages.seconds), folder / "provenance.json")
        for name, scenario in self.scenarios.items():
            scenario._write(folder / "scenarios" / name, report)


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
