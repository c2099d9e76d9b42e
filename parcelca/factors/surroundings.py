"""Whose surroundings have changed, so that a model need not score every cell again."""

import numpy as np

from parcelca.compiled import kernel
from parcelca.space.neighbourhood import Adjacency, Neighbourhood, links, neighbour


def cells_that_see(seen_by: Neighbourhood, changed: np.ndarray) -> np.ndarray:
    """For each cell, whether it sees one of the mask `changed`. `seen_by` is the transpose."""
    sees = np.zeros(len(changed), bool)
    _mark_neighbours(seen_by.adjacency, changed, sees)
    return sees


@kernel
def _mark_neighbours(adjacency: Adjacency, sources: np.ndarray, marked: np.ndarray) -> None:
    for cell in range(len(sources)):
        if sources[cell]:
            for link in links(adjacency, cell):
                other = neighbour(adjacency, cell, link)
                if other >= 0:
                    marked[other] = True
