"""The Monte Carlo CA-ANN (Li and Li 2015).

A network gives p(i, k), the probability that cell i is of class k one training period later.
The classes with p(i, k) > up enter a draw in proportion to it. If there is none, the cell stays.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from parcelca.engine.inputs import Rescore, Rule
from parcelca.errors import InputError
from parcelca.factors.composition import areas_around, rows_affected
from parcelca.factors.drivers import Drivers
from parcelca.models.evidence import Conditions, Evidence, Training
from parcelca.models.growth import LEAST_EVENTS
from parcelca.models.model import Fit, Model, SelectionName
from parcelca.models.monte_carlo.network import (
    Examples,
    Scaling,
    TransitionNetwork,
    sample_transitions,
    scaled_encoding,
)
from parcelca.runtime.threads import map_chunks
from parcelca.settings import Share
from parcelca.space.neighbourhood import Neighbourhood

PAPER_BREAKS = 9
STAND_INS = 300
MOST_CELLS_FOR_UP = 100_000
UP_LADDER = 0.9 ** np.arange(110)
"""The values tried for `up`, as shares of 1 / classes."""

Probability = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a map and some of its cells to p[cell, k]."""


class Learnt(NamedTuple):
    """A trained network, as a `Probability` that first takes the drivers."""

    probability: Callable[[Drivers, np.ndarray, np.ndarray], np.ndarray]
    table: pd.DataFrame
    notes: list[str]


class MonteCarlo(Model):
    """The settings of `monte_carlo`."""

    search_space: ClassVar[dict[str, list[Any]]] = {
        "hidden": [[8], [15, 8]],
        "natural_breaks": [0, PAPER_BREAKS],
        "penalty": [0.1, 0.3, 1.0],
    }

    needs_two_maps: ClassVar[bool] = True

    name: str = "monte_carlo"
    up: Share | None = None
    hidden: list[Annotated[int, Field(ge=1, le=1_000)]] = Field([15, 8], min_length=1, max_length=8)
    penalty: float = Field(0.3, ge=0)
    samples: int = Field(20_000, ge=100)
    scaling: Scaling = "rank"
    natural_breaks: int = Field(0, ge=0, le=50)
    selection: SelectionName = "roulette"
    synchrony: float = Field(1.0, gt=0, le=1)

    @field_validator("hidden", mode="before")
    @classmethod
    def _read_a_number_as_one_layer(cls, sizes: Any) -> Any:
        return [sizes] if isinstance(sizes, int) else sizes

    @field_validator("natural_breaks")
    @classmethod
    def _read_true_as_the_papers_number(cls, classes: int) -> int:
        return PAPER_BREAKS if classes == 1 else classes

    def fit(self, evidence: Evidence) -> Fit:
        training, dynamics = (
            self._training(evidence),
            self._dynamics(evidence.scheme, self.synchrony),
        )
        neighbourhood = self._neighbourhood(evidence)
        settings = self.model_dump_json(exclude={"up", "selection", "schedule", "synchrony"})
        learnt = evidence.shared(
            ("transition network", settings), lambda: self._learn(evidence, training, neighbourhood)
        )
        up, notes, seen_by = self.up, list(learnt.notes), neighbourhood.transposed()
        steps = (evidence.years[1] - evidence.years[0]) / training.years
        if up is None:
            bias = (1 - dynamics["cost"]) * dynamics["local_weights"]
            given = partial(learnt.probability, evidence.conditions.drivers)
            up = _default_up(evidence, training, given, bias, steps, notes)

        def rule(conditions: Conditions) -> Rule:
            given = partial(learnt.probability, conditions.drivers)
            return Rule(
                partial(given, evidence.start),
                partial(_rescorer, evidence, seen_by, given) if steps > 1 else None,
                threshold=up,
                period_years=training.years,
                **dynamics,
            )

        draw = pd.DataFrame({"up": [up], "years_per_step": training.years, "steps": steps})
        return Fit(rule, {"draw": draw, "transitions": learnt.table}, notes)

    def _learn(
        self, evidence: Evidence, training: Training, neighbourhood: Neighbourhood
    ) -> Learnt:
        notes: list[str] = []
        scheme, drivers = evidence.scheme, evidence.conditions.drivers
        possible = scheme.convertible | np.eye(scheme.size, dtype=bool)
        examples = _examples(evidence, training, possible, self.samples, notes)
        encoding = scaled_encoding(drivers, examples.cells, self.scaling, self.natural_breaks)
        one_hot = np.eye(scheme.size)[:, scheme.gives]

        def inputs(
            drivers: Drivers, land_use: np.ndarray, cells: np.ndarray, present: np.ndarray
        ) -> np.ndarray:
            around = areas_around(neighbourhood, cells, land_use, scheme.visible, [np.inf])[:, 0]
            shares = around[:, scheme.visible] / np.maximum(around.sum(1, keepdims=True), 1e-9)
            columns = one_hot[present], 2 * shares - 1, encoding.matrix(drivers, cells)
            return np.hstack(columns, dtype=np.float32)

        shown = inputs(drivers, training.before, examples.cells, examples.before)
        network = TransitionNetwork.fit(
            shown, examples, possible, hidden=self.hidden, penalty=self.penalty, seed=evidence.seed
        )

        def probability(drivers: Drivers, land_use: np.ndarray, cells: np.ndarray) -> np.ndarray:
            present = land_use[cells]
            return network.probability(inputs(drivers, land_use, cells, present), present)

        return Learnt(probability, network.table(shown, examples, scheme.names), notes)

    def _training(self, evidence: Evidence) -> Training:
        if evidence.training is None:
            raise InputError(
                "monte_carlo learns from change, so it needs two maps. Name their years as "
                "`train` under [run], or use a model that fits on one map, such as 'acca'."
            )
        if self.steps_per_year != 1:
            raise InputError(
                "a step of monte_carlo lasts as long as the training period. Leave out "
                "`steps_per_year`."
            )
        return evidence.training


