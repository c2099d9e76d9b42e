"""The engine's scores: each cell's chances in one step, at the start and as a run goes on."""

from dataclasses import dataclass

import numpy as np

from parcelca.engine.inputs import Rescore
from parcelca.factors.composition import ChangeWatch
from parcelca.models.learned.bins import add_differences
from parcelca.models.learned.doubts import LASTING, tilt_by_place, tilt_by_size
from parcelca.models.learned.odds import CHUNK, CellFeatures, Odds, chances
from parcelca.runtime.compiled import kernel
from parcelca.runtime.threads import map_chunks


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
            self.tilt = tilt_by_place(
                odds.features.rings, cells, odds.fit.doubt_of_place, odds.seed, run
            )
            self.tilt += tilt_by_size(odds.features.evidence, cells, odds.seed, run)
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
        if self.of.changes_once:
            rows = self._unchanged(rows, land_use)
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

    def _unchanged(self, rows: np.ndarray, land_use: np.ndarray) -> np.ndarray:
        cells = self.cells.take(rows)
        is_unchanged = land_use.take(cells) == self.start.take(cells)
        self.is_touched[rows[~is_unchanged]] = False
        return rows[is_unchanged]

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
