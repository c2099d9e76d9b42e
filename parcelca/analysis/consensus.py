"""One map that stands for an ensemble. It never looks at the observed end year."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from parcelca.analysis.ensemble import Ensemble
from parcelca.engine.inputs import Demand, Land, Rule
from parcelca.engine.simulation import Changes, Simulation


def ranks_of_changes(ensemble: Ensemble, simulation: Simulation) -> sparse.csr_array:
    """[cell, k]: the higher, the more often the change was made; then the higher potential."""
    slots, classes = np.nonzero(ensemble.counts)
    order = np.lexsort((simulation.potentials(slots, classes), ensemble.counts[slots, classes]))
    places = ensemble.cells[slots[order]], classes[order].astype(np.int32)
    shape = len(ensemble.start), simulation.land.classes
    return sparse.csr_array((np.arange(1, len(order) + 1, dtype=np.float32), places), shape)


def consensus(
    ensemble: Ensemble, ranks: sparse.csr_array, land: Land, years: tuple[int, int], seed: int
) -> Changes:
    """Fill each flow to its mean area with the cells of highest rank.

    This is the engine again, in a single step.
    """
    land = replace(
        land.timeless(),
        convertible=ensemble.flows > 0,
        admits=land.may_admit,
        protected_share=np.zeros(land.classes),
    )
    demand = Demand.of_flows(np.array(years), ensemble.regional_flows)
    chosen = Simulation(land, Rule(lambda cells: ranks[cells].toarray()), demand).run(seed)
    dates = years[0] + _years_after_start(chosen, ensemble, land)
    fallback_share = float(ensemble.runs["fallback_share"].mean())
    return Changes(chosen.cells, chosen.classes, dates.astype(np.int16), fallback_share)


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
