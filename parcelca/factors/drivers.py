"""Drivers, and their encoding as the columns of a regression or a network."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

Drivers = Mapping[str, np.ndarray | pd.Categorical]
"""By name, a number or a category for each cell, with no gaps."""

MOST_LEVELS = 40
"""A categorical driver's rarer values count as its commonest."""


@dataclass(frozen=True)
class Encoding:
    """Numeric drivers as they are or as ranks; categorical ones as a 0/1 column for each level."""

    levels: dict[str, list[str]]
    """For each categorical driver, the levels with a column: all but the commonest."""
    quantiles: dict[str, tuple[np.ndarray, np.ndarray] | None]
    """For each numeric driver, values and their ranks, if it is ranked."""

    @classmethod
    def fit(cls, drivers: Drivers, cells: np.ndarray, *, ranked: bool = False) -> Encoding:
        """Learn the levels and ranks from some cells.

        Ranks run from -1 to 1, which tames skewed drivers and values beyond the fitted range.
        """
        levels: dict[str, list[str]] = {}
        quantiles: dict[str, tuple[np.ndarray, np.ndarray] | None] = {}
        for name, values in drivers.items():
            if isinstance(values, pd.Categorical):
                # By count and then by first cell, so that the spelling of levels does not matter.
                code, found = pd.factorize(values[cells])
                commonest = np.argsort(-np.bincount(code), kind="stable")
                levels[name] = [found[at] for at in commonest[1:MOST_LEVELS]]
            else:
                quantiles[name] = _quantiles(values[cells]) if ranked else None
        return cls(levels, quantiles)

    @property
    def terms(self) -> list[str]:
        """The name of each column."""
        dummies = (f"{name} = {level}" for name, levels in self.levels.items() for level in levels)
        return [*self.quantiles, *dummies]

    def matrix(self, drivers: Drivers, cells: np.ndarray) -> np.ndarray:
        """[cell, term]"""
        matrix = np.zeros((len(cells), len(self.terms)), np.float32)
        for column, (name, quantiles) in enumerate(self.quantiles.items()):
            values = drivers[name][cells]
            matrix[:, column] = values if quantiles is None else np.interp(values, *quantiles)
        first = len(self.quantiles)
        for name, levels in self.levels.items():
            categories = pd.Categorical(drivers[name][cells])
            level = pd.Index(levels).get_indexer(categories.categories)[categories.codes]
            rows = np.flatnonzero(level >= 0)
            matrix[rows, first + level[rows]] = 1
            first += len(levels)
        return matrix


def _quantiles(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    knots, which = np.unique(np.quantile(values, np.linspace(0, 1, 65)), return_inverse=True)
    return knots, np.bincount(which, np.linspace(-1, 1, 65)) / np.bincount(which)
