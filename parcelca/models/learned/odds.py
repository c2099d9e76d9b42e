"""The fitted model on the map: each cell's odds of each change, and its chances in one step."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parcelca.models.evidence import Conditions
from parcelca.models.learned.bins import BINS, Binning, add_effects
from parcelca.models.learned.doubts import USUAL_DOUBT_OF_PLACE
from parcelca.models.learned.features import Feature, Features, FeatureSet
from parcelca.models.learned.history import History, Strengths
from parcelca.models.learned.transition import Transition
from parcelca.models.model import Fit, require
from parcelca.runtime.compiled import inner, kernel
from parcelca.runtime.threads import map_chunks

CHUNK = 20_000
MOST_LOG_ODDS = 30
SMALL_ODDS = 0.05
UNIT = MOST_LOG_ODDS / 30_000
"""The log odds in which corrections are counted, so that they fit two bytes."""


class Effects(NamedTuple):
    """The additive models of all starting classes."""

    intercepts: np.ndarray  # [m, k]; minus infinity where m cannot become k.
    tables: np.ndarray  # [m, feature, bin, k]

    def log_odds(self, classes: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """[cell, k], against staying."""
        log_odds = self.intercepts.take(classes, 0)
        add_effects(self.tables, classes, bins, log_odds)
        return log_odds


@dataclass(frozen=True, eq=False)
class CellFeatures:
    """The start's map under some conditions. On a large grid these are the largest arrays."""

    near: np.ndarray  # [cell, feature]: bins, which are 0 for a cell that cannot change.
    far: np.ndarray  # [block, feature]
    own: np.ndarray  # [cell, feature], with those of history.
    block: np.ndarray  # For each cell.
    units: np.ndarray  # [cell, k]: `correction` in two bytes.

    def bins(self, cells: np.ndarray) -> np.ndarray:
        """[cell, feature]"""
        parts = self.near, self.far, self.own
        return _join_rows(*parts, self.block, cells.astype(np.int32, copy=False))

    def correction(self, cells: np.ndarray) -> np.ndarray:
        """[cell, k]: what the classifiers add to the additive log odds."""
        return self.units.take(cells, 0) * np.float32(UNIT)


@dataclass(frozen=True, eq=False, kw_only=True)
class LearnedFit(Fit):
    features: FeatureSet
    binning: Binning
    transitions: list[Transition]
    usual_odds: np.ndarray
    """[m, k]: they hold on every cell for a flow that no transition covers."""
    years: int | None
    """The length of the training period, if there was one."""
    strengths: Strengths | None
    """None where the maps were too few to estimate them."""
    doubt_of_place: float = USUAL_DOUBT_OF_PLACE


