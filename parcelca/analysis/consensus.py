"""One map that stands for an ensemble. It never looks at the observed end year."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.tally import area_by
from parcelca.engine.inputs import Demand, Land, Rule
from parcelca.engine.protected import first_that_fit
from parcelca.engine.simulation import Changes, Simulation
from parcelca.engine.steps import TOLERANCE

MOST_TO_SWAP = 1_000


def ranks_of_changes(ensemble: Ensemble, simulation: Simulation) -> sparse.csr_array:
    """[cell, k]: the higher, the more often the change was made; then the higher potential."""
    slots, classes = np.nonzero(ensemble.counts)
    order = np.lexsort((simulation.potentials(slots, classes), ensemble.counts[slots, classes]))
    places = ensemble.cells[slots[order]], classes[order].astype(np.int32)
    shape = len(ensemble.start), simulation.land.classes
    return sparse.csr_array((np.arange(1, len(order) + 1, dtype=np.float32), places), shape)


def consensus(
    ensemble: Ensemble, ranks: sparse.csr_array, land: Land, demand: Demand, seed: int
) -> Changes:
    """Fill each flow to its mean area with the cells of highest rank.

    This is the engine again, in a single step.
    """
    years, rule = demand.years[[0, -1]], Rule(lambda cells: ranks[cells].toarray())
    at_once = replace(
        _with_protected(land.timeless(), ranks, demand), convertible=ensemble.flows > 0
    )
    chosen = Simulation(at_once, rule, Demand.of_flows(years, ensemble.regional_flows)).run(seed)
    if len(ensemble.runs) > 1:
        chosen = _swapped_to_meet(_gains_due(ensemble, demand), chosen, ranks, at_once)
    dates = _within_zoning(
        years[0] + _years_after_start(chosen, ensemble, land), chosen, land, years
    )
    fallback_share = float(ensemble.runs["fallback_share"].mean())
    return Changes(chosen.cells, chosen.classes, dates.astype(np.int16), fallback_share)


def _with_protected(land: Land, ranks: sparse.csr_array, demand: Demand) -> Land:
    """Land on which the protected cells of highest rank are open, up to each class's quota."""
    quotas = land.protected_share * np.maximum(demand.net, demand.drawn(1).net)
    if not (quotas > 0).any():
        return land
    zone, protected = land.zone.astype(int), np.flatnonzero(land.protected[land.zone])
    for k in np.flatnonzero(quotas > 0):
        rank = ranks[protected][:, [k]].toarray().ravel() * (zone[protected] < len(land.admits))
        order = np.argsort(-rank)[: np.count_nonzero(rank)]
        opened = first_that_fit(order, land.areas[protected], quotas[k])
        zone[protected[opened]] = len(land.admits) + k
    return replace(
        land,
        zone=zone,
        admits=np.vstack([land.admits, np.eye(land.classes, dtype=bool)]),
        protected=np.zeros(len(land.admits) + land.classes, bool),
    )


def _gains_due(ensemble: Ensemble, demand: Demand) -> np.ndarray:
    """[region, k]: the demand where the runs met it, and otherwise their mean."""
    mean, asked = ensemble.regional_flows.sum(axis=1), demand.limits[-1, :, -1, :-1]
    return np.where((abs(mean - asked) <= TOLERANCE * asked) & (demand.high is None), asked, mean)


def _swapped_to_meet(
    due: np.ndarray, chosen: Changes, ranks: sparse.csr_array, land: Land
) -> Changes:
    """Filling by rank can end on a gap that no parcel fits. Then one is exchanged for another."""
    cells, region = chosen.cells.copy(), land.region_of(chosen.cells)
    gaps = due - area_by((region, chosen.classes), due.shape, land.areas[cells])
    for r, k in np.argwhere(abs(gaps) > TOLERANCE * due):
        rank = ranks[:, [k]].toarray().ravel()
        inside = np.flatnonzero((region == r) & (chosen.classes == k))
        inside = inside[np.argsort(rank[cells[inside]])[:MOST_TO_SWAP]]
        others = np.setdiff1d(np.flatnonzero(rank), cells)
        others = others[(land.region_of(others) == r) & land.admits[land.zone[others], k]]
        old, new = cells[inside, None], others[np.argsort(-rank[others])[:MOST_TO_SWAP]]
        left = gaps[r, k] + land.areas[old] - land.areas[new]
        meets = (abs(left) <= TOLERANCE * due[r, k]) & (land.start[old] == land.start[new])
        if meets.any():
            loss = np.where(meets, rank[old] - rank[new], np.inf)
            leaving, joining = np.unravel_index(loss.argmin(), loss.shape)
            cells[inside[leaving]] = new[joining]
    return replace(chosen, cells=cells)


def _years_after_start(chosen: Changes, ensemble: Ensemble, land: Land) -> np.ndarray:
    """Date the changes in the order of their mean years, at the pace of the runs.

    The mean years themselves would crowd into the middle of the period.
    """
    group = land.region_of(chosen.cells).astype(int) * land.classes + chosen.classes
    order = np.lexsort((ensemble.year_of_change()[chosen.cells], group))
    groups, starts = np.unique(group[order], return_index=True)
    pace = ensemble.gains.reshape(len(ensemble.gains), -1).cumsum(axis=0)
    years = np.zeros(len(order), int)
    for at, members in zip(groups, np.split(order, starts[1:]), strict=False):
        areas = land.areas[chosen.cells[members]]
        midway = (areas.cumsum() - areas / 2) / areas.sum()
        years[members] = np.searchsorted(pace[:, at], midway * pace[-1, at])
    return years


def _within_zoning(dates: np.ndarray, chosen: Changes, land: Land, years: np.ndarray) -> np.ndarray:
    """Move each date to the nearest year in which zoning admits the change."""
    eras = {years[0] + 1: land.admits} | dict(sorted(land.later_admits.items()))
    moved, least = dates, np.full(len(dates), np.inf)
    for (first, admits), after in zip(eras.items(), [*list(eras)[1:], years[1] + 1], strict=True):
        inside = dates.clip(first, after - 1)
        is_admitted = admits[land.zone[chosen.cells], chosen.classes]
        distance = np.where(is_admitted, abs(inside - dates), np.inf)
        moved, least = np.where(distance < least, inside, moved), np.minimum(distance, least)
    return moved
