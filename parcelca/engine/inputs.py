"""What the engine takes: the land, a model's rule, and the demand. Classes are numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property, partial, reduce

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
class Room:
    """What each cell can give under one plan."""

    buildable: np.ndarray
    """Square metres."""
    capacity: np.ndarray = field(default_factory=partial(np.zeros, 0))
    """The homes that it may gain."""
    redevelop: np.ndarray = field(default_factory=partial(np.zeros, 1))
    """A built parcel's multiple of an empty lot's chance, or one value for all."""


@dataclass(frozen=True)
class Housing:
    """How much of their room parcels have used when homes were built on them."""

    k: int
    """The class of homes."""
    whole_homes: bool
    """A grid's cells can hold parts of a home."""
    sizes: np.ndarray
    """The square metres of each past case, in rising order."""
    cases: np.ndarray
    """[case, 2]: the share of its capacity that it used, and that of its land."""
    cases_alike: int
    """A site draws among so many cases of the nearest sizes, and any others as near."""

    def cases_for(self, areas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For sites of some square metres, the first of their cases and the number of these.

        >>> housing = Housing(0, True, np.array([1.0, 2, 2, 2, 9, 10]), np.ones((6, 2)), 2)
        >>> housing.cases_for(np.array([2.1, 8]))
        (array([1, 4]), array([3, 2]))
        """
        sizes, alike = self.sizes, self.cases_alike
        nearest = np.searchsorted(np.sqrt(sizes[:-alike] * sizes[alike:]), areas)
        first = np.searchsorted(sizes, 0.99 * sizes[nearest])
        return first, np.searchsorted(sizes, 1.01 * sizes[nearest + alike - 1]) - first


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
    later_admits: dict[int, np.ndarray] = field(default_factory=dict)
    """By the first year of change that it governs, what replaces `admits`."""
    region: np.ndarray | None = None
    """Each cell's region as uint16, where the demand is by region."""
    first_room: Room | None = None
    """By default each cell gives its whole area."""
    later_rooms: dict[int, Room] = field(default_factory=dict)
    """What replaces it, in the years of `later_admits`."""
    housing: Housing | None = None

    @property
    def room(self) -> Room:
        return self.first_room or Room(self.areas)

    def rooms(self) -> dict[int | None, Room]:
        """In order, by the first year of change that each governs."""
        later = (
            (year, self.later_rooms.get(year, self.room)) for year in sorted(self.later_admits)
        )
        return dict([(None, self.room), *later])

    def plan_in(self, years: np.ndarray) -> np.ndarray:
        """For changes in some years, the position of their plan among `rooms`."""
        return np.searchsorted(sorted(self.later_admits), years, side="right")

    def values_in(
        self, by_plan: Iterable[np.ndarray], cells: np.ndarray, years: np.ndarray
    ) -> np.ndarray:
        """From a value for each plan and cell, those that hold when some cells change."""
        of_cells = np.array([values[cells] for values in by_plan])
        return of_cells[self.plan_in(years), np.arange(len(cells))]

    @cached_property
    def buildable(self) -> np.ndarray:
        """The most square metres that each cell gives in any year."""
        later = (room.buildable for room in self.later_rooms.values())
        return reduce(np.maximum, later, self.room.buildable)

    @property
    def classes(self) -> int:
        return len(self.visible)

    def admits_under(self, plan: int | None) -> np.ndarray:
        """[zone, k], by a key of `rooms`."""
        return self.admits if plan is None else self.later_admits[plan]

    @property
    def may_be_opened(self) -> np.ndarray:
        """[zone, k]: the protected land of which class k may take a share."""
        return np.outer(self.protected, self.protected_share > 0)

    @property
    def may_admit(self) -> np.ndarray:
        """[zone, k]: whether class k may take land there in any year of any run."""
        return np.logical_or.reduce([self.admits, self.may_be_opened, *self.later_admits.values()])

    def timeless(self) -> Land:
        """For a single step that stands for all years: what is ever allowed is allowed."""
        admits = np.logical_or.reduce([self.admits, *self.later_admits.values()])
        land = replace(self, admits=admits, later_admits={}, later_rooms={})
        return replace(land, first_room=Room(self.buildable), housing=None)

    @cached_property
    def area_per_home(self) -> float:
        """The square metres of open land for each home of its capacity."""
        assert self.housing is not None
        rooms, is_open = self.rooms().values(), self.convertible[self.start, self.housing.k]
        land = sum(room.buildable.sum(where=is_open & (room.capacity > 0)) for room in rooms)
        return float(land / max(sum(room.capacity.sum(where=is_open) for room in rooms), 1))

    def groups(self) -> np.ndarray:
        """Each cell's region * classes + starting class."""
        if self.region is None:
            return self.start
        return self.region.astype(np.int32) * self.classes + self.start

    def region_of(self, cells: np.ndarray) -> np.ndarray:
        return np.zeros(len(cells), np.uint16) if self.region is None else self.region[cells]


Rescore = Callable[[int, np.ndarray, np.ndarray], np.ndarray | slice]
"""Takes a period's first year, the map and the scores. It updates some rows, and returns which."""


def equal_scores(cells: np.ndarray) -> np.ndarray:
    """The score of a rule that has none. The engine keeps no array for it."""
    return np.ones((len(cells), 1))


@dataclass(frozen=True)
class Rule:
    """A model, as a choice of potential, schedule and selection."""

    score: Callable[[np.ndarray], np.ndarray]
    """From some cells to their scores, [cell, k]."""
    rescorer: Callable[[np.ndarray, int], Rescore] | None = None
    """From the scored cells and a run's number to what refreshes their scores."""
    periods_per_rescore: int = 1
    """How many periods a refresh lasts."""
    rescores_all: bool = False
    """Whether the first refresh of a run writes every score, so that none need be kept for it."""
    later: dict[int, Rule] = field(default_factory=dict)
    """By the first year of change that it governs, a rule whose score and rescorer take over."""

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
    tile: np.ndarray | None = None
    """For each cell, as int32. In a lottery, cells of one number draw the same threshold."""
    expected_flows: np.ndarray | None = None
    """[m, k]: the square metres that the model expects to change over the whole run. If given,
    the demand is these flows, fitted to the class totals."""
    compete_freely: bool = False
    """Whether every proposal is admitted, and demand only steers the inertia and ends the run."""

    def years(self, first: int, last: int, breaks: Iterable[int] = ()) -> np.ndarray:
        """The first year, then the end of each period. A period also ends at each break."""
        inside = [year for year in breaks if first < year < last]
        return np.unique([*range(first, last, self.period_years), *inside, last])

    def ease(self, land: Land) -> np.ndarray:
        """[m, k]: 1 - cost where the land allows the conversion. Staying is always allowed."""
        allowed = land.convertible | np.eye(land.classes, dtype=bool)
        return allowed * (1.0 if self.cost is None else 1.0 - self.cost)


@dataclass(frozen=True)
class Limits:
    """How many square metres may have changed by each year."""

    years: np.ndarray
    """The first year, then the end of each period."""
    areas: np.ndarray
    """[year, region, m, k]: a cross-tabulation with margins. The last row holds each class's gain
    and the last column its loss; any entry may be UNLIMITED."""
    net: np.ndarray
    """Each class's requested change over the whole run, whether or not there is land for it."""
    deadlines: np.ndarray
    """The years by which a demand is due in full."""
    high: Limits | None = None
    """If given, each run draws a demand between this one and that."""
    homes_class: int = -1
    """If there is one, its gains are homes instead of square metres, and no loss is limited."""

    @classmethod
    def none(cls, years: np.ndarray, classes: int) -> Limits:
        """The rule decides how much changes."""
        limits = np.full((len(years), 1, classes + 1, classes + 1), UNLIMITED)
        return cls(years, limits, np.full(classes, np.nan), years[-1:])

    @classmethod
    def of_flows(cls, years: np.ndarray, flows: np.ndarray) -> Limits:
        """Square metres [region, m, k] or [m, k], released evenly."""
        flows = flows.reshape(-1, *flows.shape[-2:])
        totals = np.array([limits_table(f.sum(axis=0), UNLIMITED, f) for f in flows])
        net = flows.sum(axis=(0, 1)) - flows.sum(axis=(0, 2))
        return cls.released_evenly(years, years[[0, -1]], totals[None], net)

    @classmethod
    def released_evenly(
        cls, years: np.ndarray, knots: np.ndarray, tables: np.ndarray, net: np.ndarray
    ) -> Limits:
        """From a table [region, m, k] for the span between each two knots, which are years."""
        elapsed = ((years[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1)
        limits = np.tensordot(elapsed, tables, axes=1)
        limits[:, (tables >= UNLIMITED).any(axis=0)] = UNLIMITED
        return cls(years, limits, net, knots[1:])

    @property
    def is_none(self) -> bool:
        return bool(np.isnan(self.net).all())

    def drawn(self, u: float) -> Limits:
        """The demand at a point of its range, from 0 to 1."""
        if self.high is None:
            return self
        limits = np.minimum((1 - u) * self.areas + u * self.high.areas, UNLIMITED)
        return replace(self, areas=limits, net=(1 - u) * self.net + u * self.high.net, high=None)

    def at_once(self) -> Limits:
        """The mean totals in a single period."""
        mean = self.drawn(0.5)
        ends = [0, -1]
        return replace(
            mean, years=self.years[ends], areas=mean.areas[ends], deadlines=self.years[-1:]
        )


def conversions(ease: np.ndarray) -> np.ndarray:
    """[m, k]: the changes that have any ease."""
    return (ease > 0) & ~np.eye(len(ease), dtype=bool)


def limits_table(
    gains: np.ndarray, losses: np.ndarray | float, flows: np.ndarray | float
) -> np.ndarray:
    """Flows from class to class with their margins, as `Limits.areas` holds them for a year."""
    table = np.full((len(gains) + 1,) * 2, UNLIMITED)
    table[-1, :-1], table[:-1, -1], table[:-1, :-1] = gains, losses, flows
    return table
