"""The engine's scores: each cell's chance of each change in one step."""

from dataclasses import dataclass

import numpy as np

from parcelca.engine.chance import run_key
from parcelca.engine.inputs import Rescore
from parcelca.models.learned.bins import add_effects
from parcelca.models.learned.lottery import divide_by_waits
from parcelca.models.learned.odds import CHUNK, Odds, Survey, chances
from parcelca.threads import in_chunks


@dataclass(frozen=True)
class Scores:
    odds: Odds
    survey: Survey
    step: float
    """Its length in training periods."""
    follow: float
    """The weight of the surroundings as they now are, against those at the start."""
    is_uncertain: bool
    is_lottery: bool
    """Whether the scores are the priorities of a weighted draw."""

    def at_start(self, cells: np.ndarray) -> np.ndarray:
        """[cell, k], by the best fit and without chance."""
        classes = self.odds.features.evidence.start[cells]
        log_odds = self.odds.best.log_odds(classes, self.survey.bins[cells])
        return _with_staying(chances(log_odds + self.survey.correction[cells], self.step), classes)

    def rescorer(self, cells: np.ndarray, run: int) -> Rescore:
        """What scores `cells` before each period of a run."""
        odds, features, evidence = self.odds, self.odds.features, self.odds.features.evidence
        effects = odds.effects(run) if self.is_uncertain else odds.best
        followed = self.follow * effects.tables[:, : len(features.describe_near())]
        unfollowed, key = -followed, run_key(evidence.seed, 2**32)

        def rescore(year: int, land_use: np.ndarray, scores: np.ndarray) -> None:
            def fill(chunk: slice) -> None:
                some = cells[chunk]
                now, bins = land_use[some], self.survey.bins[some]
                log_odds = effects.log_odds(now, bins)
                log_odds += self.survey.correction[some] * (now == evidence.start[some])[:, None]
                if self.follow and year > evidence.years[0]:
                    near = odds.binning.of_numbers(features.near(land_use, some, now))
                    add_effects(followed, now, near, log_odds)
                    add_effects(unfollowed, now, bins[:, : near.shape[1]].copy(), log_odds)
                scores[chunk] = chances(log_odds, self.step)
                if self.is_lottery:
                    divide_by_waits(key, run, some, scores[chunk])
                else:
                    _with_staying(scores[chunk], now)

            if len(cells):
                in_chunks(fill, len(cells), CHUNK)

        return rescore


def _with_staying(chance: np.ndarray, classes: np.ndarray) -> np.ndarray:
    chance[np.arange(len(chance)), classes] = (1 - chance.sum(axis=1)).clip(0)
    return chance
