"""The Monte Carlo CA-ANN (Li and Li 2015).

A network gives p(i, k), the probability that cell i is of class k one training period later.
One draw picks class k with the chance p(i, k). If that is not above `up`, the cell stays.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field, field_validator
from scipy.special import softmax
lazy from sklearn.neural_network import MLPClassifier

from parcelca.engine.inputs import Rule
from parcelca.errors import InputError
from parcelca.factors.classes import ClassScheme
from parcelca.factors.composition import areas_around
from parcelca.factors.drivers import Drivers, Encoding
from parcelca.factors.network import Network
from parcelca.models.evidence import Evidence, Outlook, Training
from parcelca.models.growth import LEAST_EVENTS
from parcelca.models.model import (
    Binding,
    Explanation,
    Fit,
    Model,
    Note,
    SelectionName,
    incremental_rescorer,
)
from parcelca.models.monte_carlo.training import (
    Scaling,
    Transitions,
    calibrated_offsets,
    sample_transitions,
    scaled_encoding,
    transitions_table,
)
from parcelca.runtime.threads import map_chunks
from parcelca.settings import Share
from parcelca.space.neighbourhood import Neighbourhood

PAPER_BREAKS = 9
STAND_INS = 300
MOST_CELLS_FOR_UP = 100_000
UP_LADDER = 0.9 ** np.arange(110)
"""The values tried for `up`, as shares of 1 / classes."""


@dataclass(frozen=True, eq=False, kw_only=True)
class MonteCarloFit(Fit):
    encoding: Encoding
    network: Network
    offsets: np.ndarray
    """[m, k]: added to the network's output."""
    years: int
    """The length of the training period, and so of a step."""
    changed_share: float
    """Of the land that could change in training."""


class MonteCarlo(Model):
    """The settings of `monte_carlo`."""

    fit_type = MonteCarloFit
    run_settings = ("up", "synchrony")
    search_space: ClassVar[dict[str, list[Any]]] = {
        "hidden": [[8], [15, 8]],
        "natural_breaks": [0, PAPER_BREAKS],
        "penalty": [0.1, 0.3, 1.0],
    }
    needs_two_maps = True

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

    def fit(self, evidence: Evidence) -> MonteCarloFit:
        scheme, drivers, training = evidence.scheme, evidence.conditions.drivers, evidence.training
        assert training is not None  # The study's checks see to that.
        possible, notes = scheme.convertible | np.eye(scheme.size, dtype=bool), list[Note]()
        seen = self._sample(evidence, training, possible, notes)
        encoding = scaled_encoding(drivers, seen.cells, self.scaling, self.natural_breaks)
        around = self.neighbourhood(evidence), training.before, seen.cells, seen.before
        inputs = _inputs(scheme, encoding, drivers, *around)
        learner = MLPClassifier(
            self.hidden,
            activation="logistic",
            solver="lbfgs",
            alpha=self.penalty,
            max_iter=200,
            tol=1e-6,
            random_state=self.seed % 2**32,
        )
        network = Network.fit(learner, inputs.astype(float), seen.after, scheme.size)
        offsets = calibrated_offsets(output := network.output(inputs), seen, possible)
        probability, flows = softmax(output + offsets[seen.before], axis=1), evidence.flows[1]
        return MonteCarloFit(
            encoding=encoding,
            network=network,
            offsets=offsets,
            years=training.years,
            changed_share=float(flows[scheme.convertible].sum() / flows[scheme.gives].sum()),
            tables={"transitions": transitions_table(probability, seen, scheme.names)},
            notes=notes,
        )

    def bind(self, fit: MonteCarloFit, evidence: Evidence, outlook: Outlook) -> Binding:
        if self.steps_per_year != 1:
            raise InputError(
                "a step of monte_carlo lasts as long as the training period. Leave out "
                "`steps_per_year`."
            )
        neighbourhood, steps = self.neighbourhood(evidence), outlook.horizon / fit.years

        def probability(drivers: Drivers, land_use: np.ndarray, cells: np.ndarray) -> np.ndarray:
            around = neighbourhood, land_use, cells, land_use[cells]
            output = fit.network.output(_inputs(evidence.scheme, fit.encoding, drivers, *around))
            return softmax(output + fit.offsets[land_use[cells]], axis=1)

        up, notes = self.up, list[str]()
        if up is None:  # Under the study's own drivers, so that other ones do not move it.
            at_start = partial(probability, evidence.conditions.drivers, evidence.start)
            up = _default_up(fit, evidence, outlook, at_start, notes)

        def chances(land_use: np.ndarray, cells: np.ndarray) -> np.ndarray:
            p = probability(outlook.conditions.drivers, land_use, cells)
            return monte_carlo_chances(p, land_use[cells], up)

        def fill(
            land_use: np.ndarray, cells: np.ndarray, rows: np.ndarray, out: np.ndarray
        ) -> None:
            rows = rows[evidence.scheme.gives[land_use[cells[rows]]]]

            def evaluate(chunk: slice) -> None:
                out[rows[chunk]] = chances(land_use, cells[rows[chunk]])

            if len(rows):
                map_chunks(evaluate, len(rows), 50_000)

        seen_by = neighbourhood.transposed().adjacency if steps > 1 else None
        rule = Rule(
            partial(chances, evidence.start),
            partial(incremental_rescorer, evidence.start, seen_by, fill) if seen_by else None,
            period_years=fit.years,
            synchrony=self.synchrony,
        )
        draw = pd.DataFrame({"up": [up], "years_per_step": fit.years, "steps": steps})
        return Binding(rule, lambda: Explanation({"draw": draw}, {}, notes))

    def _sample(
        self, evidence: Evidence, training: Training, possible: np.ndarray, notes: list[Note]
    ) -> Transitions:
        """A sample of the training period, with stand-ins for a class that hardly grew."""
        scheme, before, after = evidence.scheme, training.before, training.after
        could_change = scheme.gives[before] & possible[before, after] & ~evidence.was_protected
        if not could_change.any():
            raise InputError(
                "no cell could change in the training years, so there is nothing to learn from. "
                "Check the classes' roles and the zones protected in training."
            )
        rng = np.random.default_rng(self.seed)
        seen = sample_transitions(np.flatnonzero(could_change), before, after, self.samples, rng)
        parts = [seen]
        for k in np.flatnonzero(scheme.takes).tolist():
            sources = seen.before[seen.before != k]
            if (events := (seen.after[seen.before != k] == k).sum()) >= LEAST_EVENTS:
                continue
            standing = rng.permutation(np.flatnonzero(before == k))[:STAND_INS]
            if len(standing) and len(sources):
                text = (
                    f"'{scheme.names[k]}' grew on {events} cells in training, so the network also "
                    "learns from where it stands."
                )
                notes.append(Note(text, k))
                each = np.full(len(standing), 0.5 / len(standing))  # Half a cell together.
                sources = rng.choice(sources, len(each))
                parts.append(Transitions(standing, sources, before[standing], each))
        return Transitions(*map(np.concatenate, zip(*parts, strict=True)))


