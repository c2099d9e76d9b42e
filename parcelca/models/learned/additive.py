"""Logistic regression on a smooth curve of each feature, with a ridge penalty.

log odds = b0 + sum over features j and waves w of b(j, w) spread(j) cos(pi w rank(j)) / sqrt(w)
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit

from parcelca.models.learned.bins import BINS
from parcelca.models.learned.training import FOLDS

WAVES = 4
PENALTIES = (8192, 2048, 512, 256, 128, 64, 32, 16, 8, 4, 1)
MOST_STEPS = 25


@dataclass(frozen=True, eq=False)
class Terms:
    """The columns of the regression. The first is the intercept, and the others have mean 0."""

    mass: np.ndarray
    """[feature, bin]: the share of the training set."""
    spreads: np.ndarray
    categorical: list[int]

    @classmethod
    def fit(
        cls,
        bins: np.ndarray,
        weights: np.ndarray,
        spreads: np.ndarray,
        categorical: Collection[int],
    ) -> Terms:
        mass = np.array([np.bincount(column, weights, BINS) for column in bins.T]) / weights.sum()
        return cls(mass, spreads, sorted(categorical))

    @cached_property
    def ranks(self) -> np.ndarray:
        """[feature, bin], from 0 to 1."""
        return (self.mass.cumsum(axis=1) - self.mass / 2).astype(np.float32)

    @cached_property
    def basis(self) -> sparse.csr_array:
        """[feature and bin, term]"""
        blocks, waves = [np.zeros((0, 1))], np.arange(1, WAVES + 1)
        for j, mass in enumerate(self.mass):
            block = np.cos(np.pi * np.outer(self.ranks[j], waves)) / np.sqrt(waves)
            if j in self.categorical:
                block = np.eye(BINS)[:, mass > 0]
            varies = np.count_nonzero(mass) > 1
            blocks.append(self.spreads[j] * (block - mass @ block)[:, : BINS if varies else 0])
        return sparse.csr_array(linalg.block_diag(*blocks))

    def design(self, bins: np.ndarray) -> np.ndarray:
        """[cell, term]"""
        cells, features = bins.shape
        entries = (bins + BINS * np.arange(features)).ravel()
        rows = np.ones(bins.size), entries, np.arange(cells + 1) * features
        design = (sparse.csr_array(rows, (cells, features * BINS)) @ self.basis).toarray()
        design[:, 0] = 1
        return design

    def plain(self, bins: np.ndarray) -> np.ndarray:
        """For other learners: each number as its rank, and a 0/1 column for each category."""
        numeric = np.setdiff1d(np.arange(bins.shape[1]), self.categorical)
        nth, level = np.nonzero(self.mass[self.categorical])
        feature = np.array(self.categorical, int)[nth]
        ranks = self.ranks.take(bins[:, numeric] + (BINS * numeric).astype(np.int32))
        return np.hstack([ranks, bins[:, feature] == level])

    def tables(self, coefficients: np.ndarray) -> np.ndarray:
        """From [term, outcome] to the effects on the log odds, [feature, bin, outcome]."""
        return (self.basis @ coefficients).reshape(len(self.ranks), BINS, -1)


class Regression(NamedTuple):
    """A fit under one penalty."""

    coefficients: np.ndarray
    by_fold: np.ndarray  # [fold, term]: as fitted without that fold.
    precision: np.ndarray  # Of the posterior, in Laplace's approximation.
    penalty: float
    loss: float  # On the folds held out.


def best_regression(
    design: np.ndarray,
    changed: np.ndarray,
    weights: np.ndarray,
    fold: np.ndarray,
    prior: Regression | None = None,
) -> tuple[Regression, list[Regression]]:
    """Relax the penalty until the held-out loss rises. Returns the chosen fit, and all tried.

    It is one step stricter than the best, as the next period differs more than another fold.
    Coefficients are drawn towards those of `prior`, or else towards 0.
    """
    parts = [(design[at], changed[at], weights[at]) for at in np.arange(FOLDS)[:, None] == fold]
    centres = np.zeros((FOLDS + 1, design.shape[1]))
    if prior is not None:
        centres = np.vstack([prior.coefficients, prior.by_fold])
    centres[:, 0] = np.log(weights[changed].sum() / weights[~changed].sum())
    tried, point = list[Regression](), _Point.at(parts, centres[0])
    for penalty in PENALTIES:
        regression, point = _fit(parts, penalty, centres, point)
        tried.append(regression)
        if len(tried) > 3 and tried[-1].loss > tried[-2].loss * (1 - 1e-3):
            break
    return tried[max(int(np.argmin([fit.loss for fit in tried])) - 1, 0)], tried


Part = tuple[np.ndarray, np.ndarray, np.ndarray]


class _Point(NamedTuple):
    """Coefficients, and for each fold the derivatives of its log likelihood there."""

    b: np.ndarray
    slopes: np.ndarray
    curvatures: np.ndarray

    @classmethod
    def at(cls, parts: list[Part], b: np.ndarray) -> _Point:
        slopes, curvatures = zip(*(_derivatives(part, b) for part in parts), strict=True)
        return cls(b, np.array(slopes), np.array(curvatures, float))


def _fit(
    parts: list[Part], penalty: float, centres: np.ndarray, point: _Point
) -> tuple[Regression, _Point]:
    """Newton's method. Its last step is also taken without each fold, in place of a new fit."""
    ridge = np.append(0.1, np.full(len(point.b) - 1, penalty))

    def cost(b: np.ndarray) -> float:
        return sum(_loss(part, b) for part in parts) + ridge @ (b - centres[0]) ** 2 / 2

    for nth in range(1, MOST_STEPS + 1):
        b, slopes, curvatures = point
        slope, precision = slopes.sum(axis=0), curvatures.sum(axis=0) + np.diag(ridge)
        downhill = slope - ridge * (b - centres[0])
        step = np.linalg.solve(precision, downhill)
        is_near = step @ downhill < 1e-3 * sum(len(changed) for _, changed, _ in parts)
        if (is_near and nth > 1) or nth == MOST_STEPS:
            break
        before = cost(b)
        while cost(b + step) > before:
            step /= 2
        point = _Point.at(parts, b + step)
    pulls = slope - slopes - ridge * (b - centres[1:])
    by_fold = b + np.linalg.solve(precision - curvatures, pulls[:, :, None])[:, :, 0]
    weight = sum(weights.sum() for _, _, weights in parts)
    loss = sum(map(_loss, parts, by_fold, strict=True)) / weight
    return Regression(b + step, by_fold, precision, penalty, float(loss)), point


def _loss(part: Part, b: np.ndarray) -> float:
    design, changed, weights = part
    log_odds = design @ b
    return weights @ (np.logaddexp(0, log_odds) - changed * log_odds)


def _derivatives(part: Part, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    design, changed, weights = part
    p = expit(design @ b)
    # Single precision halves the cost, and its error is far below the least penalty.
    scaled = np.multiply(design, np.sqrt(weights * p * (1 - p))[:, None], dtype=np.float32)
    return (weights * (changed - p)) @ design, scaled.T @ scaled
