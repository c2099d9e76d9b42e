"""The engine's scores: each cell's chances in one step, at the start and as a run goes on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parcelca.engine.inputs import Rescore
from parcelca.factors.composition import ChangeWatch
from parcelca.models.learned.bins import add_differences
from parcelca.models.learned.doubts import LASTING, tilt_by_place, tilt_by_size
from parcelca.models.learned.odds import CHUNK, CellFeatures, Odds, chances
from parcelca.runtime.compiled import kernel
from parcelca.runtime.threads import map_chunks

MOST_YEARS_UNSEEN = 5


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
    changes_once: bool
    """Whether a cell that has changed needs no more scores."""

    @property
    def step(self) -> float:
        """Its length in training periods."""
        return 1 / (self.years * self.steps_per_year)

    @property
    def years_per_rescore(self) -> int:
        """Twice in a training period is as good as every year: the fit knows no finer time."""
        return min(max(self.years // 2, 1), MOST_YEARS_UNSEEN) if self.changes_once else 1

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
        log_odds = self.odds.best.log_odds(classes, self.measured.bins(cells))
        log_odds += self.measured.correction(cells)
        return _filled_up_by_staying(chances(log_odds, self.step), classes)

    def rescorer(self, cells: np.ndarray, run: int) -> Rescore:
        return RunScores(self, cells, run)


class RunScores:
    """Scores one run's cells: all at first, and then those whose surroundings have changed."""

    def __init__(self, scores: Scores, cells: np.ndarray, run: int) -> None:
        odds, self.of, self.cells = scores.odds, scores, cells
        self.effects = odds.effects(run) if scores.is_uncertain else odds.best
        self.run, self.tilt = run, None
        if scores.is_uncertain and scores.has_demand:
            self.tilt = tilt_by_place(odds.features.rings, odds.fit.doubt_of_place, odds.seed, run)
        self.slope = LASTING if odds.features.has_form else 1
        self.start = odds.features.evidence.start
        self.weight: float | None = None
        self.is_touched = np.zeros(len(cells), bool)

    @cached_property
    def watch(self) -> ChangeWatch:
        return ChangeWatch(self.start, self.of.odds.features.seen_by, self.cells)

    def __call__(self, year: int, land_use: np.ndarray, scores: np.ndarray) -> np.ndarray | slice:
        elapsed, before = year - self.of.first_year, self.weight
        self.weight = weight = self.of.weight_of_present(elapsed)
        if before is None:
            map_chunks(lambda part: self._score(part, land_use, 0, scores), len(self.cells), CHUNK)
        if not elapsed:
            return slice(None)
        rows = self.watch.rows_affected(land_use)
        self.is_touched[rows] = True
        if weight != before:
            rows = np.flatnonzero(self.is_touched)
        if self.of.changes_once:
            cells = self.cells.take(rows)
            rows = rows[land_use.take(cells) == self.start.take(cells)]
        map_chunks(lambda part: self._score(rows[part], land_use, weight, scores), len(rows), CHUNK)
        return slice(None) if before is None else rows

    def _score(
        self, rows: np.ndarray | slice, land_use: np.ndarray, weight: float, scores: np.ndarray
    ) -> None:
        cells, odds, measured = self.cells[rows], self.of.odds, self.of.measured
        now, bins = land_use.take(cells), measured.bins(cells)
        log_odds, correction = self.effects.log_odds(now, bins), measured.correction(cells)
        correction[now != self.start.take(cells)] = 0  # It was learnt for the class at the start.
        log_odds += correction
        if weight and len(cells):
            near = odds.fit.binning.of_numbers(odds.features.near(land_use, cells, now))
            add_differences(self.effects.tables, now, near, bins, np.float32(weight), log_odds)
        tilt = None
        if self.tilt is not None:
            tilt = self.tilt.take(measured.block.take(cells))
            tilt += tilt_by_size(odds.features.evidence, cells, odds.seed, self.run)
            log_odds *= self.slope
        scores[rows] = _filled_up_by_staying(chances(log_odds, self.of.step, tilt), now)


@kernel
def _filled_up_by_staying(chance: np.ndarray, classes: np.ndarray) -> np.ndarray:
    for i in range(len(chance)):
        left = 1.0
        for k in range(chance.shape[1]):
            left -= chance[i, k]
        chance[i, classes[i]] = max(left, 0.0)
    return chance
