"""One map that stands for an ensemble. It never looks at the observed end year."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from parcelca.analysis.ensemble import Ensemble
from parcelca.engine.inputs import Demand, Rule
from parcelca.engine.simulation import Changes, Simulation


def consensus(ensemble: Ensemble, simulation: Simulation, seed: int) -> Changes:
    """Fill each flow to its mean area with the cells that made that change most often.

    Ties go to the higher potential. This is the engine again, ranking by frequency in one step.
    """
    slots, classes = np.nonzero(ensemble.counts)
    order = np.lexsort((simulation.potentials(slots, classes), ensemble.counts[slots, classes]))
    rank = np.arange(1, len(order) + 1, dtype=np.float32)
    land, flows = simulation.land, ensemble.flows
    ranks = sparse.csr_array(
        (rank, (ensemble.cells[slots[order]], classes[order])), (len(land.start), land.classes)
    )
    land = replace(
        land, convertible=flows > 0, admits=land.may_admit, protected_share=np.zeros(land.classes)
    )
    years = simulation.demand.years[[0, -1]]
    demand = Demand.of_flows(years, flows)
    chosen = Simulation(land, Rule(lambda cells: ranks[cells].toarray()), demand).run(seed)
    mean_years = np.nan_to_num(ensemble.year_of_change()[chosen.cells], nan=years[-1])
    fallback_share = float(ensemble.runs["fallback_share"].mean())
    return Changes(
        chosen.cells, chosen.classes, mean_years.round().astype(np.int16), fallback_share
    )
