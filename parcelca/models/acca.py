"""ANN-ACCA (Lei, Jin, Lee and Zhong 2024): a network's probabilities under delayed communication.

CP(i, k) = p(i, k) * Omega(i, k) * (Inertia(k) if k = m) * (1 - Cost(m, k))
Omega(i, k) = weight(k) * the share of i's buffers that hold k
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from scipy.special import softmax
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.neural_network import MLPClassifier

from parcelca.engine.inputs import Rule
from parcelca.factors.drivers import Drivers, Encoding
from parcelca.factors.network import Network
from parcelca.factors.sampling import stratified_sample
from parcelca.models.evidence import Evidence, Outlook
from parcelca.models.model import (
    MOST_CELLS_WITH_FACTORS,
    Binding,
    Explanation,
    Fit,
    Model,
    Note,
    ScheduleName,
    SelectionName,
)

Sampling = Literal["uniform", "proportional"]


@dataclass(frozen=True, eq=False, kw_only=True)
class AccaFit(Fit):
    """The probability of occurrence p(i, k): which class the drivers suggest for a cell."""

    encoding: Encoding
    network: Network | None
    """None if no driver tells the classes apart."""
    learnt: list[int]
    """The classes that were there to learn from. Any other is equally likely everywhere."""

    def occurrence(self, drivers: Drivers, cells: np.ndarray, classes: int) -> np.ndarray:
        """[cell, k]"""
        if self.network is None:
            return np.ones((len(cells), classes), np.float32)
        probability = np.full((len(cells), classes), 1 / len(self.learnt), np.float32)
        output = self.network.output(self.encoding.matrix(drivers, cells))
        probability[:, self.learnt] = softmax(output[:, self.learnt], axis=1)
        return probability


class Acca(Model):
    """The settings of `acca`."""

    fit_type = AccaFit
    run_settings = ("alpha", "radius", "window", "window_size")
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

    def fit(self, evidence: Evidence) -> AccaFit:
        scheme, drivers = evidence.scheme, evidence.conditions.drivers
        in_play = scheme.gives | scheme.takes
        cells = sample_cells(evidence.start, in_play, self.sampling, self.samples, self.seed)
        actual = evidence.start[cells]
        learnt = np.unique(actual).tolist()
        encoding = Encoding.fit(drivers if len(learnt) > 1 else {}, cells, ranked=True)
        if not encoding.terms:
            note = Note("No driver tells the classes apart, so the neighbours alone decide.")
            return AccaFit(encoding=encoding, network=None, learnt=learnt, notes=[note])
        network = Network.fit(self._learner(), encoding.matrix(drivers, cells), actual, scheme.size)
        fit = AccaFit(encoding=encoding, network=network, learnt=learnt)
        p = fit.occurrence(drivers, cells, scheme.size)
        rows = [
            (scheme.names[k], (own := actual == k).sum(), p[own, k].mean(), p[~own, k].mean())
            for k in learnt
        ]
        columns = ["class", "cells_sampled", "mean_p_on_its_cells", "mean_p_on_others"]
        return replace(fit, tables={"occurrence": pd.DataFrame(rows, columns=columns)})

    def bind(self, fit: AccaFit, evidence: Evidence, outlook: Outlook) -> Binding:
        scheme, size = evidence.scheme, evidence.space.size
        score = partial(fit.occurrence, outlook.conditions.drivers, classes=scheme.size)

        def explain() -> Explanation:
            if fit.network is None or size > MOST_CELLS_WITH_FACTORS:
                return Explanation({}, {}, [])
            p, takers = score(np.arange(size)), np.flatnonzero(scheme.takes)
            return Explanation({}, {f"occurrence_{scheme.names[k]}": p[:, k] for k in takers}, [])

        rule = Rule(
            score,
            neighbourhood=self.neighbourhood(evidence),
            effect=np.eye(scheme.size)[None],  # A neighbour counts for its own class alone.
            synchrony=self.alpha,
        )
        return Binding(rule, explain)

    def _learner(self) -> Any:
        if self.learner == "logistic":
            return LogisticRegression(max_iter=1_000)
        return MLPClassifier(
            (self.hidden,),
            activation="logistic",
            solver="adam",
            batch_size=512,
            learning_rate_init=0.03,
            tol=1e-3,
            max_iter=300,
            random_state=self.seed % 2**32,
        )


def sample_cells(
    land_use: np.ndarray, classes: np.ndarray, sampling: Sampling, most: int, seed: int
) -> np.ndarray:
    """Cells of the chosen classes: equally many of each class, or in proportion to its cells."""
    chosen = np.flatnonzero(classes[land_use])
    strata = [chosen]
    if sampling == "uniform" and len(chosen):
        own = land_use[chosen]
        strata = [chosen[own == k] for k in np.flatnonzero(np.bincount(own))]
    each = min(most, len(chosen)) // len(strata)
    sample = stratified_sample(strata, [each] * len(strata), np.random.default_rng(seed))
    # A class with too few cells repeats them all, rather than leaving some out by chance.
    drawn = (sample.cells[sample.stratum == at] for at in range(len(strata)))
    return np.concatenate([np.resize(cells, each) for cells in drawn])