def monte_carlo_chances(p: np.ndarray, present: np.ndarray, up: float) -> np.ndarray:
    """[cell, k]: the chance of each next class. A draw of a class at or under `up` changes nothing.

    >>> monte_carlo_chances(np.array([[0.625, 0.25, 0.125]]), np.array([0]), 0.2).tolist()
    [[0.75, 0.25, 0.0]]
    """
    chances = p * (p > up)
    chances[np.arange(len(p)), present] += (p - chances).sum(axis=1)
    return chances


def _inputs(
    scheme: ClassScheme,
    encoding: Encoding,
    drivers: Drivers,
    neighbourhood: Neighbourhood,
    land_use: np.ndarray,
    cells: np.ndarray,
    present: np.ndarray,
) -> np.ndarray:
    """[cell, input]: the cell's class, the classes' shares around it, and its drivers."""
    around = areas_around(neighbourhood, cells, land_use, scheme.visible, [np.inf])[:, 0]
    shares = around[:, scheme.visible] / np.maximum(around.sum(1, keepdims=True), 1e-9)
    one_hot = np.eye(scheme.size)[:, scheme.gives][present]
    return np.hstack([one_hot, 2 * shares - 1, encoding.matrix(drivers, cells)], dtype=np.float32)


def _default_up(
    fit: MonteCarloFit,
    evidence: Evidence,
    outlook: Outlook,
    probability: Callable[[np.ndarray], np.ndarray],
    notes: list[str],
) -> float:
    """The highest `up`, at most 1 / classes, at which enough land passes."""
    scheme, start, demand = evidence.scheme, evidence.start, outlook.demand
    giving = scheme.gives if demand is None else ~(demand >= 0)
    cells = np.flatnonzero(giving[start] & ~outlook.is_protected)
    stride = len(cells) // MOST_CELLS_FOR_UP + 1
    cells = cells[::stride]
    p, areas = probability(cells), evidence.space.areas[cells, None]
    present = np.eye(scheme.size)[start[cells]]
    supplied = (1 - present) * outlook.gaining(scheme) * areas * stride * p
    if demand is None:
        aim = "change as much as in the training period"
        needed = fit.changed_share * areas.sum() * stride
    else:
        # A parcel that is larger than the whole demand cannot supply it.
        supplied *= np.ceil(outlook.horizon / fit.years) * (areas <= demand)
        aim, needed = "supply the demand", np.abs(np.nan_to_num(demand))
    for up in (UP_LADDER / scheme.visible.sum()).tolist():
        drawn = supplied * (p > up)
        # A class either gains or loses under a demand, so one of the two terms is 0.
        by_class = drawn.sum(axis=0) + drawn.sum(axis=1) @ present
        if np.all((drawn.sum() if demand is None else by_class) >= needed):
            notes.append(f"up is {up:.3g}, the highest at which the draws are expected to {aim}.")
            return up
    notes.append(f"up is 0, since at no higher value are the draws expected to {aim}.")
    return 0.0
