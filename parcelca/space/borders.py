"""The length of the border that two touching cells share."""

from typing import NamedTuple

import numpy as np

from parcelca.compiled import inner, kernel
from parcelca.space.neighbourhood import TOUCHING, Adjacency
from parcelca.space.outlines import Outlines


class Borders(NamedTuple):
    """Which cells touch, if only at a corner."""

    adjacency: Adjacency
    length: np.ndarray  # For each link, the metres of common border.


@kernel
def shared_lengths(outlines: Outlines, cell: np.ndarray, other: np.ndarray) -> np.ndarray:
    """For pairs of shapes, the metres over which their outlines touch. No vertex need be shared."""
    span, segments, length = outlines.span, outlines.segments, np.zeros(len(cell))
    for pair in range(len(cell)):
        large, small = min(cell[pair], other[pair]), max(cell[pair], other[pair])
        if span[large, 1] - span[large, 0] < span[small, 1] - span[small, 0]:
            large, small = small, large
        for s in range(span[large, 0], span[large, 1]):
            if _reaches(segments, s, outlines.box, small):
                for t in range(span[small, 0], span[small, 1]):
                    length[pair] += _length_alongside(segments, s, t)
    return length


@inner
def _reaches(segments: np.ndarray, s: int, box: np.ndarray, shape: int) -> bool:
    for axis in range(2):
        a, b = segments[s, axis], segments[s, axis + 2]
        if max(min(a, b) - box[shape, axis + 2], box[shape, axis] - max(a, b)) > TOUCHING:
            return False
    return True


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
