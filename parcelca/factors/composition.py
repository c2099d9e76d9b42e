"""What lies around a cell: the area of each class in each band of distance."""

from collections.abc import Sequence

import numpy as np

from parcelca.runtime.compiled import kernel
from parcelca.runtime.threads import map_chunks
from parcelca.space.neighbourhood import Adjacency, Neighbourhood, links, neighbour, reach


def areas_around(
    neighbourhood: Neighbourhood,
    cells: np.ndarray,
    land_use: np.ndarray,
    visible: np.ndarray,
    radii: Sequence[float],
) -> np.ndarray:
    """[cell, band, class]: square metres up to the first radius, from there to the next, ..."""
    edges = np.array([reach(radius) for radius in radii], np.float32)
    found = np.zeros((len(cells), len(edges), len(visible)))
    around = neighbourhood.adjacency, land_use, neighbourhood.space.areas, edges

    def fill(chunk: slice) -> None:
        _add_areas(cells[chunk].astype(np.int32), *around, found[chunk])

    map_chunks(fill, len(cells), 5_000)
    found[:, :, ~visible] = 0
    return found


@kernel
def _add_areas(
    cells: np.ndarray,
    adjacency: Adjacency,
    land_use: np.ndarray,
    areas: np.ndarray,
    edges: np.ndarray,
    found: np.ndarray,
) -> None:
    for row, cell in enumerate(cells):
        for link in links(adjacency, cell):
            other, band = neighbour(adjacency, cell, link), 0
            for edge in range(len(edges)):
                band += adjacency.distance[link] > edges[edge]
            if other >= 0 and band < len(edges):
                found[row, band, land_use[other]] += areas[other]


def rows_affected(
    before: np.ndarray, now: np.ndarray, seen_by: Adjacency, cells: np.ndarray
) -> np.ndarray:
    """Where in `cells` stand those that changed, or that see a cell which did."""
    return np.flatnonzero(with_neighbours(seen_by, before != now)[cells])


@kernel
def with_neighbours(adjacency: Adjacency, sources: np.ndarray) -> np.ndarray:
    """A mask of cells, widened by their neighbours."""
    marked = sources.copy()
    for cell in range(len(sources)):
        if sources[cell]:
            for link in links(adjacency, cell):
                other = neighbour(adjacency, cell, link)
                if other >= 0:
                    marked[other] = True
    return marked
