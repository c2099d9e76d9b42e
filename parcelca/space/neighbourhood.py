"""Which cells each cell sees, and from how far, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from parcelca.errors import InputError
from parcelca.runtime.compiled import inner, kernel
from parcelca.space import graphs
from parcelca.space.graphs import Nodes

TOUCHING = 0.05
"""Cells this many metres apart still touch: the gap is taken for a digitising error."""


def reach(radius: float) -> float:
    """The largest distance that counts as within `radius`."""
    if not radius >= 0:
        raise InputError(f"a radius is 0 or more metres, not {radius}.")
    return max(radius + 1e-6, TOUCHING)


class Adjacency(NamedTuple):
    """Rows of offsets from a cell's site to its neighbours' sites.

    All cells of a grid share one row, and their sites are places in a padded raster. A parcel
    has a row of its own and site 0, so its offsets are its neighbours.
    """

    row: np.ndarray  # For each cell.
    site: np.ndarray  # For each cell.
    start: np.ndarray  # For each row, its first link; then the number of links.
    offset: np.ndarray  # For each link.
    distance: np.ndarray  # For each link, in metres from edge to edge.
    cell_at: np.ndarray  # For each site, its cell or -1.


class Borders(NamedTuple):
    """Which cells touch, if only at a corner."""

    adjacency: Adjacency
    length: np.ndarray  # For each link, the metres of common border.


@inner
def links(adjacency: Adjacency, cell: int) -> range:
    """The links of a cell."""
    row = adjacency.row[cell]
    return range(adjacency.start[row], adjacency.start[row + 1])


@inner
def neighbour(adjacency: Adjacency, cell: int, link: int) -> int:
    """The cell at the other end of a link, or -1 outside the study area."""
    return adjacency.cell_at[adjacency.site[cell] + adjacency.offset[link]]


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """The neighbours of every cell of a space. A cell is never its own neighbour.

    Get one from a space's `neighbourhood`, or from a graph with `from_networkx` or `from_libpysal`.

    Attributes
    ----------
    space : ParcelSpace or GridSpace
        The cells. Distances between them are metres from edge to edge.
    is_symmetric : bool
        Whether each cell is known to be seen by all that it sees.

    Examples
    --------
    >>> import networkx, parcelca, rasterio
    >>> corner = rasterio.Affine(30, 0, 500_000, 0, -30, 5_000_000)
    >>> row = parcelca.GridSpace(parcelca.Raster(np.ones((1, 4)), corner, "EPSG:32631"))
    >>> Neighbourhood.from_networkx(networkx.Graph([(0, 3)]), row).max_distance
    60.0
    """

    space: Nodes
    adjacency: Adjacency
    is_symmetric: bool = True

    @classmethod
    def from_pairs(
        cls, space: Nodes, cell: np.ndarray, other: np.ndarray, distance: np.ndarray
    ) -> Neighbourhood:
        """Let each `cell` see its `other`. Pairs are distinct, and numbered as in the space."""
        shape = space.size, space.size
        rows = sparse.csr_array((distance.astype(np.float32), (cell, other)), shape=shape)
        start, offset = rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)
        return cls(space, _of_rows(start, offset, rows.data), is_symmetric=False)

    @classmethod
    def from_networkx(cls, graph: Any, space: Nodes) -> Neighbourhood:
        """Read a networkx graph whose nodes are the space's ids. Absent cells are isolates.

        In a directed graph a cell sees its successors. An edge's `distance` attribute is used if
        all edges have one; otherwise distances are measured.
        """
        return cls.from_pairs(space, *graphs.cell_pairs(space, graphs.networkx_edges(graph)))

    @classmethod
    def from_libpysal(cls, graph: Any, space: Nodes) -> Neighbourhood:
        """Read a libpysal `Graph` or `W` on the space's ids. Any weight but 0 is a neighbour."""
        return cls.from_pairs(space, *graphs.cell_pairs(space, graphs.libpysal_edges(graph)))

    @classmethod
    def from_any(cls, graph: Any, space: Nodes) -> Neighbourhood:
        """Bring a neighbourhood, a networkx graph or a libpysal graph onto `space`."""
        if isinstance(graph, Neighbourhood):
            if graph.space.has_same_cells(space):
                return replace(graph, space=space)
            return cls.from_pairs(space, *graphs.cell_pairs(space, graph._edges()))
        read = cls.from_networkx if hasattr(graph, "is_directed") else cls.from_libpysal
        return read(graph, space)

    def to_networkx(self) -> Any:
        """A networkx graph on the user's ids, with each edge's `distance` in metres."""
        return graphs.to_networkx(self._edges(), directed=not self.is_symmetric)

    def to_libpysal(self) -> Any:
        """A libpysal `Graph` on the user's ids, with weights of 1."""
        return graphs.to_libpysal(self._edges())

    def pairs(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every (cell, neighbour, distance), with cells numbered as in the space."""
        return _pairs(self.adjacency, int(np.diff(self.adjacency.start)[self.adjacency.row].sum()))

    @property
    def max_distance(self) -> float:
        """Metres between the two neighbours that are farthest apart."""
        return float(self.adjacency.distance.max(initial=0))

    def within(self, radius: float) -> Neighbourhood:
        """Only the neighbours at most `radius` metres away. Nothing is measured again."""
        return self._keeping(self.adjacency.distance <= np.float32(reach(radius)))

    def bands(self, radii: Sequence[float]) -> list[Neighbourhood]:
        """Rings of neighbours: up to the first radius, from there to the second, and so on."""
        distance = self.adjacency.distance
        edges = np.array([-1, *map(reach, radii)], np.float32)
        return [self._keeping((a < distance) & (distance <= b)) for a, b in pairwise(edges)]

    def transposed(self) -> Neighbourhood:
        """For each cell, the cells that see it."""
        if self.is_symmetric:
            return self
        cell, other, distance = self.pairs()
        return self.from_pairs(self.space, other, cell, distance)

    def _keeping(self, keep: np.ndarray) -> Neighbourhood:
        old, kept = self.adjacency, np.flatnonzero(keep)
        start = np.searchsorted(kept, old.start)
        new = old._replace(start=start, offset=old.offset[kept], distance=old.distance[kept])
        return replace(self, adjacency=new)

    def _edges(self) -> graphs.Edges:
        return graphs.id_edges(self.space, *self.pairs())


def mutual_rows(cells: int, batches: Sequence[tuple[np.ndarray, ...]]) -> Adjacency:
    """Rows from sorted batches of (cell, higher cell, distance) that see each other.

    Rows are filled in place, since joining and mirroring the batches would treble their memory.
    """
    start = np.zeros(cells + 1, np.int64)
    for cell, other, _ in batches:
        np.add.at(start, np.append(cell, other) + 1, 1)
    start = start.cumsum()
    offset, distance = np.empty(start[-1], np.int32), np.empty(start[-1], np.float32)
    free = start.copy()
    for cell, other, metres in batches:
        _link_both_ways(cell, other, metres, free, offset, distance)
    return _of_rows(start, offset, distance)


def _of_rows(start: np.ndarray, offset: np.ndarray, distance: np.ndarray) -> Adjacency:
    numbers = np.arange(len(start) - 1, dtype=np.int32)
    return Adjacency(numbers, np.zeros(len(numbers), np.int32), start, offset, distance, numbers)


@kernel
def _link_both_ways(
    cell: np.ndarray,
    other: np.ndarray,
    metres: np.ndarray,
    free: np.ndarray,
    offset: np.ndarray,
    distance: np.ndarray,
) -> None:
    for pair in range(len(cell)):
        for a, b in ((cell[pair], other[pair]), (other[pair], cell[pair])):
            offset[free[a]], distance[free[a]] = b, metres[pair]
            free[a] += 1


def no_links(cells: int) -> Adjacency:
    """An adjacency in which no cell has a neighbour."""
    zeros, none = np.zeros(cells, np.int32), np.zeros(0, np.int32)
    return Adjacency(zeros, zeros, np.zeros(2, np.int64), none, none.astype(np.float32), none)


@kernel
def _pairs(adjacency: Adjacency, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    cells, others = np.empty(most, np.int32), np.empty(most, np.int32)
    distances, found = np.empty(most, np.float32), 0
    for cell in range(len(adjacency.row)):
        for link in links(adjacency, cell):
            other = neighbour(adjacency, cell, link)
            if other >= 0:
                cells[found], others[found] = cell, other
                distances[found] = adjacency.distance[link]
                found += 1
    return cells[:found], others[:found], distances[:found]
