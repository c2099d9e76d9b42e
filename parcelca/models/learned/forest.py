"""A forest as plain arrays, which can be saved: how it votes, and how the default one grows.

That one has extremely randomised trees (Geurts, Ernst and Wehenkel 2006).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from parcelca.models.model import require
from parcelca.runtime.compiled import inner, kernel

FEWEST_IN_LEAF = 12
LEVELS = 255
"""Trees grow on features of one byte."""
FEATURES_AT_ONCE = 32
"""Rows are padded to a multiple of this, so that the processor takes each in a few steps."""
CELLS_PER_BLOCK = 8_192
"""Their features stay in the cache while each tree is walked."""


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of many trees. A node's left child follows it."""

    roots: np.ndarray
    feature: np.ndarray
    """For each node; negative at a leaf."""
    threshold: np.ndarray
    right: np.ndarray
    """The child for values above the threshold. At a leaf, its row in `votes`."""
    votes: np.ndarray
    """[leaf, outcome]"""

    def __post_init__(self) -> None:
        nodes, is_leaf = np.arange(len(self.right)), self.feature < 0
        require(self.feature.shape == self.threshold.shape == self.right.shape == nodes.shape)
        require(all(a.dtype == np.int32 for a in (self.roots, self.feature, self.right)))
        require(self.roots.ndim == 1 and self.votes.ndim == 2 and np.isin(self.roots, nodes).all())
        least, most = (
            np.where(is_leaf, 0, nodes + 1),
            np.where(is_leaf, len(self.votes), len(nodes)),
        )
        require(((least <= self.right) & (self.right < most)).all())

    @classmethod
    def of_trees(cls, trees: Sequence[Sequence[np.ndarray]]) -> Forest:
        """From each tree's feature, threshold, right child and votes, all of them by node."""
        sizes = [len(tree[0]) for tree in trees]
        feature, threshold, right, votes = map(np.concatenate, zip(*trees, strict=True))
        roots, is_leaf = np.cumsum([0, *sizes[:-1]]), feature < 0
        right = np.where(is_leaf, is_leaf.cumsum() - 1, right + np.repeat(roots, sizes))
        roots, feature, right = (a.astype(np.int32) for a in (roots, feature, right))
        return cls(roots, feature, threshold, right, votes[is_leaf].astype(np.float32))

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """[cell, outcome]"""
        require(self.feature.max() < matrix.shape[1])
        nodes = self.roots, self.feature, self.threshold, self.right, self.votes
        return _vote(*nodes, np.ascontiguousarray(matrix.T, np.float32)) / len(self.roots)


@kernel
def _vote(
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    right: np.ndarray,
    votes: np.ndarray,
    columns: np.ndarray,
) -> np.ndarray:
    """The cells go down a tree together, which spares a wrong guess of the way at each node."""
    count = columns.shape[1]
    total, cells = np.zeros((count, votes.shape[1])), np.arange(count, dtype=np.uint32)
    waiting = np.empty((len(right), 3), np.int64)
    for block in range(0, count, CELLS_PER_BLOCK):
        for root in roots:
            depth = _put(waiting, 0, root, block, min(block + CELLS_PER_BLOCK, count))
            while depth:
                depth -= 1
                node, first, last = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
                while feature[node] >= 0 and first < last:
                    middle = _partition(cells, first, last, columns[feature[node]], threshold[node])
                    depth = _put(waiting, depth, right[node], middle, last)
                    node, last = node + 1, middle
                for outcome in range(votes.shape[1] if first < last else 0):
                    vote = votes[right[node], outcome]
                    for at in range(np.uint64(first), np.uint64(last)):
                        total[cells[at], outcome] += vote
    return total


@inner
def _put(waiting: np.ndarray, depth: int, node: int, first: int, last: int) -> int:
    """Add a node and the span of its rows to a stack."""
    waiting[depth, 0], waiting[depth, 1], waiting[depth, 2] = node, first, last
    return depth + 1


@inner
def _partition(rows: np.ndarray, first: int, last: int, values: np.ndarray, limit: float) -> int:
    """Move the rows whose values are not above the limit to the front. Returns where they end."""
    middle = np.uint64(first)
    for at in range(np.uint64(first), np.uint64(last)):
        row = rows[at]
        rows[at], rows[middle] = rows[middle], row
        middle += np.uint64(values[row] <= limit)
    return np.int64(middle)  # type: ignore[return-value]


