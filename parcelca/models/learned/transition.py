"""The odds of going from one class to some others, by a regression and trees together."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import log_softmax, softmax

from parcelca.models.learned.additive import Regression, Terms, best_regression
from parcelca.models.learned.bins import add_effects
from parcelca.models.learned.boosting import BoostedTrees
from parcelca.models.learned.forest import Forest
from parcelca.models.learned.training import LEAST_EVENTS, TrainingSet
from parcelca.models.learned.voters import ALONE, Committee, Learner
from parcelca.models.model import require

STANDING_SLOPE = 0.5
"""Where classes stand tells them apart far more sharply than anything foretells change."""
BOOSTED_SHARE = 0.7
"""Of the log odds. Folds cannot choose it, since they share the quirks of their maps."""
FEWEST_FOR_BOOSTING = 100
"""Of the examples of a change, and of those of staying."""


class Trial(NamedTuple):
    """A row of the cross-validation."""

    target: int | None  # None for all of them.
    learner: str
    penalty: float
    log_loss: float
    chosen: bool


@dataclass(frozen=True, eq=False)
class Transition:
    """log odds(k against staying) = slope * (as learnt on the examples) + shift(k)"""

    sources: list[int]
    targets: np.ndarray
    terms: Terms
    coefficients: np.ndarray
    """[term, target]"""
    roots: np.ndarray
    """[target, term, term]: square roots of the coefficients' covariances."""
    forest: Forest | Committee | None
    share: float
    """The forest's part in the probabilities."""
    slope: float
    shift: np.ndarray
    """[source, target]"""
    boosted: dict[int, BoostedTrees] = field(default_factory=dict)
    """By place in `targets`. They stand in for the forest."""

    def effects(self, noise: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The additive intercepts and tables. `noise` is standard normal, [target, term]."""
        coefficients = self.coefficients
        if noise is not None:
            coefficients = coefficients + np.einsum("kij,kj->ik", self.roots, noise)
        coefficients = self.slope * coefficients
        return coefficients[0] + self.shift, self.terms.tables(coefficients)

    def correction(self, bins: np.ndarray) -> np.ndarray:
        """[cell, target]: what the trees add to the additive model's log odds."""
        if self.forest is None and not self.boosted:
            return np.zeros((len(bins), len(self.targets)))
        log_odds = np.tile(self.coefficients[0].astype(np.float32), (len(bins), 1))
        tables = self.terms.tables(self.coefficients).astype(np.float32)[None]
        require(tables.shape[1] == bins.shape[1])
        add_effects(tables, np.zeros(len(bins), np.uint8), np.ascontiguousarray(bins), log_odds)
        if self.forest is None:
            found, columns = np.zeros_like(log_odds), np.ascontiguousarray(bins.T)
            for nth, trees in self.boosted.items():
                found[:, nth] = trees.log_odds(columns) - log_odds[:, nth]
            return self.slope * BOOSTED_SHARE * found
        voted = self.forest.probabilities(self.terms.plain(bins))
        mixed = _log_mixture(log_odds, voted, self.share)
        return self.slope * (mixed[:, 1:] - mixed[:, :1] - log_odds)


def fit_transition(
    examples: TrainingSet,
    bins: np.ndarray,
    terms: Terms,
    learner: Learner | None,
    usual_odds: np.ndarray,
    seed: int,
) -> tuple[Transition, list[Trial], np.ndarray]:
    """`usual_odds[m, k]` set the level where the examples do not show it.

    Also returns the regression's log odds [example, target], each as fitted without its fold.
    """
    design = terms.design(bins)
    regressions, trials = _regressions(design, examples)
    coefficients = np.column_stack([r.coefficients for r in regressions])
    held_out = np.column_stack(
        [(design * r.by_fold[examples.fold]).sum(axis=1) for r in regressions]
    )
    forest = None
    if learner is not None:
        forest, voted = learner.fit_by_fold(terms.plain(bins), examples, seed)
        trials.append(_trial_with(learner, held_out, voted, examples))
    transition = Transition(
        sources=examples.sources,
        targets=examples.targets,
        terms=terms,
        coefficients=coefficients,
        roots=np.array([linalg.inv(linalg.cholesky(r.precision)) for r in regressions]),
        forest=forest,
        share=learner.share if learner else 0.0,
        slope=1.0,
        shift=examples.shift[None],
    )
    if examples.is_own:
        return transition, trials, held_out
    slope, stayed = 1.0 if examples.from_change else STANDING_SLOPE, examples.outcome == 0
    odds, shift = np.exp(slope * design @ coefficients), []
    for m in examples.sources:
        own = stayed & (examples.classes == m)
        rows = own if own.sum() >= LEAST_EVENTS else stayed
        mean_odds = np.average(odds[rows], axis=0, weights=examples.weights[rows])
        shift.append(np.log(usual_odds[m, examples.targets] / mean_odds))
    return replace(transition, slope=slope, shift=np.array(shift)), trials, held_out


def boost(
    examples: TrainingSet, bins: np.ndarray, share_of: np.ndarray, seed: int
) -> dict[int, BoostedTrees]:
    """Trees for each target with enough examples. `share_of` is each feature's class, or -1.

    The odds may only rise with the target's share, and only fall with that of a starting class.
    """
    found, stayed = {}, examples.outcome == 0
    for nth, k in enumerate(examples.targets):
        changed = examples.outcome == nth + 1
        if min(changed.sum(), stayed.sum()) >= FEWEST_FOR_BOOSTING:
            directions = np.where(share_of == k, 1, -1 * np.isin(share_of, examples.sources))
            rows = stayed | changed
            cases = bins[rows].T.copy(), changed[rows], examples.weights[rows]
            found[nth] = BoostedTrees.fit(*cases, directions, seed)
    return found


def _regressions(design: np.ndarray, examples: TrainingSet) -> tuple[list[Regression], list[Trial]]:
    """Any change against staying; then each target, leaning on that as far as it has to."""
    outcome = examples.outcome
    trials: list[Trial] = []

    def fit(target: int | None, rows: np.ndarray, prior: Regression | None) -> Regression:
        cases = design[rows], outcome[rows] > 0, examples.weights[rows], examples.fold[rows]
        best, tried = best_regression(*cases, prior)
        trials.extend(Trial(target, "additive", r.penalty, r.loss, r is best) for r in tried)
        return best

    if len(examples.targets) == 1:
        return [fit(int(examples.targets[0]), outcome >= 0, None)], trials
    pooled = fit(None, outcome >= 0, None)
    each = enumerate(examples.targets.tolist(), start=1)
    return [fit(k, (outcome == 0) | (outcome == n), pooled) for n, k in each], trials


def _trial_with(
    learner: Learner, log_odds: np.ndarray, voted: np.ndarray, examples: TrainingSet
) -> Trial:
    voted = np.where(np.isnan(voted), softmax(_with_staying(log_odds), axis=1), voted)
    actual = _log_mixture(log_odds, voted, learner.share)[np.arange(len(voted)), examples.outcome]
    name = learner.name if learner.share == ALONE else f"additive and {learner.name}"
    return Trial(None, name, np.nan, -float(np.average(actual, weights=examples.weights)), True)


def _log_mixture(log_odds: np.ndarray, voted: np.ndarray, share: float) -> np.ndarray:
    """[cell, outcome]: the log of a weighted mean of the two learners' probabilities."""
    additive = np.exp(log_softmax(_with_staying(log_odds), axis=1))
    return np.log((1 - share) * additive + share * voted + 1e-30)


def _with_staying(log_odds: np.ndarray) -> np.ndarray:
    return np.column_stack([np.zeros(len(log_odds)), log_odds])
