"""From a study's inputs to its plans, with the capacity of the cells that are simulated."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from parcelca.config.planning import ANY_ZONE, ZoneRule
from parcelca.engine.inputs import Housing
from parcelca.errors import InputError, listed
from parcelca.io.inputs import Inputs
from parcelca.io.past_building import past_cases, recent_building
from parcelca.planning.capacity import (
    NEW_STREET,
    Allowance,
    Parcels,
    measure_capacity,
    measure_pieces,
)
from parcelca.planning.past_homes import RecentLots, housing_from
from parcelca.planning.plan import Plan
from parcelca.space.parcels import ParcelSpace
from parcelca.space.streets import frontages
from parcelca.space.tracts import TractSpace

SAMPLE, FEWEST_IN_SAMPLE = 200, 20
"""Of the lots with homes, which tell whether the streets are complete."""


@dataclass(frozen=True, eq=False)
class Planner:
    """`lots` are a study's inputs on today's cells, and `cells` the same on those simulated."""

    lots: Inputs
    cells: Inputs

    @cached_property
    def plans(self) -> dict[int | None, Plan]:
        """By the year from which each holds. The first has none."""
        last = self.lots.study.run.simulate[1]
        later = {year: case for year, case in self.cells.later.items() if year <= last}
        return {year: self._plan(case) for year, case in ({None: self.cells} | later).items()}

    @cached_property
    def housing(self) -> Housing | None:
        if (homes := self.lots.homes) is None:
            return None
        cases = past_cases(self.lots, homes, self._recent)
        return housing_from(cases, homes.k, self.lots.space.has_form)

    @cached_property
    def standing(self) -> np.ndarray:
        """The homes on each simulated cell at the start."""
        assert self.lots.homes is not None
        homes, space = self.lots.homes.standing(self.lots.start), self.cells.space
        return np.bincount(space.tract, homes) if isinstance(space, TractSpace) else homes

    def demand_in_area(self) -> np.ndarray | None:
        """Each class's change in square metres. For homes it is a guess, by the room for them."""
        if (demand := self.cells.demand) is None or (k := demand.homes_class) < 0:
            return None if demand is None else demand.total
        total, room = demand.total, self.plans[None].room
        is_open = self.cells.scheme.convertible[self.cells.start, k] & (room.capacity > 0)
        total[k] *= max(room.buildable.sum(where=is_open), 1) / max(
            room.capacity.sum(), total[k], 1
        )
        return total

    def rules_of(self, case: Inputs) -> list[list[ZoneRule]]:
        """For each of its zones, the stated rules that apply.

        A rule without a density takes that of the zone that it is like, or else of any zone.
        """
        assert case.homes is not None
        rules, likes = case.homes.rules, case.likes

        def completed(rule: ZoneRule, usual: ZoneRule | None) -> ZoneRule:
            if usual is None or rule.states_density:
                return rule
            return usual.model_copy(update=rule.model_dump(exclude_unset=True, exclude_none=True))

        def rules_in(zones: frozenset[str]) -> list[ZoneRule]:
            found = []
            for name in sorted(zones or {""}):
                own, like = rules.get(name), rules.get(likes.get(name, name))
                if rule := own or like:
                    found.append(completed(rule, like))
            if any(rule.states_density for rule in found) or ANY_ZONE not in rules:
                return found
            return [completed(rule, rules[ANY_ZONE]) for rule in found or [ZoneRule()]]

        return [rules_in(zones) for zones in case.zoning.sets]

    def recent_lots_of(self, case: Inputs) -> list[RecentLots | None]:
        """For each of its zones. None if no home stands."""
        names, likes = [*self.lots.zoning.names, ""], case.likes
        by_name = dict(zip(names, self._recent, strict=False))
        of_town = self._recent[-1] if self._recent else None
        return [by_name.get(likes.get(n, n), of_town) for n in (*case.zoning.names, "")]

    @cached_property
    def has_streets(self) -> bool:
        """Whether they are known well enough to tell frontage. Lots with homes have a street."""
        space, homes = self.cells.space.uncut()[0], self.lots.homes
        if homes is None or not isinstance(space, ParcelSpace):
            return False
        built = np.flatnonzero(self.cells.start == homes.k)
        if len(built) >= FEWEST_IN_SAMPLE:
            return bool((self._frontage(built[:: len(built) // SAMPLE + 1]) > 0).mean() > 0.5)
        return bool(
            self._frontage(np.flatnonzero(self.cells.scheme.visible[self.cells.start])).any()
        )

    @property
    def last(self) -> Inputs:
        """As they stand in the last year."""
        year = [*self.plans][-1]
        return self.cells if year is None else self.cells.later[year]

    @cached_property
    def _recent(self) -> list[RecentLots]:
        assert self.lots.homes is not None
        return recent_building(self.lots, self.lots.homes)

    def _plan(self, case: Inputs) -> Plan:
        plan = Plan(case.zoning, case.buildable, case.space.areas)
        if case.homes is None:
            return plan
        stated, parcels = self.rules_of(case), self._parcels(case)
        land = case.buildable.areas * ~case.buildable.is_closed
        is_used = np.bincount(case.zoning.zone, parcels.is_open * land, len(stated)) > 0
        rules: list[list[Allowance]] = []
        for z, (own, recent) in enumerate(zip(stated, self.recent_lots_of(case), strict=True)):
            dense = [r.model_dump(exclude={"like", "redevelop"}) for r in own if r.states_density]
            is_admitted = case.zoning.admits[z, case.homes.k]
            if is_admitted and is_used[z] and not dense and recent is None:
                zone = listed(case.zoning.names[z : z + 1] or [ANY_ZONE])
                raise InputError(
                    f"homes.zones: no home stands to take a density from. Give {zone} a rule."
                )
            dense = dense or ([{"recent_m2": recent.m2_per_home}] if recent else [])
            rules.append([Allowance(**rule) for rule in dense] if is_admitted else [])
        has_demand = case.demand is not None and case.demand.homes_class >= 0
        rates = [max((r.redevelop for r in own), default=0) if has_demand else 0 for own in stated]
        zoned = land, case.zoning.zone, rules, np.array(rates)
        if isinstance(parcel := case.space.uncut()[1], slice):
            return replace(plan, capacity=measure_capacity(parcels, *zoned))
        return replace(plan, capacity=measure_pieces(parcels, parcel, *zoned))

    def _parcels(self, case: Inputs) -> Parcels:
        assert case.homes is not None
        homes, space, start = case.homes, case.space, self.cells.start
        is_cheap = homes.is_cheap
        if isinstance(space, TractSpace):
            is_cheap = np.bincount(space.tract, np.broadcast_to(is_cheap, space.tract.shape)) > 0

        def width(cells: np.ndarray) -> np.ndarray:
            if not space.has_form:
                return np.full(len(cells), np.inf)
            whole, own = space.uncut()[0], space.parents_of(cells)
            return 2 * whole.areas[own] / shapely.length(whole.shapes(own))

        def frontage(cells: np.ndarray) -> np.ndarray:
            return self._frontage(cells, case)

        return Parcels(
            areas=space.areas,
            standing=self.standing,
            is_open=case.scheme.convertible[start, homes.k],
            is_built=homes.built_classes[start],
            is_cheap=is_cheap,
            are_whole=space.has_form,
            width=width,
            frontage=frontage if self.has_streets else None,
        )

    def _frontage(self, cells: np.ndarray, case: Inputs | None = None) -> np.ndarray:
        """A piece has that of its parcel."""
        case = case or self.cells
        assert case.homes is not None
        streets, own = case.homes.streets, case.space.parents_of(cells)
        parcels, parcel = case.space.uncut()
        assert isinstance(parcels, ParcelSpace)
        known = streets.frontages.setdefault(parcels, np.full(parcels.size, np.nan))
        if len(new := np.unique(own[np.isnan(known[own])])):
            is_street = np.zeros(parcels.size, bool)
            is_street[parcel] = case.scheme.having("ignored")[self.cells.start]
            cadastre = None if streets.are_all else is_street
            known[new] = frontages(parcels, new, cadastre, streets.shapes, NEW_STREET)
        return known[own]
