"""Comparing simulated change with an observed end year, and a bootstrap of that over blocks."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis import metrics
from parcelca.engine.simulation import Changes
from parcelca.factors.classes import ClassScheme
from parcelca.runtime.threads import map_chunks
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace

BLOCKS = 100
RESAMPLES = 2_000


class Validation:
    """Scores on the cells that have a class, other than an ignored one, at both dates."""

    def __init__(
        self, start: np.ndarray, observed: np.ndarray, areas: np.ndarray, scheme: ClassScheme
    ) -> None:
        self.start, self.observed, self.areas, self.scheme = start, observed, areas, scheme
        self._is_scored = np.outer(scheme.scored, scheme.scored)
        self._unchanged = self._table(start, areas)

    @cached_property
    def is_scored(self) -> np.ndarray:
        """For each cell."""
        return self._is_scored[self.start, self.observed]

    @cached_property
    def real_changes(self) -> np.ndarray:
        """The area of each scored cell that really changed."""
        cells = np.flatnonzero(self.observed != self.start)
        return self.areas[cells[self._is_scored[self.start[cells], self.observed[cells]]]]

    def tables(self, runs: Sequence[Changes]) -> np.ndarray:
        """The table of each run, at the cost of its changed cells alone."""
        tables = np.repeat(self._unchanged[None], len(runs), axis=0)
        run = np.repeat(np.arange(len(runs)), [len(changes.cells) for changes in runs])
        cells = np.concatenate([changes.cells for changes in runs])
        simulated = np.concatenate([changes.classes for changes in runs])
        start, observed = self.start[cells], self.observed[cells]
        areas = self.areas[cells] * self._is_scored[start, observed]
        for classes, sign in ((start, -1), (simulated, 1)):
            entry = np.ravel_multi_index((run, start, observed, classes), tables.shape)
            tables += sign * np.bincount(entry, areas, tables.size).reshape(tables.shape)
        return tables

    def scores(self, runs: Sequence[Changes]) -> dict[str, np.ndarray]:
        """By name, each run's score."""
        return scores_of(self.tables(runs), self.scheme)

    def summary(self, changes: Changes) -> dict[str, Any]:
        """All scores of one map, as in metrics.json."""
        table, names = self.tables([changes])[0], self.scheme.names
        by_count = self._table(changes.applied_to(self.start), None)
        hectares = table / SQUARE_METRES_PER_HA
        cross, visible = metrics.cross_tabulation(hectares), np.flatnonzero(self.scheme.scored)

        def of_takers(values: np.ndarray) -> dict[str, float]:
            return {names[k]: float(values[k]) for k in np.flatnonzero(self.scheme.takes)}

        areas, kappas = metrics.agreement_areas(hectares), metrics.kappa_by_class(table)
        return {
            **{name: float(value) for name, value in metrics.headline_scores(table).items()},
            "kappa_simulation": float(metrics.kappa_simulation(table)),
            "quantity_disagreement": float(metrics.quantity_disagreement(table)),
            "allocation_disagreement": float(metrics.allocation_disagreement(table)),
            "kappa_by_class": {names[k]: float(kappas[k]) for k in visible},
            "by_count": {name: float(v) for name, v in metrics.headline_scores(by_count).items()},
            "producers_accuracy": of_takers(metrics.producers_accuracy(table)),
            "users_accuracy": of_takers(metrics.users_accuracy(table)),
            "agreement_ha": {kind.name.lower(): float(areas[kind]) for kind in metrics.Agreement},
            "cross_tabulation_ha": {
                names[o]: {names[p]: float(cross[o, p]) for p in visible} for o in visible
            },
        }

    def agreement(self, changes: Changes) -> pd.Categorical:
        """Each cell's agreement by name; no value where it is not scored."""
        kinds = metrics.agreement(self.start, self.observed, changes.applied_to(self.start))
        codes = np.where(self.is_scored, kinds.astype(np.int8), -1)
        return pd.Categorical.from_codes(codes, [kind.name.lower() for kind in metrics.Agreement])

    def _table(self, end: np.ndarray, areas: np.ndarray | None) -> np.ndarray:
        def part(cells: slice) -> np.ndarray:
            maps = self.start[cells], self.observed[cells], end[cells]
            weights = None if areas is None else areas[cells]
            return metrics.tabulate(*maps, classes=self.scheme.size, areas=weights)

        return np.sum(map_chunks(part, len(end), 1_000_000), axis=0) * self._is_scored[:, :, None]


def scores_of(tables: np.ndarray, scheme: ClassScheme) -> dict[str, np.ndarray]:
    """From each run's table of areas by start, observed and simulated class."""
    by_class, takers = metrics.producers_accuracy(tables), np.flatnonzero(scheme.takes)
    producers = {f"producers_accuracy_{scheme.names[k]}": by_class[:, k] for k in takers}
    return metrics.headline_scores(tables) | producers


def blocks_of(space: CellSpace) -> np.ndarray:
    """Number each cell's block: the square, a hundredth of the whole area, that has its centre."""
    centres, side = space.centres(), np.sqrt(space.areas.sum() / BLOCKS)
    column, row = ((centres - centres.min(axis=0)) / side).round(6).astype(np.int64).T
    return np.unique(row * (column.max() + 1) + column, return_inverse=True)[1]


def resampled_figures_of_merit(agreement: np.ndarray, seed: int) -> np.ndarray:
    """From areas [block, Agreement], the score on many draws of the blocks with replacement.

    One seed draws the same blocks for every map, so that two maps can be compared draw by draw.
    """
    blocks = len(agreement)
    times = np.random.default_rng(seed).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    changed = (times @ agreement)[:, metrics.Agreement.HIT :]
    return metrics.ratio(changed[:, 0], changed.sum(axis=1))


def middle_95(name: str, values: np.ndarray) -> dict[str, float]:
    """The range of the middle 95% of the values that are defined.

    >>> middle_95("fom", np.arange(201.0))
    {'fom_low': 5.0, 'fom_high': 195.0}
    """
    defined = values[~np.isnan(values)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) > 1 else (np.nan, np.nan)
    return {f"{name}_low": float(low), f"{name}_high": float(high)}
