"""A network that gives the probability of each next class (Li and Li 2015)."""

import warnings
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

from parcelca.factors.drivers import Drivers, Encoding

CALIBRATION_SWEEPS = 60
UNSEEN = 0.1
"""A transition that the roles allow and no example shows counts as this much of a cell."""


class Examples(NamedTuple):
    """Cells to learn from, each with its class before and after."""

    cells: np.ndarray
    before: np.ndarray
    after: np.ndarray
    weight: np.ndarray
    """How many cells each stands for; below 1 for one that was made up."""


def sample_transitions(
    cells: np.ndarray, before: np.ndarray, after: np.ndarray, most: int, rng: np.random.Generator
) -> Examples:
    """At most `most` of the cells, shared equally among the transitions as far as they go round."""
    transition = before[cells].astype(np.uint16) << 8 | after[cells]
    counts = np.bincount(transition)
    kinds = sorted(np.flatnonzero(counts), key=lambda kind: counts[kind])
    drawn, weights = [cells[:0]], [np.zeros(0)]
    for done, kind in enumerate(kinds):
        size = min(counts[kind], max(most // (len(kinds) - done), 1))
        drawn.append(rng.choice(cells[transition == kind], size, replace=False))
        weights.append(np.full(size, counts[kind] / size))
        most -= size
    chosen = np.concatenate(drawn)
    return Examples(chosen, before[chosen], after[chosen], np.concatenate(weights))


@dataclass(frozen=True)
class TransitionNetwork:
    """Logistic hidden layers under a softmax. scikit-learn trains it and numpy evaluates it."""

    layers: list[tuple[np.ndarray, np.ndarray]]
    """Weights and biases. The last layer has a unit for every class."""
    offsets: np.ndarray
    """[m, k]: added to the output, to undo the sampling and to bar what the roles forbid."""

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        examples: Examples,
        possible: np.ndarray,
        *,
        hidden: list[int],
        penalty: float,
        seed: int,
    ) -> "TransitionNetwork":
        """`inputs` has a row for each example. `possible[m, k]` includes staying."""
        from sklearn.neural_network import MLPClassifier

        classes, learnt = len(possible), np.unique(examples.after)
        layers = [(np.zeros((inputs.shape[1], classes)), np.zeros(classes))]
        if len(learnt) > 1:
            network = MLPClassifier(
                hidden,
                activation="logistic",
                solver="lbfgs",
                alpha=penalty,
                max_iter=200,
                tol=1e-6,
                random_state=seed % 2**32,
            )
            with warnings.catch_warnings(action="ignore"):  # At the limit of iterations.
                network.fit(inputs.astype(float), examples.after)
            layers = list(zip(network.coefs_, network.intercepts_, strict=True))
            # For two classes scikit-learn has one unit, the log odds of the second.
            to_classes = np.eye(classes)[learnt[-network.n_outputs_ :]]
            layers[-1] = layers[-1][0] @ to_classes, layers[-1][1] @ to_classes
        single = [(weights.astype(np.float32), bias.astype(np.float32)) for weights, bias in layers]
        return cls(single, np.where(possible, 0, -np.inf))._calibrated(inputs, examples)

    def probability(self, inputs: np.ndarray, present: np.ndarray) -> np.ndarray:
        """[cell, k], for cells whose class is `present`."""
        return softmax(self._output(inputs) + self.offsets[present], axis=1)

    def table(self, inputs: np.ndarray, examples: Examples, names: list[str]) -> pd.DataFrame:
        """For each change that happened, its mean probability there and elsewhere."""
        _, before, after, weight = examples
        probability, is_real, rows = self.probability(inputs, before), weight >= 1, []
        for m, k in np.unique(np.array([before, after])[:, is_real & (before != after)], axis=1).T:
            there, elsewhere = weight * is_real * (before == m) * [after == k, after != k]
            means = (
                probability[:, k] @ w / w.sum() if w.any() else np.nan for w in (there, elsewhere)
            )
            rows.append((names[m], names[k], round(there.sum()), *means))
        return pd.DataFrame(
            rows, columns=["from", "to", "cells", "mean_p_there", "mean_p_elsewhere"]
        )

    def _output(self, signal: np.ndarray) -> np.ndarray:
        for weights, bias in self.layers[:-1]:
            # The logistic function; numpy's tanh is several times faster than scipy's expit.
            signal = 0.5 + 0.5 * np.tanh(0.5 * (signal @ weights + bias))
        weights, bias = self.layers[-1]
        return signal @ weights + bias

    def _calibrated(self, inputs: np.ndarray, examples: Examples) -> "TransitionNetwork":
        """With offsets under which each transition is expected as often as it happened."""
        identity, output = np.eye(len(self.offsets)), self._output(inputs)
        of_class = (identity[examples.before] * examples.weight[:, None]).T
        observed = np.maximum(of_class @ identity[examples.after], UNSEEN)
        # A class that was not there to learn from stays as it is.
        is_learnt = of_class.any(axis=1)[:, None]
        offsets = np.where(is_learnt | (identity > 0), self.offsets, -np.inf)
        for _ in range(CALIBRATION_SWEEPS):
            expected = of_class @ softmax(output + offsets[examples.before], axis=1)
            offsets += np.log(observed / np.where(expected > 0, expected, observed))
        return replace(self, offsets=offsets.astype(np.float32))


Scaling = Literal["rank", "range"]
VALUES_TO_BREAK = 1_000
"""The search for breaks takes time in the square of this."""


def scaled_encoding(drivers: Drivers, cells: np.ndarray, scaling: Scaling, breaks: int) -> Encoding:
    """An encoding that takes each numeric driver from -1 to 1, in that many `breaks` if not 0."""
    encoding = Encoding.fit(drivers, cells, ranked=True)
    if scaling == "rank" and not breaks:
        return encoding
    knots: dict[str, tuple[np.ndarray, np.ndarray] | None] = {}
    for name in encoding.quantiles:
        values = np.asarray(drivers[name][cells], float)
        if breaks:
            tops = natural_breaks(values, breaks)
            # Two knots at each break make the interpolation a staircase.
            steps = np.column_stack([tops, np.nextafter(tops, np.inf)]).ravel()[:-1]
            knots[name] = steps, np.linspace(-1, 1, len(tops)).repeat(2)[1:]
        else:
            ends = np.unique([values.min(), values.max()])
            knots[name] = ends, np.linspace(-1, 1, len(ends))
    return replace(encoding, quantiles=knots)


def natural_breaks(values: np.ndarray, classes: int) -> np.ndarray:
    """The highest value in each of at most so many Fisher-Jenks classes.

    >>> natural_breaks(np.array([1.0, 2, 3, 10, 11, 30]), 3).tolist()
    [3.0, 11.0, 30.0]
    """
    from mapclassify import FisherJenks

    picks = np.linspace(0, len(values) - 1, min(len(values), VALUES_TO_BREAK)).round().astype(int)
    ordered = np.sort(values)[picks]
    if len(distinct := np.unique(ordered)) <= classes:
        return distinct
    # mapclassify sums squares in single precision, where a large offset would drown the spread.
    with warnings.catch_warnings(action="ignore"):
        group = FisherJenks((ordered - ordered.mean()) / ordered.std(), classes).yb
    return ordered[np.diff(group, append=classes) > 0]
