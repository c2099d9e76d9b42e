"""The engine's scores: each cell's chance of each change in one step."""

from dataclasses import dataclass

import numpy as np

from parcelca.engine.chance import run_key
from parcelca.engine.inputs import Rescore
from parcelca.models.learned.bins import add_differences
from parcelca.models.learned.lottery import divide_by_waits
from parcelca.models.learned.odds import CHUNK, Effects, Odds, Survey, chances
from parcelca.runtime.threads import map_chunks

LOTTERY_STREAM = 2**32
"""Beyond the number of any run, so that the lots share no key with one."""


@dataclass(frozen=True)
class Scores:
    odds: Odds
    survey: Survey
    years: int
    """The length of the training period."""
    steps_per_year: int
    follow: float
    is_uncertain: bool
    is_lottery: bool
    """Whether the scores are the priorities of a weighted draw."""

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
        log_odds = self.odds.best.log_odds(classes, self.survey.bins[cells])
        return _with_staying(chances(log_odds + self.survey.correction[cells], self.step), classes)

    def rescorer(self, cells: np.ndarray, run: int) -> Rescore:
        """What scores `cells` before each period of a run."""
        odds, evidence = self.odds, self.odds.features.evidence
        effects = odds.effects(run) if self.is_uncertain else odds.best
        began: list[int] = []

        def rescore(year: int, land_use: np.ndarray, scores: np.ndarray) -> None:
            began[:] = began or [year]
            weight = self.weight_of_present(year - evidence.years[0])
            key = run_key(evidence.seed, LOTTERY_STREAM + began[0] - evidence.years[0])

            def fill(chunk: slice) -> None:
                log_odds = self._log_odds(effects, cells[chunk], land_use, weight)
                chance = chances(log_odds, self.step)
                if self.is_lottery:
                    # Hazards add up over the years, and are held against the same waits.
                    divide_by_waits(key, run, cells[chunk], chance)
                    scores[chunk] = chance + scores[chunk] if year > began[0] else chance
                else:
                    scores[chunk] = _with_staying(chance, land_use[cells[chunk]])

            if len(cells):
                map_chunks(fill, len(cells), CHUNK)

        return rescore

    def _log_odds(
        self, effects: Effects, cells: np.ndarray, land_use: np.ndarray, weight: float
    ) -> np.ndarray:
        features, now, bins = self.odds.features, land_use[cells], self.survey.bins[cells]
        log_odds = effects.log_odds(now, bins)
        is_unchanged = now == features.evidence.start[cells]
        log_odds += self.survey.correction[cells] * is_unchanged[:, None]
        if weight:
            near = self.odds.binning.of_numbers(features.near(land_use, cells, now))
            add_differences(effects.tables, now, near, bins, np.float32(weight), log_odds)
        return log_odds


def _with_staying(chance: np.ndarray, classes: np.ndarray) -> np.ndarray:
    chance[np.arange(len(chance)), classes] = (1 - chance.sum(axis=1)).clip(0)
    return chance
