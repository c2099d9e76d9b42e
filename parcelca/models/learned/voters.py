"""The second learner, fitted once without each fold. The copies vote together.

It is the default forest, or a user's classifier from scikit-learn.
"""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np
lazy from sklearn.base import clone
lazy from sklearn.calibration import CalibratedClassifierCV
lazy from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
lazy from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier
lazy from sklearn.utils.validation import has_fit_parameter

from parcelca.errors import InputError
from parcelca.models.learned.forest import Forest, grow_trees
from parcelca.models.learned.training import FOLDS, TrainingSet
from parcelca.runtime.threads import map_threads

ALONE = 0.98
"""A classifier's share when it is the learner. The rest settles its ties and zeros."""

_TURN = threading.RLock()


@contextmanager
def _calling(classifier: Any, verb: str) -> Iterator[None]:
    """scikit-learn swaps the warning filters, which all threads share, so calls take turns."""
    try:
        with _TURN, warnings.catch_warnings(action="ignore"):
            yield
    except (ValueError, TypeError) as error:
        name = type(classifier).__name__
        raise InputError(f"the learner {name} could not be {verb}: {error}") from None


class Committee:
    """Fitted classifiers that make no `Forest`. They work like one, but cannot be saved."""

    def __init__(self, members: Sequence[tuple[Any, int]]) -> None:
        """Each comes with the number of outcomes, of which it may know only some."""
        self._members = members

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        total = np.zeros((len(matrix), self._members[0][1]))
        with _calling(self._members[0][0], "applied"):
            for member, _ in self._members if len(matrix) else ():
                total[:, member.classes_] += np.nan_to_num(member.predict_proba(matrix))
        return total / len(self._members)


class Learner(NamedTuple):
    """How to fit voters and join them, and their share beside the additive model."""

    name: str
    fit: Callable[[np.ndarray, np.ndarray, np.ndarray, int, int], list[Any]]  # As `grow_trees`.
    join: Callable[[list[Any]], Forest | Committee]
    share: float

    @classmethod
    def forest(cls, cells: int, share: float) -> Learner:
        """Fewer trees where each has many `cells` to score."""
        trees = int(np.clip(5_000_000 // cells, 6, 40))
        return cls("forest", partial(grow_trees, trees), Forest.of_trees, share)

    @classmethod
    def of(cls, classifier: Any) -> Learner:
        name, forests = type(classifier).__name__, (ExtraTreesClassifier, RandomForestClassifier)
        trees = DecisionTreeClassifier, ExtraTreeClassifier
        # With a limit on leaves, trees grow best first, and a left child may stand anywhere.
        if type(classifier) in (*forests, *trees) and not classifier.max_leaf_nodes:
            return cls(name, partial(_fit_trees, classifier), Forest.of_trees, ALONE)
        return cls(name, partial(_fit_copy, classifier), Committee, ALONE)

    def fit_by_fold(
        self, matrix: np.ndarray, examples: TrainingSet, seed: int
    ) -> tuple[Forest | Committee, np.ndarray]:
        """All voters, and each example's probabilities from those that did not see it.

        These are NaN in a fold without which there was only one outcome to learn.
        """
        outcome, outcomes = examples.outcome, len(examples.targets) + 1
        held_out = np.full((len(matrix), outcomes), np.nan)

        def fit_without(fold: int) -> list[Any]:
            seen = examples.fold != fold
            if len(np.unique(outcome[seen])) < 2:
                return []
            state = int(np.random.SeedSequence([seed, fold]).generate_state(1)[0])
            voters = self.fit(matrix[seen], outcome[seen], examples.weights[seen], outcomes, state)
            held_out[~seen] = self.join(voters).probabilities(matrix[~seen])
            return voters

        by_fold = map_threads(fit_without, range(FOLDS))
        return self.join([*voters for voters in by_fold]), held_out


def _fit_copy(
    classifier: Any,
    matrix: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    outcomes: int,
    seed: int,
) -> list[tuple[Any, int]]:
    with _calling(classifier, "fitted"):
        copy = clone(classifier)
        settings = copy.get_params()
        unseeded = (k for k, v in settings.items() if k.endswith("random_state") and v is None)
        copy.set_params(**dict.fromkeys(unseeded, seed))
        weighted = {"sample_weight": weights} if has_fit_parameter(copy, "sample_weight") else {}
        if not hasattr(copy, "predict_proba"):
            copy = CalibratedClassifierCV(copy, cv=2)
        return [(copy.fit(matrix, outcome, **weighted), outcomes)]


def _fit_trees(classifier: Any, *cases: Any) -> list[Any]:
    [(fitted, outcomes)], found = _fit_copy(classifier, *cases), []
    for tree in (each.tree_ for each in getattr(fitted, "estimators_", [fitted])):
        # Features have single precision, so a threshold rounded down splits them as before.
        single = tree.threshold.astype(np.float32)
        single = np.where(single > tree.threshold, np.nextafter(single, -np.float32("inf")), single)
        votes = tree.value[:, 0] @ np.eye(outcomes)[fitted.classes_]
        found.append((tree.feature, single, tree.children_right, votes))
    return found
