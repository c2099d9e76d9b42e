"""Laying out the sites for homes: once for all runs, then for each run and each change of plan."""

from typing import NamedTuple

import numpy as np

from parcelca.engine.chance import thresholds
from parcelca.engine.homes import homes_on_whole_cells
from parcelca.engine.inputs import Land, Limits, Room
from parcelca.engine.state import (
    INSTALMENT,
    LOGGED,
    SITE,
    SITE_STATE,
    TURNS,
    WAITING,
    Run,
    Sites,
)
from parcelca.runtime.memory import sparsely_used


class Offer(NamedTuple):
    """The sites under one plan."""

    fixed: np.ndarray
    redevelop: np.ndarray  # For each built parcel, its multiple of an empty lot's chance.


def no_sites() -> Sites:
    return Sites(
        cases=np.ones((1, 2)),
        fixed=np.zeros(0, SITE),
        state=np.zeros(0, SITE_STATE),
        begun=np.zeros(0, np.int32),
        waiting=np.zeros(0, WAITING),
        turns=np.zeros(0, TURNS),
        log=np.zeros(0, INSTALMENT),
        counts=np.zeros(2, np.int64),
    )


class SiteLayout:
    """The sites are the slots, and after them the built parcels that any plan lets redevelop."""

    def __init__(self, land: Land, limits: Limits, slots: np.ndarray) -> None:
        assert land.housing is not None
        self.land, self.housing, self.slots = land, land.housing, len(slots)
        self.has_demand, self.regions = limits.homes_class >= 0, limits.areas.shape[1]
        rooms = [land.room, *land.later_rooms.values()]
        may_redevelop = np.any([room.redevelop > 0 for room in rooms], axis=0) & self.has_demand
        self.cells = np.append(slots, np.flatnonzero(may_redevelop))
        self.offers = {year: self._offer(room) for year, room in land.rooms().items()}
        # An instalment finishes a site, meets what is due, or has at least one home.
        capacity = sum(offer.fixed["capacity"].sum() for offer in self.offers.values())
        asked = limits.drawn(1).areas[-1, :, -1, limits.homes_class].sum()
        self.most_instalments = int(3 * len(self.cells) * len(rooms) + min(asked, capacity))

    def _offer(self, room: Room) -> Offer:
        fixed, cells = np.zeros(len(self.cells), SITE), self.cells
        fixed["cell"], fixed["region"] = cells, self.land.region_of(cells)
        fixed["capacity"] = room.capacity[cells]
        fixed["land"][: self.slots] = room.buildable[cells[: self.slots]]
        fixed["first_case"], fixed["cases"] = self.housing.cases_for(room.buildable[cells])
        parts = np.append(0, self.housing.cases[:, 1].cumsum())
        first, count = fixed["first_case"], fixed["cases"]
        fixed["usual_part"] = (parts[first + count] - parts[first]) / count
        return Offer(
            fixed, np.broadcast_to(room.redevelop, room.capacity.shape)[cells[self.slots :]]
        )

    def unused(self, steps: int) -> Sites:
        """For a run of so many scheduled steps."""
        sites = no_sites()._replace(cases=self.housing.cases)
        if not self.has_demand:
            return sites
        return sites._replace(
            state=np.zeros(len(self.cells), SITE_STATE),
            begun=np.empty(len(self.cells), np.int32),
            turns=np.zeros(self.regions, TURNS),
            log=sparsely_used(self.most_instalments + 2 * steps * self.regions, INSTALMENT),
        )

    def enter(self, run: Run, before: int | None, year: int | None, is_empty: np.ndarray) -> Sites:
        """The run's sites under the plan of a year, after that of the year `before`."""
        sites, (fixed, redevelop) = run.sites, self.offers[year]
        if not (self.has_demand and len(redevelop)):
            return sites._replace(fixed=fixed)
        built, state, turns = fixed[self.slots :], sites.state[self.slots :], sites.turns
        state["worn"] += self.offers[before].redevelop * turns["clock"][built["region"]]
        members = np.flatnonzero((redevelop > 0) & (state["built"] == 0))
        draws = run.lottery_key, run.number, self.housing.k, built["cell"][members]
        turn = (thresholds(*draws) - state["worn"][members]) / redevelop[members]
        order = np.lexsort((turn, built["region"][members]))
        waiting = np.empty(len(members), WAITING)
        waiting["site"], waiting["turn"] = self.slots + members[order], turn[order]
        ends = np.searchsorted(built["region"][members[order]], np.arange(self.regions + 1))
        turns["next"], turns["last"], turns["clock"] = ends[:-1], ends[1:], 0
        lots = fixed[: self.slots]
        is_lot = is_empty & (lots["capacity"] > 0)
        turns["empty"] = np.bincount(lots["region"][is_lot], minlength=self.regions).clip(1)
        return sites._replace(fixed=fixed, waiting=waiting)

    def instalments(self, run: Run, changed: np.ndarray) -> np.ndarray:
        """The homes of a finished run. `changed` are its slots."""
        if self.has_demand:
            return run.sites.log[: run.sites.counts[LOGGED]].copy()
        slots = changed[run.now[changed] == self.housing.k]
        found, plans = np.zeros(len(slots), INSTALMENT), self.land.plan_in(run.year[slots])
        found["cell"], found["year"] = self.cells[slots], run.year[slots]
        for nth, (fixed, _) in enumerate(self.offers.values()):
            sites, own = run.sites._replace(fixed=fixed), slots[plans == nth]
            homes = homes_on_whole_cells(sites, run.key, own, self.housing.whole_homes)
            found["homes"][plans == nth], found["land"][plans == nth] = homes, fixed["land"][own]
        return found
