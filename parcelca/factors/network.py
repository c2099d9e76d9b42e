"""A neural network as plain arrays. scikit-learn trains it, and numpy evaluates it."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Network:
    """Logistic hidden layers, if any, under a last layer with a unit for every class."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    """Weights and biases."""

    @classmethod
    def fit(cls, learner: Any, inputs: np.ndarray, outcome: np.ndarray, classes: int) -> Network:
        """Train an `MLPClassifier` or a `LogisticRegression`. Classes not in `outcome` get 0."""
        learnt = np.unique(outcome)
        layers = [(np.zeros((inputs.shape[1], 1)), np.zeros(1))]
        if len(learnt) > 1:
            # scikit-learn warns of a batch larger than the sample, and at the limit of iterations.
            with warnings.catch_warnings(action="ignore"):
                learner.fit(inputs, outcome)
            if hasattr(learner, "coefs_"):
                layers = list(zip(learner.coefs_, learner.intercepts_, strict=True))
            else:
                layers = [(learner.coef_.T, learner.intercept_)]
        # For two classes scikit-learn has one unit, the log odds of the second.
        weights, bias = layers[-1]
        to_classes = np.eye(classes)[learnt[-len(bias) :]]
        layers[-1] = weights @ to_classes, bias @ to_classes
        return cls([(w.astype(np.float32), b.astype(np.float32)) for w, b in layers])

    def output(self, signal: np.ndarray) -> np.ndarray:
        """[cell, k], to be put through a softmax."""
        for weights, bias in self.layers[:-1]:
            # The logistic function; numpy's tanh is several times faster than scipy's expit.
            signal = 0.5 + 0.5 * np.tanh(0.5 * (signal @ weights + bias))
        weights, bias = self.layers[-1]
        return signal @ weights + bias
