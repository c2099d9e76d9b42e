"""The border with networkx and libpysal, where cell numbers become the user's ids and back."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
lazy import networkx as nx
lazy from libpysal.graph import Graph

from parcelca.errors import InputError, listed


class Nodes(ABC):
    """Cells as the nodes of a graph: what a neighbourhood knows of its space."""

    areas: np.ndarray
    """Square metres."""
    has_form: bool
    """Whether cells have sizes and shapes of their own."""

    @property
    def size(self) -> int:
        return len(self.areas)

    @abstractmethod
    def distances(self, cell: np.ndarray, other: np.ndarray) -> np.ndarray:
        """Metres from edge to edge for pairs of cells."""

    @abstractmethod
    def segments(self, cells: slice | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Outlines as rows of (x0, y0, x1, y1) in metres, and each row's place in `cells`."""

    @abstractmethod
    def named_cells(self) -> tuple[pd.Index, np.ndarray]:
        """The user's ids, and the cell of each (-1 if it was set aside)."""

    @abstractmethod
    def cells_named(self, ids: pd.Index) -> np.ndarray:
        """The cell that has each id (-1 if it was set aside)."""

    @abstractmethod
    def has_same_cells(self, other: object) -> bool:
        """Whether a cell's number means the same place in both spaces."""


class Edges(NamedTuple):
    """A directed graph on the user's ids. Edges hold positions in `ids`."""

    ids: pd.Index
    source: np.ndarray
    target: np.ndarray
    distance: np.ndarray | None


def id_edges(space: Nodes, cell: np.ndarray, other: np.ndarray, distance: np.ndarray) -> Edges:
    """Pairs of cells as pairs of ids. Stacked copies of a plot each get its neighbours."""
    ids, cell_of_id = space.named_cells()
    # Pairs are numbered from 1 because a sparse matrix may drop a distance of 0.
    numbers = sparse.csr_array((np.arange(1, len(cell) + 1), (cell, other)), (space.size + 1,) * 2)
    by_id = numbers[cell_of_id][:, cell_of_id].tocoo()
    return Edges(ids, by_id.row, by_id.col, distance[by_id.data - 1])


def cell_pairs(space: Nodes, edges: Edges) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pairs of ids as distinct pairs of cells, with their distances."""
    cell_of_id = space.cells_named(edges.ids)
    return distinct_pairs(space, cell_of_id[edges.source], cell_of_id[edges.target], edges.distance)


def distinct_pairs(
    space: Nodes, cell: np.ndarray, other: np.ndarray, distance: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair of two different cells once. Distances are measured unless they are given."""
    kept = np.flatnonzero((cell != other) & (cell >= 0) & (other >= 0))
    _, first = np.unique(cell[kept].astype(np.int64) * space.size + other[kept], return_index=True)
    kept = kept[first]
    cell, other = cell[kept].astype(np.int32), other[kept].astype(np.int32)
    return cell, other, space.distances(cell, other) if distance is None else distance[kept]


def positions_of(wanted: pd.Index, ids: pd.Index) -> np.ndarray:
    """Where each node of a user's graph stands among a space's ids."""
    positions = ids.get_indexer(wanted)
    if (positions < 0).any():
        raise InputError(
            f"the graph has nodes that are not among the cells: {listed(wanted[positions < 0], 5)}"
            f". Its nodes must be the cells' ids, such as {listed(ids[:3])}."
        )
    return positions


def networkx_edges(graph: Any) -> Edges:
    ids = pd.Index(list(graph), tupleize_cols=False)
    position = {node: i for i, node in enumerate(graph)}
    edges = graph.to_directed(as_view=True).edges(data="distance", default=np.nan)
    table = np.array([(position[a], position[b], d) for a, b, d in edges], float).reshape(-1, 3)
    source, target, distance = table.T
    if (distance < 0).any() or np.isinf(distance).any():
        raise InputError("an edge's 'distance' must be a finite number of metres, 0 or more.")
    measured = None if np.isnan(distance).any() else distance
    return Edges(ids, source.astype(int), target.astype(int), measured)


def libpysal_edges(graph: Any) -> Edges:
    graph = graph.to_W() if hasattr(graph, "to_W") else graph
    if not hasattr(graph, "id_order"):
        raise InputError(
            "a neighbourhood is a parcelca Neighbourhood, a networkx graph, or a libpysal Graph "
            f"or W, not a {type(graph).__name__}."
        )
    source, target = graph.sparse.nonzero()
    return Edges(pd.Index(graph.id_order, tupleize_cols=False), source, target, None)


def to_networkx(edges: Edges, *, directed: bool) -> Any:
    assert edges.distance is not None
    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(edges.ids.tolist())
    once = directed | (edges.source < edges.target)
    ends = edges.ids[edges.source[once]].tolist(), edges.ids[edges.target[once]].tolist()
    weighted = zip(*ends, edges.distance[once].tolist(), strict=True)
    graph.add_weighted_edges_from(weighted, weight="distance")
    return graph


def to_libpysal(edges: Edges) -> Any:
    # libpysal stores an isolate as a link to itself, of weight 0.
    isolates = np.setdiff1d(np.arange(len(edges.ids)), edges.source)
    source, target = np.append(edges.source, isolates), np.append(edges.target, isolates)
    order = np.lexsort((target, source))
    source, target = source[order], target[order]
    index = pd.MultiIndex([edges.ids] * 2, [source, target], names=["focal", "neighbor"])
    return Graph(pd.Series((source != target).astype(int), index, name="weight"), is_sorted=True)
