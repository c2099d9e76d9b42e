"""The engine's scores: each cell's chance of each change in one step."""

from dataclasses import dataclass

import numpy as np

from parcelca.engine.inputs import Rescore
from parcelca.models.learned.bins import add_differences
from parcelca.models.learned.odds import CHUNK, CellFeatures, Effects, Odds, chances
from parcelca.runtime.threads import map_chunks


@dataclass(frozen=True)
class Scores:
    odds: Odds
    measured: CellFeatures
    first_year: int
    years: int
    """The length of the training period."""
    steps_per_year: int
    follow: float
    is_uncertain: bool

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
        return _with_staying(
            chances(log_odds + self.measured.correction[cells], self.step), classes
        )

    def rescorer(self, cells: np.ndarray, run: int) -> Rescore:
        """What scores `cells` before each period of a run."""
        effects = self.odds.effects(run) if self.is_uncertain else self.odds.best

        def rescore(year: int, land_use: np.ndarray, scores: np.ndarray) -> None:
            weight = self.weight_of_present(year - self.first_year)

            def fill(chunk: slice) -> None:
                log_odds = self._log_odds(effects, cells[chunk], land_use, weight)
                scores[chunk] = _with_staying(chances(log_odds, self.step), land_use[cells[chunk]])

            if len(cells):
                map_chunks(fill, len(cells), CHUNK)

        return rescore

    def _log_odds(
        self, effects: Effects, cells: np.ndarray, land_use: np.ndarray, weight: float
    ) -> np.ndarray:
        features, now, bins = self.odds.features, land_use[cells], self.measured.bins[cells]
        log_odds = effects.log_odds(now, bins)
        is_unchanged = now == features.evidence.start[cells]
        log_odds += self.measured.correction[cells] * is_unchanged[:, None]
        if weight:
            near = self.odds.fit.binning.of_numbers(features.near(land_use, cells, now))
            add_differences(effects.tables, now, near, bins, np.float32(weight), log_odds)
        return log_odds


def _with_staying(chance: np.ndarray, classes: np.ndarray) -> np.ndarray:
    chance[np.arange(len(chance)), classes] = (1 - np.einsum("ik->i", chance)).clip(0)
    return chance
