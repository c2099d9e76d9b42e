"""ANN-ACCA (Lei, Jin, Lee and Zhong 2024): a network's probabilities under delayed communication.

CP(i, k) = p(i, k) * Omega(i, k) * (Inertia(k) if k = m) * (1 - Cost(m, k))
Omega(i, k) = weight(k) * the share of i's buffers that hold k
"""

from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from parcelca.engine.inputs import Rule
from parcelca.factors.occurrence import Occurrence, Sampling, neural_network, sample_cells
from parcelca.models.evidence import Conditions, Evidence
from parcelca.models.model import MOST_CELLS_WITH_FACTORS, Fit, Model, ScheduleName, SelectionName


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
        legend, start, drivers = evidence.legend, evidence.start, evidence.conditions.drivers
        dynamics = self._dynamics(legend, self.alpha)
        neighbourhood = self._neighbourhood(evidence)
        key = self.learner, self.hidden, self.sampling, self.samples
        cells, occurrence = evidence.shared(
            ("occurrence", *key), lambda: self._occurrence(evidence)
        )

        def rule(conditions: Conditions) -> Rule:
            def score(cells: np.ndarray) -> np.ndarray:
                if occurrence is None:
                    return np.ones((len(cells), legend.size))
                return occurrence.probability(conditions.drivers, cells)

            # A neighbour counts for its own class alone, at any distance.
            effect = np.eye(legend.size)[None]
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
        legend, start, drivers = evidence.legend, evidence.start, evidence.conditions.drivers
        in_play = legend.gives | legend.takes
        cells = sample_cells(start, in_play, self.sampling, self.samples, evidence.seed)
        return cells, Occurrence.fit(self._learner(evidence.seed), drivers, cells, start, legend)

    def _learner(self, seed: int) -> Any:
        from sklearn.linear_model import LogisticRegression

        if self.learner == "logistic":
            return LogisticRegression(max_iter=1_000)
        return neural_network((self.hidden,), seed)


def _occurrence_by_cell(occurrence: Occurrence, evidence: Evidence) -> dict[str, np.ndarray]:
    """p(i, k) for each class that can take land."""
    legend, size = evidence.legend, evidence.space.size
    if size > MOST_CELLS_WITH_FACTORS:
        return {}
    p = occurrence.probability(evidence.conditions.drivers, np.arange(size))
    return {f"occurrence_{legend.names[k]}": p[:, k] for k in np.flatnonzero(legend.takes)}
