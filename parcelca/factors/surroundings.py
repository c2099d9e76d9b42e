"""Whose surroundings have changed, so that a model need not score every cell again."""

import numpy as np

from parcelca.compiled import kernel
from parcelca.space.neighbourhood import Adjacency, links, neighbour


def rows_affected(
    before: np.ndarray, now: np.ndarray, seen_by: Adjacency, cells: np.ndarray
) -> np.ndarray:
    """Where in `cells` stand those that changed, or that see a cell which did."""
    changed = before != now
    is_affected = changed.copy()
    _mark_neighbours(seen_by, changed, is_affected)
    return np.flatnonzero(is_affected[cells])


@kernel
def _mark_neighbours(adjacency: Adjacency, sources: np.ndarray, marked: np.ndarray) -> None:
    for cell in range(len(sources)):
        if sources[cell]:
            for link in links(adjacency, cell):
                other = neighbour(adjacency, cell, link)
                if other >= 0:
                    marked[other] = True
