"""The probability of occurrence: which class the drivers suggest for a cell."""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from parcelca.factors.drivers import Drivers, Encoding
from parcelca.factors.legend import Legend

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

    legend: Legend
    encoding: Encoding
    classifier: Any

    @classmethod
    def fit(
        cls,
        classifier: Any,
        drivers: Drivers,
        cells: np.ndarray,
        land_use: np.ndarray,
        legend: Legend,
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
        return cls(legend, encoding, classifier)

    def probability(self, drivers: Drivers, cells: np.ndarray) -> np.ndarray:
        """[cell, k]. A class that was not there to learn from is equally likely everywhere."""
        learnt = self.classifier.classes_
        probability = np.full((len(cells), self.legend.size), 1 / len(learnt), np.float32)
        probability[:, learnt] = self.classifier.predict_proba(self.encoding.matrix(drivers, cells))
        return probability

    def table(self, drivers: Drivers, cells: np.ndarray, land_use: np.ndarray) -> pd.DataFrame:
        """How well each class is told from the rest on some cells."""
        probability, actual = self.probability(drivers, cells), land_use[cells]
        rows = [
            {
                "class": self.legend.names[k],
                "cells_sampled": int((actual == k).sum()),
                "mean_p_on_its_cells": float(probability[actual == k, k].mean()),
                "mean_p_on_others": float(probability[actual != k, k].mean()),
            }
            for k in self.classifier.classes_
        ]
        return pd.DataFrame(rows)
