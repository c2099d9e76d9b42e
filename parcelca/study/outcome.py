"""What running a study gives, and the tables that are derived from it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.validation import Validation
from parcelca.engine.simulation import Changes
from parcelca.engine.steps import TOLERANCE
from parcelca.errors import listed
from parcelca.factors.demand.request import Request
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.pieces import PieceSpace
from parcelca.study.allocation import by_class, demand_table, district_table
from parcelca.study.inputs import Inputs
from parcelca.study.parents import summed_up
from parcelca.study.tables.schema import StudyFile

Standing = Literal["out_of_time", "in_sample", "not_validated"]


@dataclass(frozen=True)
class Outcome:
    """A study's results, by cell."""

    study: StudyFile
    inputs: Inputs
    tables: dict[str, pd.DataFrame]
    model_columns: dict[str, Any]
    request: Request | None
    ensemble: Ensemble
    simulated: Changes
    """The consensus."""
    validation: Validation | None
    scores: dict[str, Any]
    remarks: list[str]
    """From reading and fitting."""
    seconds: dict[str, float]
    scenarios: dict[str, "Outcome"] = field(default_factory=dict)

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

    @cached_property
    def demand(self) -> pd.DataFrame:
        """As in demand.csv: by class, and by year and region where the demand is."""
        return demand_table(self.study, self.inputs, self.request, self.ensemble, self.simulated)

    @property
    def demand_by_class(self) -> pd.DataFrame:
        return by_class(self.demand)

    @cached_property
    def districts(self) -> pd.DataFrame:
        return district_table(self.inputs, self.ensemble, self.simulated)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        """As in metrics.json. A score that is undefined, or has no observed map, is None."""
        runs, inputs = self.ensemble.runs.drop(columns="run"), self.inputs
        movable = self.ensemble.cells
        enclosed = inputs.zoning.protected_part[movable] * ~inputs.zoning.is_protected[movable]
        return _without_nan(
            {
                "model": self.study.model.name,
                "validation": self.standing,
                **dict.fromkeys(("fom", "gsa", "kappa", "overall_accuracy")),
                "fallback_share": self.simulated.fallback_share,
                "baselines": {},
                **self.scores,
                "runs": len(runs),
                "mean_of_runs": runs.mean().to_dict(),
                "std_of_runs": runs.std().to_dict(),
                "protected_ha_in_changeable_cells": float(
                    enclosed @ inputs.space.areas[movable] / SQUARE_METRES_PER_HA
                ),
            }
        )

    @cached_property
    def notes(self) -> list[str]:
        """All that the user should know about the inputs, the fit and the allocation."""
        notes = list(dict.fromkeys(self.remarks))
        if (enclosed := self.metrics["protected_ha_in_changeable_cells"]) >= 0.05:
            notes.append(f"Protected land inside cells that can change: {enclosed:,.1f} ha.")
        why = "the rule did not get there in its steps"
        if not self.study.model.compete_freely:
            why = "no more cells are both allowed to change and small enough"
        for name, requested, allocated, missing in self.demand_by_class.iloc[:, :4].to_numpy():
            if missing > TOLERANCE * abs(requested):
                notes.append(f"'{name}' is {missing:,.2f} ha short of {requested:+,.2f} ha: {why}.")
            elif abs(allocated - requested) > TOLERANCE * abs(requested):
                notes.append(f"'{name}' changes by {allocated:+,.2f} ha, not {requested:+,.2f} ha.")
        if unused := [year for year in self.study.changes if year > self.study.run.simulate[1]]:
            notes.append(
                f"The changes of {listed(unused)} come after the last year, and do nothing."
            )
        if self.request is not None and self.demand.empty:
            notes.append("The demand asks no class to gain land, so nothing had to change.")
        elif self.request is None and not self.ensemble.flows.any():
            notes.append("Nothing changed: there is no demand, and the rule proposed no change.")
        if (share := self.simulated.fallback_share) >= 0.1:
            notes.append(
                f"The rule stalled, and {share:.0%} of the change was drawn by score alone."
            )
        return notes

    def columns(self) -> dict[str, Any]:
        """The columns of result.gpkg, with a value for each cell."""
        legend, ensemble = self.inputs.legend, self.ensemble
        columns = {
            "start": legend.named(self.start),
            "simulated": legend.named(self.simulated.applied_to(self.start)),
            "freq_change": ensemble.frequency_of_change(),
            **{f"freq_{name}": ensemble.frequency_of(k) for k, name in enumerate(legend.names)},
            "year": pd.array(ensemble.year_of_change().round(), dtype="Int16"),
        }
        if self.validation:
            columns["observed"] = legend.named(self.validation.observed)
            columns["agreement"] = self.validation.agreement(self.simulated)
        return columns | self.model_columns

    def table(self) -> Any:
        """The columns with a row for each input feature, or each cell of a grid."""
        space, columns = self.inputs.space, self.columns()
        if isinstance(space, PieceSpace):
            return self._table(space.parents, summed_up(space, columns))
        return self._table(space, columns)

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


def _without_nan(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nan(inner) for key, inner in value.items()}
    return None if isinstance(value, float) and math.isnan(value) else value
