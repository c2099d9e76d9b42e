"""What each run costs and gives: its homes and hectares, in all and inside the planner's areas."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcelca.engine.inputs import Land
from parcelca.engine.simulation import Changes
from parcelca.factors.classes import ClassScheme
from parcelca.planning.plan import Plan
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

MIDDLE_90 = 0.05, 0.95
BASE = "base"
NEW_HOMES, HECTARES_BUILT, REDEVELOPED = "new_homes", "hectares_built", "homes_by_redevelopment"
HECTARES_CHANGED = "hectares_changed"
"""Stands in for the hectares built where no class is urban."""
COLUMNS = ["scenario", "indicator", "unit", "mean", "low", "high"]
COLUMNS += ["difference", "difference_low", "difference_high"]


@dataclass(frozen=True, eq=False)
class Indicators:
    """Measures runs. Within a cell, building is spread evenly over its buildable land."""

    land: Land
    is_built: np.ndarray
    """For each class, whether its gains count."""
    total: str
    """The name of their sum."""
    losses: dict[int, str]
    inside: dict[str, list[np.ndarray]]
    """By indicator and for each plan, the share of each cell's buildable land that lies in it."""

    @classmethod
    def of(cls, land: Land, plans: Sequence[Plan], scheme: ClassScheme) -> Indicators:
        is_built, total = scheme.having("urban"), HECTARES_BUILT
        if not is_built.any():
            is_built, total = scheme.takes.copy(), HECTARES_CHANGED
        if land.housing:
            is_built[land.housing.k] = True
        inside = {
            name: [p.buildable.inside[name] / np.maximum(p.room.buildable, 1e-9) for p in plans]
            for name in plans[0].buildable.inside
        }
        return cls(land, is_built, total, _losses(scheme), inside)

    def __call__(self, run: Changes) -> dict[tuple[str, str], float]:
        """By indicator and unit."""
        land, homes = self.land, run.homes
        hectares = run.areas_on(land) / SQUARE_METRES_PER_HA
        built = hectares * self.is_built[run.classes]
        found = {(self.total, "ha"): built.sum()}
        if homes is not None:
            found = {(NEW_HOMES, "homes"): homes["homes"].sum(), **found}
            if any(room.redevelop.any() for room in land.rooms().values()):
                is_open = land.convertible[land.start[homes["cell"]]].any(axis=1)
                is_own = land.start[homes["cell"]] == (land.housing and land.housing.k)
                found[REDEVELOPED, "homes"] = homes["homes"].sum(where=is_own | ~is_open)
        lost = np.bincount(land.start[run.cells], hectares, land.classes)
        found |= {(name, "ha"): lost[k] for k, name in self.losses.items()}
        for name, by_plan in self.inside.items():
            found[name, "ha"] = (built * land.values_in(by_plan, run.cells, run.years)).sum()
            if homes is not None:
                shares = land.values_in(by_plan, homes["cell"], homes["year"])
                found[name, "homes"] = (homes["homes"] * shares).sum()
        return found


def built_in_names(scheme: ClassScheme) -> set[str]:
    """Of the indicators that need no entry in the study."""
    return {NEW_HOMES, HECTARES_BUILT, HECTARES_CHANGED, REDEVELOPED, *_losses(scheme).values()}


def _losses(scheme: ClassScheme) -> dict[int, str]:
    """For each class that can give land, its indicator's name."""
    return {k: f"{scheme.names[k]}_lost" for k in np.flatnonzero(scheme.gives).tolist()}


def indicator_table(totals: Mapping[str, pd.DataFrame], base: pd.DataFrame) -> pd.DataFrame:
    """From each scenario's totals, with a row for each run. Differences go run against run.

    >>> base = pd.DataFrame({("new_homes", "homes"): [10.0, 30.0]})
    >>> indicator_table({"more": base + 5}, base).iloc[0, 3:].tolist()
    [25.0, 16.0, 34.0, 5.0, 5.0, 5.0]
    """

    def summary(values: pd.Series) -> list[float]:
        return [values.mean(), *values.quantile(MIDDLE_90)]

    rows = []
    for scenario, runs in totals.items():
        for key in runs:
            # Without any redevelopment there are no such homes. Of others nothing is known.
            of_base = base.get(key, 0 if key[0] == REDEVELOPED else np.nan)
            rows.append([scenario, *key, *summary(runs[key]), *summary(runs[key] - of_base)])
    table = pd.DataFrame(rows, columns=COLUMNS).round(4)
    return table.assign(**{name: table[name] + 0.0 for name in COLUMNS[3:]})
