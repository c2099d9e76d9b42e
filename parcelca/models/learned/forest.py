"""The second learner: a classifier, fitted once without each fold. The copies vote together.

Trees are kept as arrays, which can be saved, and which need no turns at scikit-learn.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from parcelca.errors import InputError
from parcelca.models.learned.training import FOLDS, TrainingSet
from parcelca.models.model import require
from parcelca.runtime.compiled import kernel

CELLS_PER_BLOCK = 2_048
"""Their features stay in the cache while each tree is walked."""

_TURN = threading.RLock()


@contextmanager
def _alone_and_silent() -> Iterator[None]:
    """scikit-learn swaps the warning filters, which all threads share, so calls take turns."""
    with _TURN, warnings.catch_warnings(action="ignore"):
        yield


def default_forest(cells: int) -> Any:
    """Extremely randomised trees: fewer where each has many `cells` to score."""
    from sklearn.ensemble import ExtraTreesClassifier

    trees = int(np.clip(5_000_000 // cells, 6, 40))
    return ExtraTreesClassifier(trees, min_samples_leaf=12, max_features=0.5)


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of many trees. A node's left child follows it."""

    roots: np.ndarray
    feature: np.ndarray
    """For each node; negative at a leaf."""
    threshold: np.ndarray
    right: np.ndarray
    """The child for values above the threshold. At a leaf, its row in `votes`."""
    votes: np.ndarray
    """[leaf, outcome]"""

    def __post_init__(self) -> None:
        nodes, is_leaf = np.arange(len(self.right)), self.feature < 0
        require(self.feature.shape == self.threshold.shape == self.right.shape == nodes.shape)
        require(all(a.dtype == np.int32 for a in (self.roots, self.feature, self.right)))
        require(self.roots.ndim == 1 and self.votes.ndim == 2 and np.isin(self.roots, nodes).all())
        least, most = (
            np.where(is_leaf, 0, nodes + 1),
            np.where(is_leaf, len(self.votes), len(nodes)),
        )
        require(((least <= self.right) & (self.right < most)).all())

    @classmethod
    def of(cls, members: list[Any], outcomes: int) -> "Forest":
        """From fitted trees or forests of scikit-learn, which builds them depth first."""
        trees = [(e.tree_, m.classes_) for m in members for e in getattr(m, "estimators_", [m])]
        starts = np.cumsum([0, *(tree.node_count for tree, _ in trees)])
        feature = np.concatenate([tree.feature for tree, _ in trees])
        threshold = np.concatenate([tree.threshold for tree, _ in trees])
        right = np.concatenate(
            [t.children_right + s for (t, _), s in zip(trees, starts, strict=False)]
        )
        right[feature < 0] = np.arange(np.count_nonzero(feature < 0))
        votes = np.vstack(
            [t.value[t.feature < 0, 0] @ np.eye(outcomes)[known] for t, known in trees]
        )
        # Features have single precision, so a threshold rounded down splits them as before.
        single = threshold.astype(np.float32)
        single = np.where(single > threshold, np.nextafter(single, np.float32(-np.inf)), single)
        roots, feature, right = (a.astype(np.int32) for a in (starts[:-1], feature, right))
        return cls(roots, feature, single, right, votes.astype(np.float32))

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        """[cell, outcome]"""
        require(self.feature.max() < matrix.shape[1])
        nodes = self.roots, self.feature, self.threshold, self.right, self.votes
        return _vote(*nodes, np.ascontiguousarray(matrix, np.float32)) / len(self.roots)


@kernel
def _vote(
    roots: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    right: np.ndarray,
    votes: np.ndarray,
    matrix: np.ndarray,
) -> np.ndarray:
    total = np.zeros((len(matrix), votes.shape[1]))
    for first in range(0, len(matrix), CELLS_PER_BLOCK):
        for root in roots:
            for cell in range(first, min(first + CELLS_PER_BLOCK, len(matrix))):
                node = root
                while feature[node] >= 0:
                    goes_right = matrix[cell, feature[node]] > threshold[node]
                    node = right[node] if goes_right else node + 1
                for outcome in range(votes.shape[1]):
                    total[cell, outcome] += votes[right[node], outcome]
    return total


class Committee:
    """Fitted copies of any other classifier. They work like a `Forest`, but cannot be saved."""

    def __init__(self, members: list[Any], outcomes: int) -> None:
        self._members, self._outcomes = members, outcomes

    def probabilities(self, matrix: np.ndarray) -> np.ndarray:
        total = np.zeros((len(matrix), self._outcomes))
        with _alone_and_silent():
            for member in self._members if len(matrix) else ():
                total[:, member.classes_] += np.nan_to_num(member.predict_proba(matrix))
        return total / len(self._members)


def fit_voters(
    classifier: Any, matrix: np.ndarray, examples: TrainingSet, seed: int
) -> tuple[Forest | Committee, np.ndarray]:
    """The copies together, and each example's probabilities from the copy that did not see it.

    These are NaN in a fold without which there was only one outcome to learn.
    """
    outcome, outcomes, members = examples.outcome, len(examples.targets) + 1, []
    together = Forest.of if _is_plain_forest(classifier) else Committee
    held_out = np.full((len(matrix), outcomes), np.nan)
    for fold in range(FOLDS):
        seen = examples.fold != fold
        if len(np.unique(outcome[seen])) < 2:
            continue
        state = int(np.random.SeedSequence([seed, fold]).generate_state(1)[0])
        try:
            with _alone_and_silent():
                fitted = _fitted(
                    classifier, matrix[seen], outcome[seen], examples.weights[seen], state
                )
        except (ValueError, TypeError) as error:
            name = type(classifier).__name__
            raise InputError(f"the learner {name} could not be fitted: {error}") from None
        members.append(fitted)
        held_out[~seen] = together([fitted], outcomes).probabilities(matrix[~seen])
    return together(members, outcomes), held_out


def _is_plain_forest(classifier: Any) -> bool:
    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.tree import DecisionTreeClassifier

    kinds = ExtraTreesClassifier, RandomForestClassifier, DecisionTreeClassifier
    return type(classifier) in kinds and classifier.max_leaf_nodes is None  # Else best first.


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
