"""One map that stands for an ensemble. It never looks at the observed end year."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from parcelca.analysis.ensemble import Ensemble
from parcelca.engine.inputs import UNLIMITED, Land, Limits, Rule, Selection
from parcelca.engine.protected import first_that_fit
from parcelca.engine.simulation import Changes, Simulation
from parcelca.engine.steps import TOLERANCE

ENOUGH_RUNS, ENOUGH_CHANGES = 100, 20
CELLS_IN_SAMPLE = 200_000


def ranks_of_changes(ensemble: Ensemble, simulation: Simulation) -> sparse.csr_array:
    """[cell, k]: the higher, the more often the change was made; then the higher potential.

    A lottery's few runs are mostly luck, so they are made up to a hundred with what is expected.
    Where change is rare, they are made up to as many as change the usual cell twenty times.
    """
    slots, classes = np.nonzero(ensemble.counts)
    potentials, counts = simulation.potentials(slots, classes), ensemble.counts[slots, classes]
    if simulation.rule.selection == Selection.LOTTERY and len(slots):
        rates = _frequency_per_potential(ensemble, simulation)
        flow = simulation.land.groups()[ensemble.cells[slots]], classes
        expected = -np.expm1(-potentials * rates[flow])
        usual = max(np.average(expected, weights=counts), 1e-6)
        lacking = max(ENOUGH_RUNS, ENOUGH_CHANGES / usual) - len(ensemble.runs)
        counts = counts + max(lacking, 0) * expected
    order = np.lexsort((potentials, counts))
    places = ensemble.cells[slots[order]], classes[order].astype(np.int32)
    shape = len(ensemble.start), simulation.land.classes
    return sparse.csr_array((np.arange(1, len(order) + 1, dtype=np.float32), places), shape)


def _frequency_per_potential(ensemble: Ensemble, simulation: Simulation) -> np.ndarray:
    """[group, k]: a flow's mean area over the sum of its cells' areas times their potentials."""
    land, stride = simulation.land, len(ensemble.cells) // CELLS_IN_SAMPLE + 1
    flows = ensemble.regional_flows.reshape(-1, land.classes)
    slots, sums = np.arange(0, len(ensemble.cells), stride), np.zeros(flows.shape)
    cells = ensemble.cells[slots]
    for k in np.flatnonzero(flows.any(axis=0)):
        potentials = simulation.potentials(slots, np.full(len(slots), k))
        weights = stride * potentials * land.buildable[cells] * land.may_admit[land.zone[cells], k]
        sums[:, k] = np.bincount(land.groups()[cells], weights, len(flows))
    return np.divide(flows, sums, out=np.zeros(flows.shape), where=sums > 0)


def consensus(
    ensemble: Ensemble,
    ranks: sparse.csr_array,
    land: Land,
    limits: Limits,
    seed: int,
    alike: Sequence[int] = (),
) -> Changes:
    """Fill each flow to its mean area with the cells of highest rank.

    This is the engine again, in a single step, on the changes that some run has made. Classes that
    are `alike` to the model give land as one, unless the demand tells them apart.
    """
    years, rule = limits.years[[0, -1]], Rule(lambda cells: ranks[cells].toarray())
    flows = ensemble.regional_flows
    if len(ensemble.runs) > 1 and limits.high is None:
        # Runs that met the demand did so to within a margin, which must not be added twice.
        mean, asked = flows.sum(axis=1, keepdims=True), limits.areas[-1, :, -1:, :-1]
        is_met = (abs(mean - asked) <= TOLERANCE * asked) & (flows.sum(axis=2)[:, None] == 0)
        is_met &= np.arange(land.classes) != limits.homes_class
        flows = flows * np.divide(asked, mean, out=np.ones_like(mean), where=is_met & (mean > 0))
    ranked = replace(_open_where_ranked(land, ranks, limits), convertible=ensemble.flows > 0)
    is_free = (limits.areas[-1] >= UNLIMITED).all(axis=(0, 2))[:-1] & ~flows.any(axis=(0, 1))
    if len(pooled := [m for m in alike if is_free[m]]) > 1:
        source = np.arange(land.classes, dtype=np.uint8)
        source[pooled] = pooled[0]
        flows = np.eye(land.classes)[source].T @ flows
        ranked = replace(ranked, start=source[land.start], convertible=flows.any(axis=0))
    chosen = Simulation(ranked, rule, Limits.of_flows(years, flows)).run(seed)
    dates = years[0] + _years_after_start(chosen, ensemble, land)
    dates = _within_zoning(dates, chosen, land, years)
    fallback_share = float(ensemble.runs["fallback_share"].mean())
    return Changes(chosen.cells, chosen.classes, dates.astype(np.int16), fallback_share)


def _open_where_ranked(land: Land, ranks: sparse.csr_array, limits: Limits) -> Land:
    """Land whose zones admit just the ranked changes; on protected land the best, up to a quota."""
    changes, timeless = ranks.tocoo(), land.timeless()
    cell, k = changes.coords
    is_open = timeless.admits[land.zone[cell], k]
    quotas = land.protected_share * np.maximum(limits.net, limits.drawn(1).net)
    for opened in np.flatnonzero(quotas > 0):
        closed = np.flatnonzero(~is_open & (k == opened))
        best_first = np.argsort(-changes.data[closed])
        is_open[closed] = first_that_fit(best_first, land.buildable[cell[closed]], quotas[opened])
    cells, at = np.unique(cell[is_open], return_inverse=True)
    bits = np.zeros(len(cells), np.uint64)
    np.add.at(bits, at, np.uint64(1) << k[is_open].astype(np.uint64))
    kinds, kind = np.unique(np.append(np.uint64(0), bits), return_inverse=True)
    zone = np.zeros(len(land.start), np.min_scalar_type(len(kinds)))
    zone[cells] = kind[1:]
    admits = (kinds[:, None] >> np.arange(land.classes, dtype=np.uint64)) & np.uint64(1) > 0
    return replace(timeless, zone=zone, admits=admits, protected=np.zeros(len(kinds), bool))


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
        areas = land.buildable[chosen.cells[members]]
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
