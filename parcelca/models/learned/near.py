"""Measuring a cell's near surroundings: the share of each class, and how it compares with lots."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import kernel
from parcelca.space.neighbourhood import Adjacency, Neighbourhood, links, neighbour, reach

SIZE_SPREAD = 0.5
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
                sums.similar[row, band, k] += math.exp(-0.5 * (log_ratio / SIZE_SPREAD) ** 2)
                sums.log_ratio[row, band, k] += log_ratio


@kernel
def shares_by_disc(areas: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """From square metres as [cell, band, class] to the shares of some as [class, disc, cell]."""
    cells, discs, size = areas.shape
    shares, within = np.empty((len(classes), discs, cells), np.float32), np.empty(size)
    for cell in range(cells):
        whole = 0.0
        for disc in range(discs):
            for k in range(size):
                within[k] = areas[cell, disc, k] + (within[k] if disc else 0.0)
                whole += areas[cell, disc, k]
            for nth in range(len(classes)):
                shares[nth, disc, cell] = within[classes[nth]] / max(whole, 1e-9)
    return shares


@kernel
def among_lots(
    sums: LotsAround, classes: np.ndarray, takes: np.ndarray, own: np.ndarray, areas: np.ndarray
) -> np.ndarray:
    """[measure, disc, cell], as in `LOT_MEASURES`. A developed lot is of a class that takes."""
    cells, discs, _ = sums.lots.shape
    found = np.empty((7, discs, cells), np.float32)
    for cell in range(cells):
        count = similar = larger = same = developed = count_developed = larger_developed = 0.0
        for disc in range(discs):
            for k in classes:
                count += sums.lots[cell, disc, k]
                similar += sums.similar[cell, disc, k]
                larger += sums.log_ratio[cell, disc, k]
                if k == own[cell]:
                    same += sums.similar[cell, disc, k]
                elif takes[k]:
                    count_developed += sums.lots[cell, disc, k]
                    developed += sums.similar[cell, disc, k]
                    larger_developed += sums.log_ratio[cell, disc, k]
            found[0, disc, cell] = same
            found[1, disc, cell] = developed
            found[2, disc, cell] = (developed + 0.25) / (developed + same + 0.5)
            found[3, disc, cell] = similar / (count + 1)
            found[4, disc, cell] = larger / (count + 0.5)
            found[5, disc, cell] = larger_developed / (count_developed + 0.5)
            found[6, disc, cell] = math.log(areas[cell]) - larger / (count + 1)
    return found
