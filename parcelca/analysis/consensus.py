"""One map that stands for an ensemble. It never looks at the observed end year."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from parcelca.analysis.ensemble import Ensemble
from parcelca.engine.inputs import UNLIMITED, Land, Limits, Rule, Selection
from parcelca.engine.protected import first_that_fit
from parcelca.engine.simulation import Changes, Simulation
from parcelca.engine.steps import TOLERANCE
from parcelca.runtime.threads import map_chunks

ENOUGH_RUNS, ENOUGH_CHANGES = 100, 20
CELLS_IN_SAMPLE = 200_000


def ranks_of_changes(ensemble: Ensemble, simulation: Simulation) -> sparse.csr_array:
    """[cell, k]: the higher, the more often the change was made; then the higher potential."""
    classes, land = range(simulation.land.classes), simulation.land
    slots = [np.flatnonzero(ensemble.counts[:, k]).astype(np.int32) for k in classes]
    lottery = None
    if simulation.rule.selection == Selection.LOTTERY and any(map(len, slots)):
        lottery = _Expectation(ensemble, simulation, slots)
        slots = [np.append(slots[k], lottery.passed_over(k)) for k in classes]
    ends = np.cumsum([0, *map(len, slots)])
    keys = np.empty((2, ends[-1]), np.float32 if simulation.is_large else float)
    for k, (potentials, counts) in enumerate(np.split(keys, ends[1:-1], axis=1)):
        by_era = simulation.potentials(slots[k], k)
        potentials[:], counts[:] = by_era.sum(axis=0), ensemble.counts[slots[k], k]
        if lottery:
            counts += lottery.lacking_runs * lottery.frequencies(slots[k], k, by_era)
    ranks = np.empty(ends[-1], np.float32)
    ranks[np.lexsort(keys)] = np.arange(1, len(ranks) + 1, dtype=np.float32)
    columns = ranks, ensemble.cells[np.concatenate(slots)], ends.astype(np.int32)
    return sparse.csc_array(columns, (len(land.start), land.classes)).tocsr()


class _Expectation:
    """The frequencies that a lottery's potentials lead one to expect.

    Its few runs are mostly luck, so they are made up to a hundred with these. Where change is
    rare, they are made up to as many as change the usual cell twenty times.
    """

    def __init__(self, ensemble: Ensemble, simulation: Simulation, slots: list[np.ndarray]) -> None:
        """`slots` are, for each class, those that went to it in some run."""
        self.ensemble, self.simulation, runs = ensemble, simulation, len(ensemble.runs)
        self.groups = simulation.land.groups()[ensemble.cells]
        self.rates = self._frequency_per_potential()
        weighted = sum(
            ensemble.counts[some, k] @ self.frequencies(some, k, simulation.potentials(some, k))
            for k, some in enumerate(slots)
        )
        self.usual = max(weighted / ensemble.counts.sum(dtype=float), 1e-6)
        self.lacking_runs = max(ENOUGH_RUNS, ENOUGH_CHANGES / self.usual, runs) - runs

    def frequencies(self, slots: np.ndarray, k: int, potentials: np.ndarray) -> np.ndarray:
        return -np.expm1(-(potentials * self.rates[:, self.groups[slots], k]).sum(axis=0))

    def passed_over(self, k: int) -> np.ndarray:
        """Likely slots that no run gave to a class, if the runs are too few to try them all."""
        ensemble, land = self.ensemble, self.simulation.land
        if not (1 < len(ensemble.runs) < 1 / self.usual and self.rates[..., k].any()):
            return np.zeros(0, np.int32)
        is_open = ~land.may_be_opened[:, k][land.zone[ensemble.cells]]
        left = np.flatnonzero(is_open & (ensemble.counts[:, k] == 0)).astype(np.int32)

        def likely(part: slice) -> np.ndarray:
            some = left[part]
            return some[self.frequencies(some, k, self.simulation.potentials(some, k)) > self.usual]

        return np.concatenate(map_chunks(likely, len(left), 1_000_000))

    def _frequency_per_potential(self) -> np.ndarray:
        """[era, group, k]: a flow's mean area over the sum of its cells' areas times potentials."""
        ensemble, land, years = self.ensemble, self.simulation.land, self.simulation.era_years
        gains = np.add.reduceat(ensemble.gains[1:], years[:-1] - years[0])
        shares = gains / np.maximum(gains.sum(axis=0), 1e-9)
        flows = (ensemble.regional_flows * shares[:, :, None]).reshape(len(gains), -1, land.classes)
        stride = len(ensemble.cells) // CELLS_IN_SAMPLE + 1
        slots, sums = np.arange(0, len(ensemble.cells), stride), np.zeros(flows.shape)
        areas = stride * land.buildable[ensemble.cells[slots]]
        for k in np.flatnonzero(flows.any(axis=(0, 1))).tolist():
            for era, potentials in enumerate(self.simulation.potentials(slots, k)):
                sums[era, :, k] = np.bincount(self.groups[slots], areas * potentials, sums.shape[1])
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

    This is the engine again, in a single step, on the changes that have a rank. Classes that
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
    changes, timeless = ranks.tocoo(copy=False), land.timeless()
    cell, k = changes.coords
    is_open = timeless.admits[land.zone[cell], k]
    quotas = land.protected_share * np.maximum(limits.net, limits.drawn(1).net)
    for opened in np.flatnonzero(quotas > 0):
        closed = np.flatnonzero(~is_open & (k == opened))
        best_first = np.argsort(-changes.data[closed])
        is_open[closed] = first_that_fit(best_first, land.buildable[cell[closed]], quotas[opened])
    bit = 1 << np.arange(land.classes, dtype=np.min_scalar_type(2**land.classes - 1))
    bits = np.zeros(len(land.start), bit.dtype)
    np.add.at(bits, cell[is_open], bit[k[is_open]])
    zone, kinds = pd.factorize(bits)
    zone, admits = zone.astype(np.min_scalar_type(len(kinds))), kinds[:, None] & bit > 0
    return replace(timeless, zone=zone, admits=admits, protected=np.zeros(len(kinds), bool))


def _years_after_start(chosen: Changes, ensemble: Ensemble, land: Land) -> np.ndarray:
    """Date the changes in the order of their mean years, at the pace of the runs.

    The mean years themselves would crowd into the middle of the period.
    """
    group = land.region_of(chosen.cells).astype(int) * land.classes + chosen.classes
    mean_years = ensemble.year_of_change()[chosen.cells]
    if (is_undated := np.isnan(mean_years)).any() and not is_undated.all():  # No run changed them.
        rng = np.random.default_rng(0)
        mean_years[is_undated] = rng.choice(mean_years[~is_undated], is_undated.sum())
    order = np.lexsort((mean_years, group))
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
