"""A scikit-learn classifier, fitted once without each fold. The copies then vote together."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from parcelca.errors import InputError
from parcelca.models.learned.examples import FOLDS, Examples

_TURN = threading.RLock()


@contextmanager
def _alone_and_silent() -> Iterator[None]:
    """scikit-learn swaps the warning filters, which all threads share, so calls take turns."""
    with _TURN, warnings.catch_warnings(action="ignore"):
        yield


def forest(cells: int) -> Any:
    """Extremely randomised trees: fewer where each has many `cells` to score."""
    from sklearn.ensemble import ExtraTreesClassifier

    trees = int(np.clip(5_000_000 // cells, 6, 40))
    return ExtraTreesClassifier(trees, min_samples_leaf=12, max_features=0.5)


@dataclass(frozen=True)
class Committee:
    members: list[Any]
    outcomes: int

    @classmethod
    def fit(
        cls, classifier: Any, matrix: np.ndarray, examples: Examples, seed: int
    ) -> tuple["Committee", np.ndarray]:
        """Also returns each example's probabilities from the copy that did not see it.

        They are NaN in a fold without which there was only one outcome to learn.
        """
        outcome, outcomes = examples.outcome, len(examples.sampled)
        folds = [f for f in range(FOLDS) if len(np.unique(outcome[examples.fold != f])) > 1]

        held_out = np.full((len(matrix), outcomes), np.nan)

        def member(fold: int) -> Any:
            seen = examples.fold != fold
            state = int(np.random.SeedSequence([seed, fold]).generate_state(1)[0])
            fitted = _fitted(classifier, matrix[seen], outcome[seen], examples.weights[seen], state)
            held_out[~seen] = cls([fitted], outcomes).probabilities(matrix[~seen])
            return fitted

        try:
            with _alone_and_silent():
                members = [member(fold) for fold in folds]
        except (ValueError, TypeError) as error:
            name = type(classifier).__name__
            raise InputError(f"the learner {name} could not be fitted: {error}") from None
        return cls(members, outcomes), held_out

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """[cell, outcome]"""
        total = np.zeros((len(matrix), self.outcomes))
        with _alone_and_silent():
            for member in self.members if len(matrix) else ():
                total[:, member.classes_] += np.nan_to_num(member.predict_proba(matrix))
        return total / len(self.members)


def _fitted(
    classifier: Any, matrix: np.ndarray, outcome: np.ndarray, weights: np.ndarray, state: int
) -> Any:
    from sklearn.base import clone
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.utils.validation import has_fit_parameter

    copy = clone(classifier)
    unseeded = (k for k, v in copy.get_params().items() if k.endswith("random_state") and v is None)
    copy.set_params(**dict.fromkeys(unseeded, state))
    weighted = {"sample_weight": weights} if has_fit_parameter(copy, "sample_weight") else {}
    if not hasattr(copy, "predict_proba"):
        copy = CalibratedClassifierCV(copy, cv=2)
    return copy.fit(matrix, outcome, **weighted)