def _examples(
    evidence: Evidence, training: Training, possible: np.ndarray, most: int, notes: list[str]
) -> Examples:
    """A sample of the training period, with stand-ins for a demanded class that hardly grew."""
    scheme, before, after = evidence.scheme, training.before, training.after
    rng = np.random.default_rng(evidence.seed)
    cells = np.flatnonzero(scheme.gives[before] & possible[before, after] & ~evidence.is_protected)
    if not len(cells):
        raise InputError(
            "no cell could change in the training years, so there is nothing to learn from. "
            "Check the classes' roles and the protected zones."
        )
    parts = [seen := sample_transitions(cells, before, after, most, rng)]
    sources = seen.before[evidence.giving[seen.before]]
    for k in np.flatnonzero(evidence.growing) if evidence.request is not None else ():
        events = int(((seen.after == k) & (seen.before != k)).sum())
        standing = rng.permutation(np.flatnonzero(before == k))[:STAND_INS]
        if events < LEAST_EVENTS and len(standing) and len(sources):
            notes.append(
                f"'{scheme.names[k]}' grew on {events} cells in training, so the network also "
                "learns from where it stands."
            )
            each = np.full(len(standing), 0.5 / len(standing))  # Half a cell together.
            parts.append(Examples(standing, rng.choice(sources, len(each)), before[standing], each))
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _default_up(
    evidence: Evidence,
    training: Training,
    probability: Probability,
    bias: np.ndarray,
    steps: float,
    notes: list[str],
) -> float:
    """The highest `up`, at most 1 / classes, at which the draws are expected to change enough.

    `bias[m, k]` is what costs and weights multiply a probability by.
    """
    scheme, areas, start = evidence.scheme, evidence.space.areas, evidence.start
    cells = np.flatnonzero(evidence.giving[start] & ~evidence.is_protected)
    stride = len(cells) // MOST_CELLS_FOR_UP + 1
    cells = cells[::stride]
    p = probability(start, cells) * bias[start[cells]]
    present = np.eye(scheme.size)[start[cells]]
    supplied = (1 - present) * evidence.growing * areas[cells, None] * stride
    if evidence.request is None:
        changed = scheme.convertible[training.before, training.after] & ~evidence.is_protected
        aim, needed = "change as much as in the training period", areas[changed].sum()
    else:
        # A parcel that is larger than the whole demand cannot supply it.
        supplied *= np.ceil(steps) * (areas[cells, None] <= evidence.request)
        aim, needed = "supply the demand", np.abs(np.nan_to_num(evidence.request))
    for up in (UP_LADDER / scheme.visible.sum()).tolist():
        passing = p * (p > up)
        drawn = supplied * passing / np.maximum(passing.sum(axis=1, keepdims=True), 1e-30)
        # A class either gains or loses under a demand, so one of the two terms is 0.
        by_class = drawn.sum(axis=0) + drawn.sum(axis=1) @ present
        if np.all((drawn.sum() if evidence.request is None else by_class) >= needed):
            notes.append(f"up is {up:.3g}, the highest at which the draws are expected to {aim}.")
            return up
    notes.append(f"up is 0, since at no higher value are the draws expected to {aim}.")
    return 0.0


def _rescorer(
    evidence: Evidence, seen_by: Neighbourhood, given: Probability, cells: np.ndarray, _run: int
) -> Rescore:
    """Evaluates the network again for the cells that changed or saw a change, and still can."""
    last_seen = evidence.start

    def rescore(_year: int, land_use: np.ndarray, scores: np.ndarray) -> None:
        nonlocal last_seen
        stale = rows_affected(last_seen, land_use, seen_by.adjacency, cells)
        slots, last_seen = stale[evidence.scheme.gives[land_use[cells[stale]]]], land_use
        if not len(slots):
            return

        def evaluate(chunk: slice) -> None:
            scores[slots[chunk]] = given(land_use, cells[slots[chunk]])

        map_chunks(evaluate, len(slots), 50_000)

    return rescore