@dataclass(frozen=True)
class Odds:
    """A fit on a place: the log odds of change over one training period."""

    fit: LearnedFit
    features: Features
    history: History | None
    seed: int

    def __post_init__(self) -> None:
        require(self.fit.binning.edges.shape == (len(self.features.describe()), BINS))
        require(self.fit.usual_odds.shape == self.features.evidence.scheme.convertible.shape)

    def cells(self) -> np.ndarray:
        """Those that may change."""
        evidence = self.features.evidence
        return np.flatnonzero(evidence.scheme.gives[evidence.start]).astype(np.int32)

    @cached_property
    def best(self) -> Effects:
        return self.effects()

    def describe(self) -> list[Feature]:
        return self.features.describe() + (self.history.describe() if self.history else [])

    def effects(self, run: int | None = None) -> Effects:
        """The best fit, or a run's draw from its posterior. Two runs in a row mirror each other."""
        size, learnt = len(self.fit.usual_odds), len(self.fit.binning.edges)
        with np.errstate(divide="ignore"):
            intercepts = np.log(self.fit.usual_odds).astype(np.float32)
        given = self.history.tables if self.history else np.zeros((size, 0, BINS, size))
        tables = np.zeros((size, learnt + given.shape[1], BINS, size), np.float32)
        tables[:, learnt:] = given
        rng = np.random.default_rng([self.seed, (run or 0) // 2, 1])
        for transition in self.fit.transitions:
            noise = None
            if run is not None:
                noise = (-1) ** run * rng.standard_normal(transition.roots.shape[:2])
            levels, effects = transition.effects(noise)
            for m, level in zip(transition.sources, levels, strict=True):
                intercepts[m, transition.targets] = level
                tables[m, :learnt][..., transition.targets] = effects
        return Effects(intercepts, tables)

    def measure(self, conditions: Conditions) -> CellFeatures:
        features, evidence, cells = self.features, self.features.evidence, self.cells()
        start, is_fitted = evidence.start, conditions is evidence.conditions
        own = features.as_fitted if is_fitted else features.own(conditions)
        binning, rings, near = self.fit.binning, features.rings, len(features.describe_near())
        far = binning.of_numbers(features.far(start, np.arange(len(rings.places))), first=near)
        first_own = near + far.shape[1]
        found = CellFeatures(
            near=np.zeros((len(start), near), np.uint8),
            far=far,
            own=np.zeros((len(start), len(self.describe()) - first_own), np.uint8),
            block=rings.block,
            units=np.zeros((len(start), evidence.scheme.size), np.int16),
        )

        history = self.history and self.history.measurer()

        def fill(chunk: slice) -> None:
            some = cells[chunk]
            found.near[some] = binning.of_numbers(features.near(start, some, start[some]))
            if own:
                values = [values[some] for _, values in own]
                found.own[some, : len(own)] = binning.of_columns(values, first=first_own)
            if history:
                found.own[some, len(own) :] = history(some)
            correction = self.correction(start[some], found.bins(some))
            found.units[some] = np.rint(correction.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS) / UNIT)

        if len(cells):
            map_chunks(fill, len(cells), 2 * CHUNK)
        return found

    def correction(self, classes: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """[cell, k]: what the classifiers add to the additive log odds."""
        correction = np.zeros((len(bins), len(self.fit.usual_odds)), np.float32)
        for transition in self.fit.transitions:
            rows = np.flatnonzero(np.isin(classes, transition.sources))
            learnt = bins[rows, : len(self.fit.binning.edges)]
            correction[rows[:, None], transition.targets] = transition.correction(learnt)
        return correction


@kernel
def _join_rows(
    near: np.ndarray, far: np.ndarray, own: np.ndarray, block: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    bins = np.empty((len(cells), near.shape[1] + far.shape[1] + own.shape[1]), np.uint8)
    for i, cell in enumerate(cells):
        _copy_row(near, cell, bins, i, 0)
        _copy_row(far, block[cell], bins, i, near.shape[1])
        _copy_row(own, cell, bins, i, near.shape[1] + far.shape[1])
    return bins


@inner
def _copy_row(source: np.ndarray, row: int, target: np.ndarray, i: int, first: int) -> None:
    for j in range(source.shape[1]):  # Unsigned, which spares the check for negative indices.
        target[i, np.uint64(first + j)] = source[np.uint64(row), j]


def chances(log_odds: np.ndarray, periods: float, tilt: np.ndarray | None = None) -> np.ndarray:
    """[cell, k]: the chance of becoming k within so many training periods, at a constant hazard.

    `tilt` is added to all log odds of each cell.

    >>> chances(np.log([[0.5, 0.5]]), 2).round(3).tolist()
    [[0.375, 0.375]]
    """
    odds = np.exp(np.minimum(log_odds, MOST_LOG_ODDS))
    factors = np.ones(len(odds), np.float32) if tilt is None else np.exp(tilt)
    _odds_to_chances(odds, factors, float(periods))
    return odds


@kernel
def _odds_to_chances(odds: np.ndarray, factors: np.ndarray, periods: float) -> None:
    for i in range(len(odds)):
        total = 0.0
        for k in range(odds.shape[1]):
            total += odds[i, k]
        total *= factors[i]
        if total * (periods + 1) < SMALL_ODDS:  # The binomial series spares two slow functions.
            rest = 1 - (periods + 2) * total * (1 - (periods + 3) * total / 4) / 3
            per_odds = periods * (1 - (periods + 1) * total * rest / 2)
        else:
            per_odds = (1 - math.exp(-periods * math.log(1 + total))) / total
        for k in range(odds.shape[1]):
            odds[i, k] *= factors[i] * per_odds