def grow_trees(
    count: int,
    matrix: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    outcomes: int,
    seed: int,
) -> list[tuple[np.ndarray, ...]]:
    """For `Forest.of_trees`, from features between 0 and 1.

    A node cuts a random half of the features at random, and takes the best by Gini's index.
    """
    rng, (rows, features) = np.random.default_rng(seed), matrix.shape
    levels = np.pad(np.rint(matrix * LEVELS), [(0, 0), (0, -features % FEATURES_AT_ONCE)])
    cases = levels.astype(np.uint8, "C"), outcome.astype(np.uint8), weights.astype(np.float32)
    # No tree tries more nodes: it splits fewer than it has leaves, and a leaf that it tried in
    # vain holds the rows of two.
    tries = rows // FEWEST_IN_LEAF + 1
    draws = (2 * rng.random((tries, features), np.float32) for _ in range(count))
    return [_grow(*cases, outcomes, each) for each in draws]


@kernel
def _grow(
    levels: np.ndarray, outcome: np.ndarray, weights: np.ndarray, outcomes: int, draws: np.ndarray
) -> tuple[np.ndarray, ...]:
    """`draws[try, feature]` run from 0 to 2.

    Below 1 the feature is in the half that is tried. The fraction says where its range is cut.
    """
    most, width = 2 * len(draws), levels.shape[1]
    feature, right = np.empty(most, np.int32), np.empty(most, np.int32)
    threshold, votes = np.empty(most, np.float32), np.zeros((most, outcomes))
    cuts, high = np.empty(width, np.uint8), np.empty(width, np.uint8)
    left, counts = np.empty((outcomes, width), np.float32), np.empty(width, np.float32)
    rows, waiting = np.arange(len(levels), dtype=np.uint32), np.empty((most, 3), np.int64)
    depth, node, tries = _put(waiting, 0, -1, 0, len(rows)), 0, 0
    while depth:
        depth -= 1
        parent, first, last = waiting[depth, 0], waiting[depth, 1], waiting[depth, 2]
        if parent >= 0:
            right[parent] = node
        own, whole, best = rows[first:last], 0.0, -1
        for row in own:
            votes[node, outcome[row]] += weights[row]
            whole += weights[row]
        if len(own) >= 2 * FEWEST_IN_LEAF and votes[node, outcome[own[0]]] < whole:
            _draw_cuts(levels, own, draws[tries], cuts, high)
            _weigh_left(levels, own, outcome, weights, cuts, left, counts)
            best = _best_cut(left, counts, votes[node], len(own), draws[tries])
            tries += 1
        feature[node], threshold[node], right[node] = best, 0, 0
        if best >= 0:
            threshold[node] = (cuts[best] + 0.5) / LEVELS
            middle = _partition(rows, first, last, levels[:, best], cuts[best])
            depth = _put(waiting, _put(waiting, depth, node, middle, last), -1, first, middle)
        for k in range(outcomes):
            votes[node, k] /= whole
        node += 1
    return feature[:node], threshold[:node], right[:node], votes[:node]


@inner
def _draw_cuts(
    levels: np.ndarray, rows: np.ndarray, draws: np.ndarray, cuts: np.ndarray, high: np.ndarray
) -> None:
    """Set the cuts to each feature's least level among the rows, and then move them up."""
    for j in range(len(cuts)):
        cuts[j], high[j] = LEVELS, 0
    for row in rows:
        for j in range(len(cuts)):
            level = levels[row, j]
            cuts[j], high[j] = min(cuts[j], level), max(high[j], level)
    for j in range(len(draws)):
        cuts[j] += int((draws[j] - int(draws[j])) * (high[j] - cuts[j]))


@inner
def _weigh_left(
    levels: np.ndarray,
    rows: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    cuts: np.ndarray,
    left: np.ndarray,
    counts: np.ndarray,
) -> None:
    """left[outcome, feature] and counts[feature]: the weight and the rows up to each cut."""
    for j in range(len(cuts)):
        counts[j] = 0
        for k in range(len(left)):
            left[k, j] = 0
    for row in rows:
        k, weight = outcome[row], weights[row]
        for j in range(len(cuts)):
            is_left = np.float32(levels[row, j] <= cuts[j])
            left[k, j] += weight * is_left
            counts[j] += is_left


@inner
def _best_cut(
    left: np.ndarray, counts: np.ndarray, whole: np.ndarray, rows: int, draws: np.ndarray
) -> int:
    """The feature that leaves both sides purest and large enough, or -1.

    Those whose draw is 1 or more are taken only if no other will do.
    """
    best, most = -1, 0.0
    for j in range(len(draws)):
        if FEWEST_IN_LEAF <= counts[j] <= rows - FEWEST_IN_LEAF:
            on_left, on_right, left_squares, right_squares = 0.0, 0.0, 0.0, 0.0
            for k in range(len(whole)):
                below, above = left[k, j], max(whole[k] - left[k, j], 0.0)
                on_left += below
                on_right += above
                left_squares += below * below
                right_squares += above * above
            purity = left_squares / on_left + right_squares / on_right
            purity += (on_left + on_right) * (draws[j] < 1)  # More than any purity.
            if purity > most:
                best, most = j, purity
    return best
