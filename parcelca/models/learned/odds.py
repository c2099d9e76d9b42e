"""The fitted model on the map: each cell's odds of each change, and its chances in one step."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from parcelca.engine.inputs import Rescore
from parcelca.factors.composition import ChangeWatch
from parcelca.models.evidence import Conditions
from parcelca.models.learned.bins import BINS, Binning, add_differences, add_effects
from parcelca.models.learned.features import Feature, Features, FeatureSet
from parcelca.models.learned.history import History, Strengths
from parcelca.models.learned.transition import Transition
from parcelca.models.model import Fit, require
from parcelca.runtime.compiled import kernel
from parcelca.runtime.threads import map_chunks

CHUNK = 20_000
MOST_LOG_ODDS = 30
TINY = 1e-3
DOUBT_OF_SIZE = 0.25
"""How far the effect of a parcel's size moves between periods, in log odds for each log area."""
DOUBT_OF_PLACE = 0.75
"""How far the log odds of a whole district move between periods."""
DISTRICT_SIDES = 1_500, 5_000
LASTING = 0.8
"""How much of the differences in log odds between parcels holds in the next period."""


class Effects(NamedTuple):
    """The additive models of all starting classes."""

    intercepts: np.ndarray  # [m, k]; minus infinity where m cannot become k.
    tables: np.ndarray  # [m, feature, bin, k]

    def log_odds(self, classes: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """[cell, k], against staying."""
        log_odds = self.intercepts.take(classes, 0)
        add_effects(self.tables, classes, bins, log_odds)
        return log_odds


class CellFeatures(NamedTuple):
    """The start's map under some conditions. Rows of cells that cannot change are 0."""

    bins: np.ndarray  # [cell, feature]
    correction: np.ndarray  # [cell, k]: what the classifiers add to the additive log odds.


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

    @cached_property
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

    def tilt_by_size(self, cells: np.ndarray, run: int) -> np.ndarray | float:
        """A run's shift of the log odds towards large parcels or small ones; 0 on a grid.

        A few large parcels can decide a period's hectares, and no past period tells whether they
        will. Without this doubt, every run would meet a high demand with the same small lots.
        """
        evidence = self.features.evidence
        if not evidence.space.has_form:
            return 0.0
        sizes = evidence.space.uncut()[0].areas[evidence.parents(cells)] / evidence.typical_area
        draw = np.random.default_rng([self.seed, run // 2, 2]).standard_normal()
        return ((-1) ** run * DOUBT_OF_SIZE * draw * np.log(sizes)).astype(np.float32)

    def tilt_by_place(self, cells: np.ndarray, run: int) -> np.ndarray:
        """A run's shift of the log odds in each part of the map.

        A sewer or a builder can make one district boom, and no feature tells which.
        """
        rings, rng = self.features.rings, np.random.default_rng([self.seed, run // 2, 3])
        by_block = np.zeros(len(rings.places), np.float32)
        for side in DISTRICT_SIDES:
            row, column = (rings.places * (rings.side / side) + rng.random(2)).astype(np.int32).T
            by_block += rng.standard_normal((row[-1] + 1, column.max() + 1), np.float32)[
                row, column
            ]
        by_block *= (-1) ** run * DOUBT_OF_PLACE / len(DISTRICT_SIDES) ** 0.5
        return by_block[rings.block[cells]]

    def measure(self, conditions: Conditions) -> CellFeatures:
        features, evidence, cells = self.features, self.features.evidence, self.cells
        start, is_fitted = evidence.start, conditions is evidence.conditions
        own = features.as_fitted if is_fitted else features.own(conditions)
        bins = np.zeros((len(start), self.best.tables.shape[1]), np.uint8)
        correction = np.zeros((len(start), evidence.scheme.size), np.float32)
        if not len(cells):
            return CellFeatures(bins, correction)
        far, block = features.far(start, cells)

        def fill(chunk: slice) -> None:
            some = cells[chunk]
            near, static = features.near(start, some, start[some]), (v[some] for _, v in own)
            found = self.fit.binning.of_columns([*near, *far[:, block[chunk]], *static])
            bins[some] = np.hstack([found, self.history.bins(some)]) if self.history else found
            correction[some] = self.correction(start[some], found)

        map_chunks(fill, len(cells), 5 * CHUNK)
        return CellFeatures(bins, correction)

    def correction(self, classes: np.ndarray, bins: np.ndarray) -> np.ndarray:
        """[cell, k]: what the classifiers add to the additive log odds."""
        correction = np.zeros((len(bins), len(self.fit.usual_odds)), np.float32)
        for transition in self.fit.transitions:
            rows = np.flatnonzero(np.isin(classes, transition.sources))
            learnt = bins[rows, : len(self.fit.binning.edges)]
            correction[rows[:, None], transition.targets] = transition.correction(learnt)
        return correction


@kernel
def chances(log_odds: np.ndarray, periods: float) -> np.ndarray:
    """[cell, k]: the chance of becoming k within so many training periods, at a constant hazard.

    >>> chances(np.log([[0.5, 0.5]]), 2).round(3).tolist()
    [[0.375, 0.375]]
    """
    found = np.zeros_like(log_odds)
    for i in range(len(found)):
        total = 1e-30
        for k in range(found.shape[1]):
            if log_odds[i, k] > -np.inf:
                found[i, k] = math.exp(min(log_odds[i, k], np.float32(MOST_LOG_ODDS)))
                total += found[i, k]
        if total < TINY:  # The start of the series, which spares two slow functions.
            factor = periods * (1 - (periods + 1) * total / 2)
        else:
            factor = -math.expm1(-periods * math.log1p(total)) / total
        for k in range(found.shape[1]):
            found[i, k] *= factor
    return found


@dataclass(frozen=True)
class Scores:
    """The engine's scores."""

    odds: Odds
    measured: CellFeatures
    first_year: int
    years: int
    """The length of the training period."""
    steps_per_year: int
    follow: float
    is_uncertain: bool
    has_demand: bool
    """Without one, the doubts about sizes and places would also raise the amount of change."""

    @property
    def step(self) -> float:
        """Its length in training periods."""
        return 1 / (self.years * self.steps_per_year)

    def weight_of_present(self, elapsed: int) -> float:
        """How much the surroundings count as they now are, against those at the start.

        The fit already allows for what neighbours do within one training period, so in that time
        only the part `follow` of their change counts. Later change counts in full.
        """
        if not (elapsed and self.follow):
            return 0.0
        return 1 - (1 - self.follow) * min(1, self.years / elapsed)

    def at_start(self, cells: np.ndarray) -> np.ndarray:
        """[cell, k], by the best fit and without chance."""
        classes = self.odds.features.evidence.start[cells]
        log_odds = self.odds.best.log_odds(classes, self.measured.bins[cells])
        log_odds += self.measured.correction[cells]
        return _with_staying(chances(log_odds, self.step), classes)

    def rescorer(self, cells: np.ndarray, run: int) -> Rescore:
        return RunScores(self, cells, run)


class RunScores:
    """Scores one run's cells: all at first, and then those whose surroundings change."""

    def __init__(self, scores: Scores, cells: np.ndarray, run: int) -> None:
        odds, self.of, self.cells = scores.odds, scores, cells
        self.effects = odds.effects(run) if scores.is_uncertain else odds.best
        has_doubt = scores.is_uncertain and scores.has_demand
        self.tilt = None
        if has_doubt and len(cells):
            self.tilt = odds.tilt_by_place(cells, run) + odds.tilt_by_size(cells, run)
        self.slope = LASTING if odds.features.has_form else 1
        self.start = odds.features.evidence.start
        self.watch = ChangeWatch(self.start, odds.features.seen_by, cells)
        self.weight: float | None = None
        self.is_touched = np.zeros(len(cells), bool)
        self.since_start = np.zeros((len(cells), len(odds.fit.usual_odds)), np.float32)
        """What the change of their surroundings would add to their log odds in full."""

    def __call__(self, year: int, land_use: np.ndarray, scores: np.ndarray) -> np.ndarray | slice:
        rows, weight = (
            self.watch.rows_affected(land_use),
            self.of.weight_of_present(year - self.of.first_year),
        )
        if self.of.follow and len(rows):
            self.is_touched[rows] = True
            map_chunks(lambda part: self._measure(rows[part], land_use), len(rows), CHUNK)
        before, self.weight = self.weight, weight
        if before is None:
            map_chunks(lambda part: self._score(part, land_use, scores), len(self.cells), CHUNK)
            return slice(None)
        if weight != before:
            rows = np.flatnonzero(self.is_touched)
        map_chunks(lambda part: self._score(rows[part], land_use, scores), len(rows), CHUNK)
        return rows

    def _measure(self, rows: np.ndarray, land_use: np.ndarray) -> None:
        odds, cells = self.of.odds, self.cells[rows]
        now, found = land_use[cells], np.zeros((len(rows), self.since_start.shape[1]), np.float32)
        near = odds.fit.binning.of_numbers(odds.features.near(land_use, cells, now))
        add_differences(self.effects.tables, now, near, self.of.measured.bins.take(cells, 0), found)
        self.since_start[rows] = found

    def _score(self, rows: np.ndarray | slice, land_use: np.ndarray, scores: np.ndarray) -> None:
        cells, measured = self.cells[rows], self.of.measured
        now = land_use.take(cells)
        log_odds = self.effects.log_odds(now, measured.bins.take(cells, 0))
        correction = measured.correction.take(cells, 0)
        correction[now != self.start.take(cells)] = 0  # It was learnt for the class at the start.
        log_odds += correction
        if self.weight:
            log_odds += self.weight * self.since_start[rows]
        if self.tilt is not None:
            log_odds *= self.slope
            log_odds += self.tilt[rows, None]
        scores[rows] = _with_staying(chances(log_odds, self.of.step), now)


@kernel
def _with_staying(chance: np.ndarray, classes: np.ndarray) -> np.ndarray:
    for i in range(len(chance)):
        left = 1.0
        for k in range(chance.shape[1]):
            left -= chance[i, k]
        chance[i, classes[i]] = max(left, 0.0)
    return chance
