"""All that a model may see: the evidence for its fit, and the outlook that it is applied to."""

from collections.abc import Callable, Hashable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from threading import Lock
from typing import Any, cast
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

from parcelca.factors.accessibility import travel_cost
from parcelca.factors.classes import ClassScheme
from parcelca.factors.drivers import Drivers
from parcelca.factors.roads import RoadNetwork
from parcelca.space.cellspace import CellSpace, Window
from parcelca.space.neighbourhood import Neighbourhood

MOST_ANSWERS = 32
"""A long search would otherwise keep an array for every value that it tried."""


@dataclass(frozen=True, eq=False)
class Conditions:
    """Drivers and roads."""

    drivers: Drivers
    roads: RoadNetwork | None = None


@dataclass(frozen=True, eq=False)
class Training:
    """Two maps to learn change from."""

    before: np.ndarray
    after: np.ndarray
    years: int


@dataclass(frozen=True, eq=False)
class Outlook:
    """What a fitted model is asked to simulate. None of it bears on a fit."""

    conditions: Conditions
    years: tuple[int, int]
    demand: np.ndarray | None
    """Net square metres by class, NaN for one that gives as needed. None lets the model decide."""
    is_protected: np.ndarray
    seed: int

    @property
    def horizon(self) -> int:
        return self.years[1] - self.years[0]

    def gaining(self, scheme: ClassScheme) -> np.ndarray:
        """For each class, whether it is to gain land."""
        return scheme.takes if self.demand is None else self.demand > 0


class _Memo:
    """Answers by key. Threads that ask for the same one wait for the first."""

    def __init__(self) -> None:
        self.entry = lru_cache(MOST_ANSWERS)(self._new_entry)
        self.under = WeakKeyDictionary[Conditions, _Memo]()

    @staticmethod
    def _new_entry(_key: Hashable, is_weak: bool) -> tuple[Any, MutableMapping[int, Any]]:
        """A lock, and a box for the answer."""
        return Lock(), WeakValueDictionary() if is_weak else {}

    def __reduce__(self) -> tuple[type[_Memo], tuple[()]]:
        return _Memo, ()  # A copy in another process starts empty.


