"""What past building tells: the land that a home takes, and how fully parcels were built on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parcelca.engine.inputs import Housing

RECENT_YEARS = 20
FEWEST_LOTS, ENOUGH_LOTS = 3, 10
AGREEING = 2
"""Lots agree if the largest has no more than so many times the land of the smallest."""
FEWEST_CASES_ALIKE = 8


class RecentLots(NamedTuple):
    """The median square metres of a home on the lots that were last built on."""

    m2_per_home: float
    lots: int
    is_of_zone: bool
    is_dated: bool
    """If no lot has a date, all that stand are taken."""
    is_blended: bool = False
    """Whether it was moved towards the town's."""


def recent_lots(
    zone: np.ndarray, m2_per_home: np.ndarray, built: np.ndarray, zones: int, start: int
) -> list[RecentLots]:
    """For each zone, from the lots with homes and their years, which may be NaN.

    A zone with fewer than three takes the town's. Fewer than ten that disagree count a tenth
    each, in a geometric mean with the town's. Empty if no home stands.

    >>> zone, built = np.array([0, 0, 0, 0, 1]), np.array([1950, 2010, 2012, 2015, 2018])
    >>> found = recent_lots(zone, np.array([9e3, 500, 700, 900, 2e3]), built, 2, 2020)
    >>> [(lots.m2_per_home, lots.is_of_zone) for lots in found]
    [(700.0, True), (800.0, False)]
    """
    lots = pd.DataFrame({"zone": zone, "m2": m2_per_home, "built": built})
    is_dated = bool(lots["built"].count() >= FEWEST_LOTS)
    lots = lots.dropna() if is_dated else lots.assign(built=start)

    def latest(some: pd.DataFrame, of_town: RecentLots | None) -> RecentLots:
        since = min(start - RECENT_YEARS + 1, some["built"].nlargest(FEWEST_LOTS).min())
        m2 = some["m2"][some["built"] >= since]
        own = RecentLots(float(m2.median()), len(m2), of_town is not None, is_dated)
        if of_town is None or len(m2) >= ENOUGH_LOTS or m2.max() <= AGREEING * m2.min():
            return own
        pull = (of_town.m2_per_home / own.m2_per_home) ** (1 - len(m2) / ENOUGH_LOTS)
        return own._replace(m2_per_home=own.m2_per_home * pull, is_blended=pull != 1)

    if lots.empty:
        return []
    town = latest(lots, None)
    by_zone = {
        z: latest(some, town) for z, some in lots.groupby("zone") if len(some) >= FEWEST_LOTS
    }
    return [by_zone.get(z, town) for z in range(zones)]


class PastCases(NamedTuple):
    """Parcels, as they were cut then, on which homes were built."""

    areas: np.ndarray
    built_areas: np.ndarray
    homes: np.ndarray
    usual_homes: np.ndarray
    """What they would hold at the recent density of their zones."""


def housing_from(cases: PastCases, k: int, whole_homes: bool) -> Housing:
    """Without any cases, parcels are built to their capacity.

    Past capacity goes by recent densities, not by today's rules. If it went by these, a rezoning
    would lower the shares as much as it raises the capacity, and so change nothing.
    """
    if not len(cases.areas):
        return Housing(k, whole_homes, np.ones(1), np.ones((1, 2)), 1)
    capacity = np.maximum(np.floor(cases.usual_homes), 1) if whole_homes else cases.usual_homes
    shares = np.column_stack([cases.homes / capacity, cases.built_areas / cases.areas]).clip(0, 1)
    order = np.lexsort((*shares.T, cases.areas))
    alike = min(max(FEWEST_CASES_ALIKE, round(len(order) ** 0.5)), len(order))
    return Housing(k, whole_homes, cases.areas[order], shares[order], alike)
