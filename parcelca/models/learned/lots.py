"""How a lot's size compares with that of the lots around it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import kernel
from parcelca.space.neighbourhood import Adjacency, Neighbourhood, links, neighbour, reach

SIMILAR = 0.5
"""The standard deviation, in log area, of the bell that says how alike two sizes are."""


class LotsAround(NamedTuple):
    """Sums over the neighbours, each as [cell, band, class]."""

    lots: np.ndarray
    similar: np.ndarray  # A lot of the same size counts 1, and one twice as large 0.38.
    log_ratio: np.ndarray  # Of the cell's area to the neighbour's.


def lots_around(
    neighbourhood: Neighbourhood,
    cells: np.ndarray,
    land_use: np.ndarray,
    visible: np.ndarray,
    radii: Sequence[float],
) -> LotsAround:
    """Bands run up to the first radius, from there to the next, and so on."""
    edges = np.array([reach(radius) for radius in radii], np.float32)
    sums = LotsAround(*np.zeros((3, len(cells), len(edges), len(visible))))
    around = neighbourhood.adjacency, land_use, visible, neighbourhood.space.areas, edges
    _add_lots(cells.astype(np.int32), *around, sums)
    return sums


@kernel
def _add_lots(
    cells: np.ndarray,
    adjacency: Adjacency,
    land_use: np.ndarray,
    visible: np.ndarray,
    areas: np.ndarray,
    edges: np.ndarray,
    sums: LotsAround,
) -> None:
    for row, cell in enumerate(cells):
        for link in links(adjacency, cell):
            other, band = neighbour(adjacency, cell, link), 0
            while band < len(edges) and adjacency.distance[link] > edges[band]:
                band += 1
            if other >= 0 and band < len(edges) and visible[land_use[other]]:
                k, log_ratio = land_use[other], math.log(areas[cell] / areas[other])
                sums.lots[row, band, k] += 1
                sums.similar[row, band, k] += math.exp(-0.5 * (log_ratio / SIMILAR) ** 2)
                sums.log_ratio[row, band, k] += log_ratio
