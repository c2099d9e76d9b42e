"""All that a model may see. No map later than the training period or the start is in here."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field

import numpy as np

from parcelca.factors.classes import ClassScheme
from parcelca.factors.drivers import Drivers
from parcelca.factors.roads import RoadNetwork
from parcelca.models.memo import Answer, Memo
from parcelca.space.cellspace import CellSpace, Window
from parcelca.space.neighbourhood import Neighbourhood


@dataclass(frozen=True)
class Conditions:
    """The drivers and roads under which a fitted model is applied."""

    drivers: Drivers
    roads: RoadNetwork | None = None


@dataclass(frozen=True)
class Training:
    """Two maps to learn change from."""

    before: np.ndarray
    after: np.ndarray
    years: int


@dataclass(frozen=True)
class Evidence:
    """The inputs of a fit."""

    space: CellSpace
    scheme: ClassScheme
    start: np.ndarray
    training: Training | None
    conditions: Conditions
    is_protected: np.ndarray
    """For each cell."""
    years: tuple[int, int]
    """The first and last year to simulate."""
    request: np.ndarray | None
    """The demand: net square metres by class, NaN for one that gives as needed. Or none."""
    other_requests: tuple[np.ndarray | None, ...] = ()
    """Those of scenarios, which the same fit has to serve."""
    seed: int = 0
    own_neighbourhood: Neighbourhood | None = None
    """The user's graph, which stands in for any that a model asks for."""
    shape_drivers: Mapping[str, str] = field(default_factory=dict)
    """The drivers that measure a parcel's form, and the measure of each."""
    _built: dict[float, Neighbourhood] = field(default_factory=dict, repr=False)
    _memo: Memo = field(default_factory=Memo, init=False, repr=False)

    @property
    def growing(self) -> np.ndarray:
        """For each class, whether it is urban or any demand has it gain land."""
        gains = [
            self.scheme.takes if r is None else r > 0 for r in (self.request, *self.other_requests)
        ]
        return np.logical_or.reduce([self.scheme.having("urban"), *gains])

    @property
    def giving(self) -> np.ndarray:
        """For each class, whether any demand lets it lose land."""
        requests = self.request, *self.other_requests
        return np.logical_or.reduce(
            [self.scheme.gives if r is None else ~(r >= 0) for r in requests]
        )

    @property
    def first_map(self) -> np.ndarray:
        """The map at the start of training, or else the only one."""
        return self.start if self.training is None else self.training.before

    def shared(self, key: Hashable, make: Callable[[], Answer]) -> Answer:
        """`make()`, worked out once for all versions of a model that are fitted on this evidence.

        The key names the work and every setting that bears on it. The answer must not be changed.
        A copy of the evidence made by `dataclasses.replace` shares only the neighbour graph.
        """
        return self._memo.get(key, make)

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

    def growth(self, classes: np.ndarray, *, from_change: bool) -> tuple[np.ndarray, np.ndarray]:
        """The cells that could have gone to any of `classes`, and whether each did.

        Without `from_change`, these are the cells that stand in the classes against the land that
        could still go to them.
        """
        could_give = (self.giving & ~classes)[self.first_map] & ~self.is_protected
        if from_change and self.training is not None:
            cells = np.flatnonzero(could_give & self.scheme.visible[self.training.after])
            return cells, classes[self.training.after[cells]]
        cells = np.flatnonzero(could_give | classes[self.first_map])
        return cells, classes[self.first_map[cells]]

    def _within(self, radius: float) -> Neighbourhood:
        if wider := [built for built in list(self._built) if built >= radius]:
            return self._built[min(wider)].within(radius)
        among = self.scheme.visible[self.start] | self.scheme.visible[self.first_map]
        self._built[radius] = self.space.neighbourhood(radius, among=among)
        return self._built[radius]