@dataclass(frozen=True, eq=False)
class Evidence:
    """A study area. It holds no demand, and no map later than the training period or the start."""

    space: CellSpace
    scheme: ClassScheme
    start: np.ndarray
    training: Training | None
    conditions: Conditions
    was_protected: np.ndarray
    """For each cell, whether it was closed in the training years."""
    ages: np.ndarray | None = None
    """For each cell, the years from its building to the start, if that is known."""
    periods: Sequence[Period] = ()
    """For a model that learns from all history, the latest first."""
    own_neighbourhood: Neighbourhood | None = None
    """The user's graph, which stands in for any that a model asks for."""
    shape_drivers: Mapping[str, str] = field(default_factory=dict)
    """The drivers that measure a parcel's form, and the measure of each."""
    graphs: dict[float, Neighbourhood] = field(default_factory=dict, repr=False)
    """By radius, the neighbourhoods that have been built on this space."""
    _memo: _Memo = field(default_factory=_Memo, init=False, repr=False)

    @property
    def first_map(self) -> np.ndarray:
        """The map at the start of training, or else the only one."""
        return self.start if self.training is None else self.training.before

    @cached_property
    def flows(self) -> tuple[np.ndarray, np.ndarray]:
        """[m, k]: the cells and the square metres of training, on land that was open to change."""
        size, training, counted = self.scheme.size, self.training, ~self.was_protected
        if training is None:
            return np.zeros((size, size)), np.zeros((size, size))
        flow = training.before[counted].astype(np.int16) * size + training.after[counted]
        allowed = self.scheme.convertible | np.eye(size, dtype=bool)
        cells, areas = (
            np.bincount(flow, weights, size**2).reshape(size, size) * allowed
            for weights in (None, self.space.areas[counted])
        )
        return cells, areas

    @property
    def growing(self) -> np.ndarray:
        """For each class, whether it is urban or gained on balance in training."""
        _, areas = self.flows
        return self.scheme.having("urban") | (areas.sum(axis=0) > areas.sum(axis=1))

    @cached_property
    def typical_area(self) -> float:
        """The median cell's square metres."""
        return float(np.median(self.space.areas))

    def shared[Answer](
        self,
        key: Hashable,
        make: Callable[[], Answer],
        under: Conditions | None = None,
        *,
        is_bulky: bool = False,
    ) -> Answer:
        """`make()`, worked out once for all fits and runs on this evidence.

        The key names the work and all that bears on it, and the answer must not be changed. Work
        `under` other conditions than the study's own is kept only while these are in use, and a
        bulky answer only while it is. A copy by `dataclasses.replace` shares only the graph.
        """
        memo = self._memo
        if under is not None and under is not self.conditions:
            memo = memo.under.setdefault(under, _Memo())
        lock, kept = memo.entry(key, is_bulky)
        with lock:
            if (answer := kept.get(0, kept)) is kept:
                answer = kept[0] = make()
        return cast(Answer, answer)

    def neighbourhood(
        self, radius: float | None = None, *, window: Window | None = None, size: int = 3
    ) -> Neighbourhood:
        """A neighbourhood, cut from a wider one if that has been built already."""
        if self.own_neighbourhood is not None:
            return self.own_neighbourhood
        if window is not None:
            return self.space.neighbourhood(radius, window=window, size=size)
        radius = self.space.local_radius if radius is None else radius
        return self.shared(("neighbourhood", radius), lambda: self._within(radius))

    def travel_cost(self, conditions: Conditions, metric: int) -> np.ndarray | None:
        """Each cell's way along the roads to its nearest target; None without roads."""
        if (roads := conditions.roads) is None:
            return None
        return self.shared(
            ("travel cost", metric),
            lambda: travel_cost(roads, self.space.centres(), metric),
            under=None if roads is self.conditions.roads else conditions,
        )

    def growth(self, classes: np.ndarray, *, from_change: bool) -> tuple[np.ndarray, np.ndarray]:
        """The cells that could have gone to any of `classes`, and whether each did.

        Without `from_change`, these are the cells that stand in the classes against the land that
        could still go to them.
        """
        giving = self.scheme.gives & ~classes
        if not (classes & ~self.growing).any():  # Growing classes do not take from each other.
            giving &= ~self.growing
        could_give = giving[self.first_map] & ~self.was_protected
        if from_change and self.training is not None:
            cells = np.flatnonzero(could_give & self.scheme.visible[self.training.after])
            return cells, classes[self.training.after[cells]]
        cells = np.flatnonzero(could_give | classes[self.first_map])
        return cells, classes[self.first_map[cells]]

    def _within(self, radius: float) -> Neighbourhood:
        if wider := [built for built in list(self.graphs) if built >= radius]:
            return self.graphs[min(wider)].within(radius)
        among = self.scheme.visible[self.start] | self.scheme.visible[self.first_map]
        self.graphs[radius] = self.space.neighbourhood(radius, among=among)
        return self.graphs[radius]


@dataclass(frozen=True, eq=False)
class Period:
    """A study area as it was at the start of a past period, and what became of it."""

    evidence: Evidence
    """On the lot lines of that time. Its `training` is the period before, if that is known."""
    after: np.ndarray
    share: np.ndarray | None
    """How much of each cell went to the class `after`, where a tract may be built on in part."""
    years: int

    def as_training(self) -> Evidence:
        """For a model that learns from one period, and from whole cells."""
        before, after = self.evidence.start, self.after
        if self.share is not None:
            is_slight = (self.share < 0.5) & self.evidence.scheme.convertible[before, after]
            after = np.where(is_slight, before, after)
        return replace(self.evidence, start=after, training=Training(before, after, self.years))
