"""Finding in a study's maps where homes were built before its start."""

from itertools import pairwise

import numpy as np
import pandas as pd

from parcelca.factors.patches import patch_numbers
from parcelca.io.inputs import Inputs
from parcelca.io.periods import past_years
from parcelca.io.reading.homes import Homes
from parcelca.planning.past_homes import PastCases, RecentLots, recent_lots

PAST_PERIODS, ENOUGH_CASES = 4, 100


def recent_building(lots: Inputs, homes: Homes) -> list[RecentLots]:
    """For each zone as it was before any rezoning, and last for the town."""
    start = lots.study.run.simulate[0]
    cells = np.flatnonzero((lots.start == homes.k) & (homes.counts > 0))
    built = np.full(len(cells), np.nan)
    years = sorted(year for year in lots.maps if year <= start)
    for before, year in pairwise(years):
        built[lots.maps[before][cells] != homes.k] = year
    if lots.lot_lines.built is not None:
        dated = lots.lot_lines.built[cells]
        built = np.where(dated <= start, dated, built)
    areas = lots.space.uncut()[0].areas[lots.space.parents_of(cells)]
    m2, zones = areas / homes.counts[cells], len(lots.zoning.sets) + 1
    return recent_lots(lots.zoning.first_zone[cells], m2, built, zones, start)


def past_cases(lots: Inputs, homes: Homes, recent: list[RecentLots]) -> PastCases:
    """Of the last periods up to the start. Lot sizes drift, so no more are taken than needed."""
    cases = np.zeros((len(PastCases._fields), 0))
    for years in past_years(lots, PAST_PERIODS):
        if cases.shape[1] < ENOUGH_CASES:
            cases = np.hstack([cases, _cases_of(lots, homes, recent, *years)])
    return PastCases(*cases)


def _cases_of(
    lots: Inputs, homes: Homes, recent: list[RecentLots], first: int, last: int
) -> PastCases:
    """Without the lines of their time, lots that touch are taken for one tract."""
    if last > lots.study.run.simulate[0] or not recent:
        return PastCases(*np.zeros((4, 0)))
    is_new = lots.scheme.convertible[lots.map_in(first), homes.k] & (lots.map_in(last) == homes.k)
    is_new &= homes.counts > 0
    areas, tracts = lots.space.areas, lots.tracts_in(first)
    usual = areas / np.array([r.m2_per_home for r in recent])[lots.zoning.first_zone]
    if not lots.space.has_form:  # All cells are of one size, so their mean is the only case.
        means = [[v[is_new].mean()] if is_new.any() else [] for v in (areas, homes.counts, usual)]
        return PastCases(np.array(means[0]), *np.array(means))
    if tracts is None:
        touching = lots.space.neighbourhood(0, among=is_new).adjacency
        tract = np.where(is_new, patch_numbers(is_new.astype(np.uint8), touching, 0), -1)
    else:
        tract = tracts.tract
    table = pd.DataFrame(PastCases(areas, areas * is_new, homes.counts * is_new, usual)._asdict())
    sums = table.groupby(tract).sum()
    return PastCases(*sums[sums["homes"] > 0].to_numpy().T)
