"""The length of the border that two touching cells share."""

from typing import NamedTuple

import numpy as np

from parcelca.runtime.compiled import inner, kernel
from parcelca.space.geometry.outlines import STACK_DEPTH, Outlines, box_gap
from parcelca.space.neighbourhood import TOUCHING, Adjacency


class Borders(NamedTuple):
    """Which cells touch, if only at a corner."""

    adjacency: Adjacency
    length: np.ndarray  # For each link, the metres of common border.


@kernel
def shared_lengths(outlines: Outlines, cell: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For pairs of shapes, the metres over which their outlines touch. No vertex need be shared."""
    length, stack = np.zeros(len(cell)), np.empty((STACK_DEPTH, 2), np.int32)
    for pair in range(len(cell)):
        stack[0, 0], stack[0, 1] = min(cell[pair], other[pair]), max(cell[pair], other[pair])
        length[pair] = _length_below(outlines, stack)
    return length


@inner
def _length_below(outlines: Outlines, stack: np.ndarray) -> float:
    """Descend the trees of the two nodes in `stack[0]`, wherever their boxes touch."""
    span, child, length, depth = outlines.span, outlines.child, 0.0, 1
    while depth > 0:
        depth -= 1
        i, j = stack[depth, 0], stack[depth, 1]
        if box_gap(outlines.box, i, outlines.box, j) > TOUCHING**2:
            continue
        if span[i, 1] - span[i, 0] < span[j, 1] - span[j, 0]:
            i, j = j, i
        if child[i] > 0:
            stack[depth, 0], stack[depth, 1] = child[i], j
            stack[depth + 1, 0], stack[depth + 1, 1] = child[i] + 1, j
            depth += 2
            continue
        for s in range(span[i, 0], span[i, 1]):
            for t in range(span[j, 0], span[j, 1]):
                length += _length_alongside(outlines.segments, s, t)
    return length


@inner
def _length_alongside(segments: np.ndarray, s: int, t: int) -> float:
    """The stretch of s that t faces, if t touches it all the way."""
    dx, dy = segments[s, 2] - segments[s, 0], segments[s, 3] - segments[s, 1]
    x0, y0 = segments[t, 0] - segments[s, 0], segments[t, 1] - segments[s, 1]
    x1, y1 = segments[t, 2] - segments[s, 0], segments[t, 3] - segments[s, 1]
    # Both measures are in units of the length of s, which saves a root for most pairs.
    along0, along1, squared = x0 * dx + y0 * dy, x1 * dx + y1 * dy, dx * dx + dy * dy
    first, last = max(min(along0, along1), 0.0), min(max(along0, along1), squared)
    if last <= first:
        return 0.0
    aside0, aside1 = x0 * dy - y0 * dx, x1 * dy - y1 * dx
    slope, size = (aside1 - aside0) / (along1 - along0), np.sqrt(squared)
    widest = max(abs(aside0 + slope * (first - along0)), abs(aside0 + slope * (last - along0)))
    return (last - first) / size if widest <= TOUCHING * size else 0.0
