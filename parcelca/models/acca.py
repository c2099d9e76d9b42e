"""ANN-ACCA (Lei, Jin, Lee and Zhong 2024): a network's probabilities under delayed communication.

CP(i, k) = p(i, k) * Omega(i, k) * (Inertia(k) if k = m) * (1 - Cost(m, k))
Omega(i, k) = weight(k) * the share of i's buffers that hold k
"""

import warnings
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from parcelca.engine.inputs import Rule
from parcelca.factors.classes import ClassScheme
from parcelca.factors.drivers import Drivers, Encoding
from parcelca.models.evidence import Conditions, Evidence
from parcelca.models.model import MOST_CELLS_WITH_FACTORS, Fit, Model, ScheduleName, SelectionName

Sampling = Literal["uniform", "proportional"]


def sample_cells(
    land_use: np.ndarray, classes: np.ndarray, sampling: Sampling, most: int, seed: int
) -> np.ndarray:
    """Cells of the chosen classes: equally many of each class, or in proportion to its cells."""
    rng, chosen = np.random.default_rng(seed), np.flatnonzero(classes[land_use])
    size = min(most, len(chosen))
    if sampling == "proportional":
        return rng.choice(chosen, size, replace=False)
    groups = [g for k in np.flatnonzero(classes) if len(g := np.flatnonzero(land_use == k))]
    # A class with too few cells repeats them all, rather than leaving some out by chance.
    each = size // max(len(groups), 1)
    drawn = [np.resize(rng.choice(g, min(each, len(g)), replace=False), each) for g in groups]
    return np.concatenate([chosen[:0], *drawn])


def neural_network(hidden: tuple[int, ...], seed: int) -> Any:
    """Sigmoid hidden layers under a softmax, trained by Adam."""
    from sklearn.neural_network import MLPClassifier

    return MLPClassifier(
        hidden,
        activation="logistic",
        solver="adam",
        batch_size=512,
        learning_rate_init=0.03,
        tol=1e-3,
        max_iter=300,
        random_state=seed % 2**32,
    )


@dataclass(frozen=True)
class Occurrence:
    """A classifier from the drivers to the class."""

    scheme: ClassScheme
    encoding: Encoding
    classifier: Any

    @classmethod
    def fit(
        cls,
        classifier: Any,
        drivers: Drivers,
        cells: np.ndarray,
        land_use: np.ndarray,
        scheme: ClassScheme,
    ) -> "Occurrence | None":
        """Train a scikit-learn classifier on `cells`; None without two classes and a driver."""
        if len(np.unique(land_use[cells])) < 2:
            return None
        encoding = Encoding.fit(drivers, cells, ranked=True)
        if not encoding.terms:
            return None
        # scikit-learn warns of a batch larger than the sample, and at the limit of epochs.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            classifier.fit(encoding.matrix(drivers, cells), land_use[cells])
        return cls(scheme, encoding, classifier)

    def probability(self, drivers: Drivers, cells: np.ndarray) -> np.ndarray:
        """[cell, k]. A class that was not there to learn from is equally likely everywhere."""
        learnt = self.classifier.classes_
        probability = np.full((len(cells), self.scheme.size), 1 / len(learnt), np.float32)
        probability[:, learnt] = self.classifier.predict_proba(self.encoding.matrix(drivers, cells))
        return probability

    def table(self, drivers: Drivers, cells: np.ndarray, land_use: np.ndarray) -> pd.DataFrame:
        """How well each class is told from the rest on some cells."""
        probability, actual = self.probability(drivers, cells), land_use[cells]
        rows = [
            {
                "class": self.scheme.names[k],
                "cells_sampled": int((actual == k).sum()),
                "mean_p_on_its_cells": float(probability[actual == k, k].mean()),
                "mean_p_on_others": float(probability[actual != k, k].mean()),
            }
            for k in self.classifier.classes_
        ]
        return pd.DataFrame(rows)


class Acca(Model):
    """The settings of `acca`."""

    learns_from_change = False
    search_space: ClassVar[dict[str, list[Any]]] = {
        "radius": [0, 100, 250],
        "learner": ["network", "logistic"],
        "sampling": ["uniform", "proportional"],
        "alpha": [0.3, 0.7, 1.0],
    }

    name: str = "acca"
    alpha: float = Field(1.0, gt=0, le=1)
    learner: Literal["network", "logistic"] = "network"
    hidden: int = Field(12, ge=1, le=1_000)
    sampling: Sampling = "uniform"
    samples: int = Field(20_000, ge=100)
    schedule: ScheduleName = "acca"
    selection: SelectionName = "roulette"
    steps_per_year: int = Field(10, ge=1, le=10_000)

    def fit(self, evidence: Evidence) -> Fit:
        scheme, start, drivers = evidence.scheme, evidence.start, evidence.conditions.drivers
        dynamics = self._dynamics(scheme, self.alpha)
        neighbourhood = self._neighbourhood(evidence)
        key = self.learner, self.hidden, self.sampling, self.samples
        cells, occurrence = evidence.shared(
            ("occurrence", *key), lambda: self._occurrence(evidence)
        )

        def rule(conditions: Conditions) -> Rule:
            def score(cells: np.ndarray) -> np.ndarray:
                if occurrence is None:
                    return np.ones((len(cells), scheme.size))
                return occurrence.probability(conditions.drivers, cells)

            # A neighbour counts for its own class alone, at any distance.
            effect = np.eye(scheme.size)[None]
            return Rule(score, neighbourhood=neighbourhood, effect=effect, **dynamics)

        if occurrence is None:
            note = "No driver tells the classes apart, so the neighbours alone decide."
            return Fit(rule, notes=[note])
        columns = evidence.shared(
            ("occurrence by cell", *key), lambda: _occurrence_by_cell(occurrence, evidence)
        )
        return Fit(rule, {"occurrence": occurrence.table(drivers, cells, start)}, [], columns)

    def _occurrence(self, evidence: Evidence) -> tuple[np.ndarray, Occurrence | None]:
        """The sampled cells, and what was learnt from them."""
        scheme, start, drivers = evidence.scheme, evidence.start, evidence.conditions.drivers
        in_play = scheme.gives | scheme.takes
        cells = sample_cells(start, in_play, self.sampling, self.samples, evidence.seed)
        return cells, Occurrence.fit(self._learner(evidence.seed), drivers, cells, start, scheme)

    def _learner(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        if self.learner == "logistic":
            return LogisticRegression(max_iter=1_000)
        return neural_network((self.hidden,), seed)


def _occurrence_by_cell(occurrence: Occurrence, evidence: Evidence) -> dict[str, np.ndarray]:
    """p(i, k) for each class that can take land."""
    scheme, size = evidence.scheme, evidence.space.size
    if size > MOST_CELLS_WITH_FACTORS:
        return {}
    p = occurrence.probability(evidence.conditions.drivers, np.arange(size))
    return {f"occurrence_{scheme.names[k]}": p[:, k] for k in np.flatnonzero(scheme.takes)}
