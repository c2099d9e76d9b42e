"""What the engine takes: the land, a model's rule, and the demand. Classes are numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from parcelca.space.neighbourhood import Neighbourhood

UNLIMITED = 1e30


class Schedule(IntEnum):
    """Which cells update in a step, and what they see."""

    SYNCHRONOUS = 0
    ALPHA_ASYNCHRONOUS = 1
    FULLY_ASYNCHRONOUS = 2
    ACCA = 3


class Selection(IntEnum):
    """How potentials become proposals, and in which order these are admitted."""

    ROULETTE = 0
    HIGHEST = 1
    RANKED = 2
    LOTTERY = 3


@dataclass(frozen=True)
class Land:
    """The map at the start, and what may happen on it whatever the model."""

    start: np.ndarray
    """Each cell's class, as uint8."""
    areas: np.ndarray
    visible: np.ndarray
    """For each class, whether neighbours see it."""
    convertible: np.ndarray
    """[m, k]: whether class m may become class k."""
    zone: np.ndarray
    """Each cell's row in `admits` and `protected`."""
    admits: np.ndarray
    """[zone, k]: whether class k may take land there."""
    protected: np.ndarray
    """For each zone, whether it is protected."""
    protected_share: np.ndarray
    """For each class, the share of its demand that may fall on protected land all the same."""

    @property
    def classes(self) -> int:
        return len(self.visible)

    @property
    def may_admit(self) -> np.ndarray:
        """[zone, k]: `admits`, and the protected zones that some run may open to k."""
        return self.admits | np.outer(self.protected, self.protected_share > 0)


Rescore = Callable[[int, np.ndarray, np.ndarray], None]
"""Takes a period's first year, the map, and the scores, which it updates in place."""


@dataclass(frozen=True)
class Rule:
    """A model, as a choice of potential, schedule and selection."""

    score: Callable[[np.ndarray], np.ndarray]
    """From some cells to their scores, [cell, k]."""
    rescorer: Callable[[np.ndarray, int], Rescore] | None = None
    """From the scored cells and a run's number to what refreshes their scores each period."""

    neighbourhood: Neighbourhood | None = None
    effect: np.ndarray | None = None
    """[metres, l, k]: the effect of a neighbour of class l on k. The last row holds beyond."""
    rescale_local: bool = False
    """Whether the local term is stretched to (0, 1] over the candidates in each step."""
    local_weights: np.ndarray | None = None
    """For each class, a factor on its local term."""
    cost: np.ndarray | None = None
    """[m, k]: the cost of conversion, from 0 (free) to 1 (forbidden)."""
    disturbance: float | None = None
    """The exponent of the stochastic disturbance."""
    add_disturbance: bool = False

    schedule: Schedule = Schedule.SYNCHRONOUS
    synchrony: float = 1.0
    """The chance that a cell is active, under the alpha-asynchronous and ACCA schedules."""
    period_years: int = 1
    """Without a demand, a last period that is shorter updates only that share of the cells."""
    steps_per_period: int = 1
    selection: Selection = Selection.RANKED
    threshold: float = 0.0
    """Potentials that are not above this count as 0."""
    expected_flows: np.ndarray | None = None
    """[m, k]: the square metres that the model expects to change over the whole run. If given,
    the demand is these flows, fitted to the class totals."""
    compete_freely: bool = False
    """Whether every proposal is admitted, and demand only steers the inertia and ends the run."""

    def years(self, first: int, last: int) -> np.ndarray:
        """The first year, then the end of each period."""
        return np.append(np.arange(first, last, self.period_years), last)

    def ease(self, land: Land) -> np.ndarray:
        """[m, k]: 1 - cost where the land allows the conversion. Staying is always allowed."""
        allowed = land.convertible | np.eye(land.classes, dtype=bool)
        return allowed * (1.0 if self.cost is None else 1.0 - self.cost)


@dataclass(frozen=True)
class Demand:
    """How many square metres may have changed by each year."""

    years: np.ndarray
    """The first year, then the end of each period."""
    limits: np.ndarray
    """[year, m, k]: a cross-tabulation with margins. The last row holds each class's gain and
    the last column its loss; any of them may be UNLIMITED."""
    net: np.ndarray
    """Each class's requested change over the whole run, whether or not there is land for it."""

    @classmethod
    def none(cls, years: np.ndarray, classes: int) -> "Demand":
        """The rule decides how much changes."""
        totals = np.full((classes + 1, classes + 1), UNLIMITED)
        return cls.released_evenly(years, totals, np.full(classes, np.nan))

    @classmethod
    def of_flows(cls, years: np.ndarray, flows: np.ndarray) -> "Demand":
        """So many square metres from each class (row) to each other (column)."""
        gains, losses = flows.sum(axis=0), flows.sum(axis=1)
        return cls.released_evenly(years, limits_table(gains, UNLIMITED, flows), gains - losses)

    @classmethod
    def released_evenly(cls, years: np.ndarray, totals: np.ndarray, net: np.ndarray) -> "Demand":
        """Spread a table of totals over the calendar years."""
        elapsed = (years - years[0]) / (years[-1] - years[0])
        limits = np.where(totals < UNLIMITED, np.multiply.outer(elapsed, totals), UNLIMITED)
        return cls(years.astype(np.int64), limits, net)

    @property
    def is_none(self) -> bool:
        return bool(np.isnan(self.net).all())

    def at_once(self) -> "Demand":
        """The same totals in a single period."""
        return Demand(self.years[[0, -1]], self.limits[[0, -1]], self.net)


def limits_table(
    gains: np.ndarray, losses: np.ndarray | float, flows: np.ndarray | float
) -> np.ndarray:
    """Flows from class to class with their margins, as `Demand.limits` holds them for a year."""
    table = np.full((len(gains) + 1,) * 2, UNLIMITED)
    table[-1, :-1], table[:-1, -1], table[:-1, :-1] = gains, losses, flows
    return table
