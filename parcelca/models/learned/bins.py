"""Features as one byte each, so that an additive model is a table to look up."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from parcelca.runtime.compiled import kernel

BINS = 64
type Values = np.ndarray | pd.Categorical


@dataclass(frozen=True, eq=False)
class Binning:
    """Numbers go by their quantiles in a sample, and categories by falling count."""

    edges: np.ndarray
    """[feature, bin]: the least value beyond each bin. Infinite from the last bin in use."""
    levels: dict[int, list[str]]
    """For each categorical feature, the level of each bin. Others go to the next bin."""

    @classmethod
    def fit(cls, columns: Sequence[Values]) -> Binning:
        edges, levels = np.full((len(columns), BINS), np.inf, np.float32), {}
        for j, values in enumerate(columns):
            if isinstance(values, pd.Categorical):
                # By count and then by first cell, so that the spelling of levels does not matter.
                code, found = pd.factorize(values)
                commonest = np.argsort(-np.bincount(code), kind="stable")[: BINS - 1]
                levels[j] = np.asarray(found)[commonest].tolist()
            else:
                cuts = _cuts(values.astype(np.float32))
                edges[j, : len(cuts)] = cuts
        return cls(edges, levels)

    def of_columns(self, columns: Sequence[Values], first: int = 0) -> np.ndarray:
        """[cell, feature], for some features in a row."""
        features = list(enumerate(columns, first))
        numbers = [np.zeros(len(values)) if j in self.levels else values for j, values in features]
        bins = self.of_numbers(np.array(numbers, np.float32), first)
        for j, column in features:
            if (levels := self.levels.get(j)) is not None:
                values = pd.Categorical(column)
                level = pd.Index(levels).get_indexer(values.categories)
                bins[:, j - first] = np.where(level < 0, len(levels), level)[values.codes]
        return bins

    def of_numbers(self, numbers: np.ndarray, first: int = 0) -> np.ndarray:
        """From some features in a row as [feature, cell] to their bins as [cell, feature]."""
        return _search(self.edges[first:], np.ascontiguousarray(numbers, np.float32))


def _cuts(values: np.ndarray) -> np.ndarray:
    """Borders midway between distinct values, where rounding noise cannot move a cell across."""
    distinct, counts = np.unique(values, return_counts=True)
    is_gap = np.diff(distinct) > 1e-5 * np.abs(distinct[1:])
    cuts = (distinct[:-1] / 2 + distinct[1:] / 2)[is_gap]
    if len(cuts) < BINS:
        return cuts
    below = counts.cumsum()[:-1][is_gap] / len(values)
    return np.unique(cuts[np.searchsorted(below, np.arange(1, BINS) / BINS).clip(0, len(cuts) - 1)])


@kernel
def _search(edges: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    bins = np.empty(numbers.shape[::-1], np.uint8)
    for i in range(len(bins)):
        for j in range(len(numbers)):
            at = 0
            for step in (32, 16, 8, 4, 2, 1):
                at += step * (numbers[j, i] >= edges[j, at + step - 1])
            bins[i, j] = at
    return bins


@kernel
def add_effects(tables: np.ndarray, table: np.ndarray, bins: np.ndarray, sums: np.ndarray) -> None:
    """sums[i, k] += tables[table[i], j, bins[i, j], k] for each feature j."""
    classes = tables.shape[3]
    flat, last = tables.reshape(-1), classes - 1
    for i in range(len(bins)):
        # Four classes at a time, whose sums stay in registers. Unsigned, so never wrapped.
        for k in range(0, classes, 4):
            second, third, fourth = min(1, last - k), min(2, last - k), min(3, last - k)
            a = b = c = d = np.float32(0)
            for j in range(bins.shape[1]):
                at = ((np.int64(table[i]) * tables.shape[1] + j) * BINS + bins[i, j]) * classes + k
                a += flat[np.uint64(at)]
                b += flat[np.uint64(at + second)]
                c += flat[np.uint64(at + third)]
                d += flat[np.uint64(at + fourth)]
            for step, total in enumerate((a, b, c, d)):
                if k + step < classes:
                    sums[i, k + step] += total


@kernel
def add_differences(
    tables: np.ndarray,
    table: np.ndarray,
    new: np.ndarray,
    old: np.ndarray,
    share: np.float32,
    sums: np.ndarray,
) -> None:
    """Move `sums` a share of the way from the effects of the `old` bins to those of the `new`."""
    for i in range(len(new)):
        for j in range(new.shape[1]):
            if new[i, j] != old[i, j]:
                for k in range(tables.shape[3]):
                    gain = tables[table[i], j, new[i, j], k] - tables[table[i], j, old[i, j], k]
                    sums[i, k] += share * gain
