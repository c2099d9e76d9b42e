"""From each group of cells to the nearest cell of another group, edge to edge."""

from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import inner, kernel
from parcelca.space.geometry.outlines import STACK_DEPTH, Outlines, as_one_shape, box_gap, descend

MIXED = -2


class Groups(NamedTuple):
    """Some cells, in rising order, and the group of each."""

    cells: np.ndarray
    group: np.ndarray

    @property
    def size(self) -> int:
        return int(self.group.max(initial=-1)) + 1


def outline_gaps(outlines: Outlines, groups: Groups, targets: Groups, limit: float) -> np.ndarray:
    """Descend a tree over the targets' bounding boxes, past branches of a cell's own group."""
    squared = np.full(groups.size, limit**2, float)
    if len(targets.cells):
        tree, order = as_one_shape(outlines.box[targets.cells])
        ordered = Groups(targets.cells[order], targets.group[order])
        _lower_by_tree(squared, outlines, groups, tree, ordered)
    return _metres(squared, limit)


def pixel_gaps(
    pixels: np.ndarray,
    shape: tuple[int, ...],
    cell_size: tuple[float, float],
    groups: Groups,
    targets: Groups,
    limit: float,
) -> np.ndarray:
    """Search row after row, among the stretches of a row that belong to one group."""
    squared = np.full(groups.size, limit**2, float)

    def stretches(side: Groups) -> np.ndarray:
        order = np.argsort(pixels[side.cells], kind="stable")  # The file may be flipped or turned.
        return _stretches(pixels, shape[1], Groups(side.cells[order], side.group[order]))

    own, others = stretches(groups), stretches(targets)
    if len(others):
        row_start = np.searchsorted(others[:, 0], np.arange(shape[0] + 1))
        _lower_by_rows(squared, own, others, row_start, *cell_size)
    return _metres(squared, limit)


def _metres(squared: np.ndarray, limit: float) -> np.ndarray:
    return np.where(squared < limit**2, np.sqrt(squared), np.inf)


@kernel
def _lower_by_tree(
    squared: np.ndarray, outlines: Outlines, groups: Groups, tree: Outlines, targets: Groups
) -> None:
    group_of_node = np.empty(len(tree.child), np.int64)
    for node in range(len(tree.child)):
        group_of_node[node] = targets.group[tree.span[node, 0]]
        for target in range(tree.span[node, 0], tree.span[node, 1]):
            if targets.group[target] != group_of_node[node]:
                group_of_node[node] = MIXED
                break
    nodes, pairs = np.empty(STACK_DEPTH, np.int32), np.empty((STACK_DEPTH, 2), np.int32)
    for member in range(len(groups.cells)):
        cell, group = groups.cells[member], groups.group[member]
        nodes[0], depth = 0, 1
        while depth > 0:
            depth -= 1
            node = nodes[depth]
            is_far = box_gap(outlines.box, cell, tree.box, node) >= squared[group]
            if is_far or group_of_node[node] == group:
                continue
            child = tree.child[node]
            if child > 0:
                gap = box_gap(outlines.box, cell, tree.box, child)
                is_nearer = int(gap < box_gap(outlines.box, cell, tree.box, child + 1))
                nodes[depth], nodes[depth + 1] = child + is_nearer, child + 1 - is_nearer
                depth += 2
                continue
            for target in range(tree.span[node, 0], tree.span[node, 1]):
                if targets.group[target] != group:
                    pairs[0, 0], pairs[0, 1] = cell, targets.cells[target]
                    squared[group] = descend(outlines, outlines, pairs, squared[group])[0]


@kernel
def _stretches(pixels: np.ndarray, columns: int, groups: Groups) -> np.ndarray:
    """Rows of (row, first column, one past the last, group)."""
    stretches, count, previous = np.empty((len(groups.cells), 4), np.int32), 0, -2
    for member, cell in enumerate(groups.cells):
        pixel, group = pixels[cell], groups.group[member]
        row, column = divmod(pixel, columns)
        if pixel != previous + 1 or column == 0 or group != stretches[count - 1, 3]:
            stretches[count, 0], stretches[count, 1], stretches[count, 3] = row, column, group
            count += 1
        stretches[count - 1, 2], previous = column + 1, pixel
    return stretches[:count]


@kernel
def _lower_by_rows(
    squared: np.ndarray,
    own: np.ndarray,
    others: np.ndarray,
    row_start: np.ndarray,
    width: float,
    height: float,
) -> None:
    rows = len(row_start) - 1
    for s in range(len(own)):
        group = own[s, 3]
        for step in range(rows):
            down = (max(step - 1, 0) * height) ** 2
            if down >= squared[group]:
                break
            for row in range(own[s, 0] - step, own[s, 0] + step + 1, max(2 * step, 1)):
                if 0 <= row < rows:
                    first, last = row_start[row], row_start[row + 1]
                    across = _columns_between(own, s, others, first, last)
                    squared[group] = min(squared[group], down + (across * width) ** 2)


@inner
def _columns_between(own: np.ndarray, s: int, others: np.ndarray, first: int, last: int) -> float:
    """From a stretch to the nearest of another group among `others[first:last]`, one row."""
    east = first + int(np.searchsorted(others[first:last, 2], own[s, 1], side="right"))
    west = east - 1
    while west >= first and others[west, 3] == own[s, 3]:
        west -= 1
    while east < last and others[east, 3] == own[s, 3]:
        east += 1
    to_west = own[s, 1] - others[west, 2] if west >= first else np.inf
    return min(to_west, max(others[east, 1] - own[s, 2], 0) if east < last else np.inf)
