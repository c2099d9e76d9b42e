"""All that holds from some year on, and the engine's land under one plan after another."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from parcelca.engine.inputs import Housing, Land, Room
from parcelca.factors.classes import ClassScheme
from parcelca.planning.capacity import Capacity
from parcelca.planning.constraints import Buildable, is_sliver
from parcelca.planning.zoning import Zoning
from parcelca.settings import is_same


class Obstacle(IntEnum):
    """What keeps classes off a cell that its zone would admit."""

    NONE = 0
    NO_CAPACITY = 1
    LANDLOCKED = 2
    PROTECTED = 3  # But `protected_development` may open it.
    CLOSED = 4


@dataclass(frozen=True, eq=False)
class Plan:
    """Zoning, what it and the constraints leave to build on, and the homes that may stand there."""

    zoning: Zoning
    buildable: Buildable
    cell_areas: np.ndarray
    capacity: Capacity | None = None

    @cached_property
    def may_be_opened(self) -> np.ndarray:
        """The protected cells on which `protected_development` may build."""
        if not self.zoning.protected_share.any():
            return np.zeros(0, int)
        cells = np.flatnonzero(self.buildable.is_closed)
        return cells[~is_sliver(self.buildable.unconstrained[cells], self.cell_areas[cells])]

    @cached_property
    def room(self) -> Room:
        areas, opened = self.buildable.areas, self.may_be_opened
        if len(opened):
            areas = areas.copy()
            areas[opened] = self.buildable.unconstrained[opened]
        if self.capacity is None:
            return Room(areas)
        return Room(areas, self.capacity.available, self.capacity.redevelop)

    def admission(self, scheme: ClassScheme, homes: int) -> tuple[np.ndarray, ...]:
        """Each cell's kind of land; by kind, the classes that it admits and if it may be opened."""
        zoning, capacity = self.zoning, self.capacity
        if capacity is None and not self.buildable.is_closed.any():
            return zoning.zone, zoning.admits, np.zeros(len(zoning.admits), bool)
        allows = np.ones((len(Obstacle), scheme.size), bool)
        allows[Obstacle.PROTECTED :] = False
        kind = np.zeros(len(zoning.zone), np.min_scalar_type(len(zoning.admits) * len(Obstacle)))
        if capacity is not None:
            allows[Obstacle.NO_CAPACITY :, homes] = False
            allows[Obstacle.LANDLOCKED, scheme.having("urban")] = False
            kind[capacity.available == 0] = Obstacle.NO_CAPACITY
            kind[capacity.is_landlocked] = Obstacle.LANDLOCKED
        kind[self.buildable.is_closed] = Obstacle.CLOSED
        kind[self.may_be_opened] = Obstacle.PROTECTED
        kind += zoning.zone.astype(kind.dtype) * len(Obstacle)
        admits = (zoning.admits[:, None] & allows).reshape(-1, scheme.size)
        return kind, admits, np.arange(len(admits)) % len(Obstacle) == Obstacle.PROTECTED

    def is_alike(self, other: Plan, scheme: ClassScheme, start: np.ndarray) -> bool:
        """Whether both let the same happen on the land that can change."""
        cells, found = scheme.gives[start], []
        for plan in (self, other):
            zoning, room = plan.zoning, plan.room
            is_open = cells & ~plan.buildable.is_closed
            admits = np.packbits(zoning.admits, axis=1)[zoning.zone[is_open]]
            found.append((is_open, admits, room.buildable[is_open], room.capacity, room.redevelop))
        return is_same(*found)


def land_under(
    first: Plan,
    later: Mapping[int, Plan],
    start: np.ndarray,
    scheme: ClassScheme,
    housing: Housing | None = None,
) -> Land:
    """The engine's zones are the combinations of kinds of land that a cell passes through."""
    homes = housing.k if housing else -1
    kind, admits, protected = first.admission(scheme, homes)
    others = {year: plan.admission(scheme, homes) for year, plan in later.items()}
    zone, example = kind, None
    for other, its_admits, _ in others.values():
        pairs = zone.astype(np.int64) * len(its_admits) + other
        _, example, zone = np.unique(pairs, return_index=True, return_inverse=True)
    own = slice(None) if example is None else kind[example]
    return Land(
        start=start,
        areas=first.cell_areas,
        visible=scheme.visible,
        convertible=scheme.convertible,
        zone=zone,
        admits=admits[own],
        protected=protected[own],
        protected_share=first.zoning.protected_share,
        later_admits={year: its[other[example]] for year, (other, its, _) in others.items()},
        first_room=first.room,
        later_rooms={year: plan.room for year, plan in later.items()},
        housing=housing,
    )
