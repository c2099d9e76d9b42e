"""Gradient boosting of trees with three levels, whose effects can be held to one direction.

A free learner also learns the quirks of one pair of maps, such as a revision of their outlines.
Those seldom come again, and most of them are ruled out if more of a class nearby can never make
that class less likely.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from parcelca.models.learned.bins import BINS
from parcelca.models.model import require
from parcelca.runtime.compiled import kernel

TREES, RATE = 40, 0.25
LEVELS, SPLITS = 3, 7
RIDGE = 10.0
"""On the value of a leaf."""
CELLS_PER_BLOCK = 1_024
"""Their features stay in the cache while each tree is applied."""


@dataclass(frozen=True, eq=False)
class BoostedTrees:
    """Their leaves add up to log odds. Node n leads to 2n + 1 or, above its cut, to 2n + 2."""

    feature: np.ndarray
    """[tree, node]"""
    cut: np.ndarray
    """[tree, node]: a bin."""
    leaves: np.ndarray
    """[tree, leaf]"""

    def __post_init__(self) -> None:
        trees = len(self.leaves)
        require(self.feature.shape == self.cut.shape == (trees, SPLITS))
        require(self.leaves.shape == (trees, SPLITS + 1) and self.feature.min() >= 0)
        require(self.feature.dtype == np.int32 and self.cut.dtype == np.uint8)

    @classmethod
    def fit(
        cls,
        columns: np.ndarray,
        changed: np.ndarray,
        weights: np.ndarray,
        directions: np.ndarray,
        seed: int,
    ) -> BoostedTrees:
        """From bins as [feature, cell]. Each tree sees a random half of the features.

        A feature's direction is 1 if the odds may only rise with it, -1 if only fall, or else 0.
        """
        rng, count = np.random.default_rng(seed), len(columns)
        level = np.log(weights[changed].sum() / weights[~changed].sum())
        log_odds, trees = np.full(len(changed), level), []
        for _ in range(TREES):
            chance = expit(log_odds)
            derivatives = np.column_stack([changed - chance, chance * (1 - chance)])
            seen = rng.permutation(count)[: max(count // 2, LEVELS)]
            feature, cut, values, leaf = _grow_tree(
                columns[seen], derivatives * weights[:, None], directions[seen]
            )
            log_odds += RATE * values[leaf]
            trees.append((seen[feature], cut, RATE * values + level / TREES))
        feature, cut, leaves = map(np.array, zip(*trees, strict=True))
        return cls(feature.astype(np.int32), cut.astype(np.uint8), leaves.astype(np.float32))

    def log_odds(self, columns: np.ndarray) -> np.ndarray:
        """For each cell, from bins as [feature, cell]."""
        require(self.feature.max() < len(columns))
        return _add_leaves(self.feature, self.cut, self.leaves, np.ascontiguousarray(columns))


def _grow_tree(
    columns: np.ndarray, derivatives: np.ndarray, directions: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each node's feature and cut, each leaf's Newton step, and each cell's leaf.

    After a split with a direction, the two sides' values must stay on either side of their middle.
    """
    node, features, cuts = np.zeros(columns.shape[1], np.int64), [], []
    low, high = np.array([-np.inf]), np.array([np.inf])
    # A cut at the last bin splits nothing, so it is always allowed.
    directions = np.outer(directions, np.arange(BINS) < BINS - 1)
    for level in range(LEVELS):
        nodes = np.arange(2**level)
        below = _sum_by_bin(columns, node, derivatives, len(nodes)).cumsum(axis=2)
        sides = np.array([below, below[:, :, -1:] - below])  # [side, node, feature, cut, 2]
        slope, curvature = sides[..., 0], sides[..., 1] + RIDGE
        steps = (slope / curvature).clip(low[:, None, None], high[:, None, None])
        gains = (steps * (2 * slope - curvature * steps)).sum(axis=0)
        gains[directions * (steps[1] - steps[0]) < 0] = -np.inf
        feature, cut = np.divmod(gains.reshape(len(nodes), -1).argmax(axis=1), BINS)
        values = steps[:, nodes, feature, cut].T
        side = np.outer(directions[feature, cut], [-1, 1])
        middle = values.mean(axis=1, keepdims=True)
        low = np.where(side > 0, middle, low[:, None]).ravel()
        high = np.where(side < 0, middle, high[:, None]).ravel()
        node = 2 * node + (columns[feature[node], np.arange(len(node))] > cut[node])
        features.append(feature)
        cuts.append(cut)
    return np.concatenate(features), np.concatenate(cuts), values.ravel(), node


@kernel
def _sum_by_bin(
    columns: np.ndarray, node: np.ndarray, derivatives: np.ndarray, nodes: int
) -> np.ndarray:
    """[node, feature, bin, first or second derivative]"""
    sums = np.zeros((nodes, len(columns), BINS, 2))
    for i in range(len(node)):
        at, first, second = np.uint64(node[i]), derivatives[i, 0], derivatives[i, 1]
        for j in range(len(columns)):
            sums[at, j, columns[j, i], 0] += first
            sums[at, j, columns[j, i], 1] += second
    return sums


@kernel
def _add_leaves(
    feature: np.ndarray, cut: np.ndarray, leaves: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Every cell takes every test. That needs no jumps, so many cells are done at once."""
    total = np.zeros(columns.shape[1], np.float32)
    for first in range(0, len(total), CELLS_PER_BLOCK):
        block = slice(first, first + CELLS_PER_BLOCK)
        sums = total[block]
        for tree in range(len(leaves)):
            f0, f1, f2, f3, f4, f5, f6 = feature[tree]
            c0, c1, c2, c3, c4, c5, c6 = cut[tree]
            v0, v1, v2, v3, v4, v5, v6, v7 = leaves[tree]
            x0, x1, x2 = columns[f0][block], columns[f1][block], columns[f2][block]
            x3, x4 = columns[f3][block], columns[f4][block]
            x5, x6 = columns[f5][block], columns[f6][block]
            for i in range(len(sums)):
                a, b = v1 if x3[i] > c3 else v0, v3 if x4[i] > c4 else v2
                c, d = v5 if x5[i] > c5 else v4, v7 if x6[i] > c6 else v6
                left, right = b if x1[i] > c1 else a, d if x2[i] > c2 else c
                sums[i] += right if x0[i] > c0 else left
    return total
