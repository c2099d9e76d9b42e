"""A figure of merit that forgives change which was simulated close to where it happened."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from parcelca.analysis.metrics import ratio
from parcelca.space.cellspace import CellSpace
from parcelca.space.gaps import Groups
from parcelca.space.neighbourhood import reach

DISTANCES = (0, 50, 100, 250, 500, 1000)


def figure_of_merit_by_distance(
    start: np.ndarray,
    observed: np.ndarray,
    simulated: np.ndarray,
    space: CellSpace,
    *,
    distances: Sequence[float] = DISTANCES,
) -> pd.DataFrame:
    """The figure of merit, 0 to 1, for each distance in metres from edge to edge; 0 is touching.

    For each class, missed growth and misplaced growth that lie within the distance of each other
    cancel, up to the smaller of the two areas. That area counts as hits, and the errors shrink in
    proportion. With nothing in reach this is the plain figure of merit.

    Parameters
    ----------
    start, observed, simulated : ndarray
        The class number of each cell of `space`.
    space : ParcelSpace or GridSpace
    distances : sequence of float
        Metres. Each gives a row with `distance_m` and `fom`.
    """
    limits, areas = np.array([reach(distance) for distance in distances]), space.areas
    differs = observed != simulated
    missed, misplaced = (np.flatnonzero(differs & (end != start)) for end in (observed, simulated))
    forgiven = np.zeros(len(limits))
    for k in np.unique(observed[missed]):
        real, modelled = missed[observed[missed] == k], misplaced[simulated[misplaced] == k]
        forgiven += np.minimum(
            _area_near(real, modelled, space, limits), _area_near(modelled, real, space, limits)
        )
    hits = areas.sum(where=~differs & (observed != start)) + forgiven
    # A wrong hit is both missed and misplaced, but one error.
    both_sides = areas[missed].sum() + areas[misplaced].sum()
    errors = areas.sum(where=differs) * (1 - 2 * forgiven / (both_sides or 1))
    return pd.DataFrame({"distance_m": distances, "fom": ratio(hits, hits + errors)})


def _area_near(
    cells: np.ndarray, others: np.ndarray, space: CellSpace, limits: np.ndarray
) -> np.ndarray:
    each_alone = Groups(cells, np.arange(len(cells), dtype=np.int32))
    gaps = space.gaps(each_alone, Groups(others, np.full(len(others), -1, np.int32)), limits.max())
    areas = space.areas[cells]
    return np.array([areas @ (gaps <= limit) for limit in limits])
