"""The new homes of many runs, and the table of how they use up each zone's capacity."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcelca.analysis.indicators import MIDDLE_90
from parcelca.engine.inputs import Land
from parcelca.planning.plan import Plan
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

ELSEWHERE = "(none)"
FULL = 0.95
"""A zone is full once this share of its available capacity is built."""


@dataclass(frozen=True, eq=False)
class NewHomes:
    """Means over the runs. Years count from the start."""

    by_cell: np.ndarray
    by_zone: np.ndarray
    """[year, zone]"""
    by_region: np.ndarray
    """[year, region]"""
    by_district: np.ndarray
    """[mean, low or high, district]. Low and high hold 90% of the runs."""


class HomesTally:
    """Adds up instalments of homes."""

    def __init__(
        self, land: Land, years: np.ndarray, regions: int, zone: np.ndarray | None
    ) -> None:
        self.land, self.first_year, span = land, years[0], years[-1] - years[0] + 1
        self.zone = land.zone if zone is None else zone
        self.by_cell, self.by_region = np.zeros(len(land.start)), np.zeros((span, regions))
        self.by_zone = np.zeros((span, int(self.zone.max()) + 1))

    def add(self, instalments: np.ndarray) -> None:
        cell, homes = instalments["cell"], instalments["homes"]
        elapsed = instalments["year"] - self.first_year
        np.add.at(self.by_cell, cell, homes)
        np.add.at(self.by_zone, (elapsed, self.zone[cell]), homes)
        np.add.at(self.by_region, (elapsed, self.land.region_of(cell)), homes)

    def means(self, runs: int, by_district: np.ndarray, by_run: np.ndarray) -> NewHomes:
        """`by_district` is the sum of all runs, and `by_run` is [run, district]."""
        districts = np.vstack([by_district / runs, np.quantile(by_run, MIDDLE_90, axis=0)])
        return NewHomes(self.by_cell / runs, self.by_zone / runs, self.by_region / runs, districts)


def capacity_columns(plans: list[Plan]) -> dict[str, np.ndarray]:
    """Where plans change over the years, a cell has the most that any of them gives it."""
    found = [plan.capacity for plan in plans if plan.capacity]
    homes, available = (np.max([getattr(c, n) for c in found], 0) for n in ("homes", "available"))
    landlocked = np.max([c.landlocked for c in found], 0) * (homes == 0)
    return {"capacity": homes, "capacity_available": available, "capacity_landlocked": landlocked}


def capacity_table(
    plans: list[Plan],
    land: Land,
    standing: np.ndarray,
    new: NewHomes,
    frequency: np.ndarray,
    rules: list[str],
    first_year: int,
) -> pd.DataFrame:
    """A row for each zone of the last plan. `rules` are in words, and `frequency` is of change."""
    assert land.housing is not None
    zoning, hectares = plans[-1].zoning, land.buildable / SQUARE_METRES_PER_HA
    columns = {
        "buildable_ha": hectares,
        "open_ha": hectares * land.convertible[land.start, land.housing.k],
        "built_ha": hectares * frequency,
        "homes_now": standing,
        **capacity_columns(plans),
        "homes_new": new.by_cell,
    }
    zones = new.by_zone.shape[1]
    sums = {name: np.bincount(zoning.zone, values, zones) for name, values in columns.items()}
    available = sums["capacity_available"]
    is_full = (new.by_zone.cumsum(axis=0) >= FULL * available) & (available > 0)
    year = pd.array(first_year + is_full.argmax(axis=0), "Int16")
    year[~is_full.any(axis=0)] = None
    names = [*zoning.names, ELSEWHERE if zoning.names else "all"][:zones]
    table = pd.DataFrame({"zone": names, **sums, "year_full": year, "rule": rules[:zones]}).round(4)
    return table[np.bincount(zoning.zone, minlength=zones) > 0].reset_index(drop=True)
