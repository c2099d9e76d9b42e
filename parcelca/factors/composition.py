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


class ChangeWatch:
    """Tells from one map to the next which of some cells changed, or see a cell that did."""

    def __init__(self, start: np.ndarray, seen_by: Adjacency, cells: np.ndarray) -> None:
        self._before, self._seen_by, self._row = start, seen_by, np.full(len(start), -1, np.int32)
        self._row[cells] = np.arange(len(cells), dtype=np.int32)
        self._is_affected = np.zeros(len(cells) + 1, bool)  # The last is for all other cells.

    def rows_affected(self, now: np.ndarray) -> np.ndarray:
        """Where they stand among the cells."""
        _mark_rows(np.flatnonzero(self._before != now), self._seen_by, self._row, self._is_affected)
        rows, self._before = np.flatnonzero(self._is_affected[:-1]), now
        self._is_affected[rows] = False
        return rows


@kernel
def _mark_rows(changed: np.ndarray, seen_by: Adjacency, row: np.ndarray, marks: np.ndarray) -> None:
    for cell in changed:
        marks[row[cell]] = True
        for link in links(seen_by, cell):
            other = neighbour(seen_by, cell, link)
            if other >= 0:
                marks[row[other]] = True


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
