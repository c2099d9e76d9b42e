"""The loop in Python: from period to period where anything changes between them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from parcelca.engine import layout
from parcelca.engine.buffers import no_stale_buffers
from parcelca.engine.chance import demand_draw, lottery_key, run_key
from parcelca.engine.eras import Era, plan_eras
from parcelca.engine.inputs import Land, Limits, Rule, Selection
from parcelca.engine.protected import open_protected_land
from parcelca.engine.reserves import Supply
from parcelca.engine.sites import SiteLayout, no_sites
from parcelca.engine.state import (
    CLOCK,
    HANDED_OVER,
    PERIOD,
    Board,
    Ledger,
    Options,
    Phase,
    Run,
    Scratch,
)
from parcelca.engine.steps import TOLERANCE, propose_among, run_periods, undisturbed_potentials
from parcelca.runtime.memory import hand_back_freed
from parcelca.runtime.threads import map_chunks, thread_count

NO_SITES = no_sites()
LARGE = 1_000_000
FEW_LINKS = 24
MOST_TO_EXCHANGE = 300
LEAST_SLOTS_PER_THREAD = 100_000
CHUNKS_PER_THREAD = 4


@dataclass(frozen=True)
class Changes:
    """The cells that end a run in another class than they began in."""

    cells: np.ndarray
    classes: np.ndarray
    years: np.ndarray
    fallback_share: float
    """The share of the changed area that was not placed by the rule."""
    areas: np.ndarray | None = None
    """The square metres that each gave, if not all its buildable land."""
    homes: np.ndarray | None = None
    """Instalments of homes, on cells that changed and on those that were redeveloped."""

    def areas_on(self, land: Land) -> np.ndarray:
        return land.buildable[self.cells] if self.areas is None else self.areas

    def year_by_year(self, land: Land) -> tuple[np.ndarray, ...]:
        """Cells, classes, years and square metres, with a site once for each of its instalments."""
        whole = self.cells, self.classes, self.years, self.areas_on(land)
        if self.homes is None or land.housing is None:
            return whole
        is_other, homes = self.classes != land.housing.k, self.homes[self.homes["land"] > 0]
        sites = homes["cell"], np.full(len(homes), land.housing.k), homes["year"], homes["land"]
        return tuple(np.append(a[is_other], b) for a, b in zip(whole, sites, strict=True))

    def applied_to(self, start: np.ndarray) -> np.ndarray:
        """The map at the end."""
        end = start.copy()
        end[self.cells] = self.classes
        return end


class Simulation:
    """A rule on some land under a demand. `run` may be called from many threads at once."""

    def __init__(self, land: Land, rule: Rule, limits: Limits) -> None:
        if limits.is_none:
            rule = replace(rule, compete_freely=True)
        self.land, self.rule, self.limits = land, rule, limits
        ease = rule.ease(land)
        self._flows = layout.flows_of(limits, ease, rule.compete_freely)
        self._board = layout.board_of(land, self._flows, ease)
        self._supply = None
        if not rule.compete_freely:
            self._supply = Supply.of(land, self._board, self._flows, limits)
        self._ledger = layout.ledger_of(land, limits, rule.compete_freely, self._supply)
        self.cells: np.ndarray = self._board.cell
        """The cells that can change, grouped by region and starting class."""
        self._start = land.start[self.cells]
        self._protected = np.flatnonzero(land.protected[land.zone[self.cells]])
        self._influence, self._local = layout.influence_of(land, rule, len(self.cells)), None
        # Where few neighbours are summed for many cells, each run sums them anew: it is quick,
        # and a copy to start from would be among the largest arrays.
        links = np.diff(self._influence.seen_by.start).mean()
        if self._influence.unit and not (self.is_large and links <= FEW_LINKS):
            self._local = layout.local_sums(land, rule, self._influence, self.cells)
        self._eras = plan_eras(land, rule, limits, self.cells)
        self._sites = SiteLayout(land, limits, self.cells) if land.housing else None
        areas = land.buildable[self.cells]
        self._areas_differ = len(areas) > 0 and areas.max() > 1.1 * areas.min()

    @property
    def is_large(self) -> bool:
        """Whether memory, more than time, limits how many runs should go on at once."""
        return len(self.cells) >= LARGE

    def run(self, seed: int, number: int = 0) -> Changes:
        """Simulate once. The seed and the run's number fix the result."""
        board = self._board
        spread = thread_count() > 1 and len(self.cells) >= 2 * LEAST_SLOTS_PER_THREAD
        run, ledger = self._new_run(seed, number), self._new_ledger(seed, number)
        scratch, stale = layout.new_scratch(board, self._flows), no_stale_buffers()
        clock, before, rescore = np.zeros(len(CLOCK), np.int64), None, None
        for era in self._eras:
            if is_new_rule := before is None or era.scoring is not before.scoring:
                rescorer = era.scoring.rule.rescorer
                rescore = rescorer and rescorer(self.cells, number)
                run = run._replace(score=era.scoring.for_run())
            run, before = self._entering(era, before, run, ledger), era
            for first, last, options, is_rescored in era.stretches:
                if rescore and (is_new_rule or is_rescored):
                    year, is_new_rule = int(self.limits.years[first]), False
                    run.asleep[rescore(year, self._map_of(run), run.score)] = False
                    if self.is_large:
                        hand_back_freed()
                state = options, run, ledger, scratch
                while clock[PERIOD] < last:
                    stale = run_periods(board, self._influence, *state, stale, clock, last, spread)
                    if clock[HANDED_OVER]:
                        _propose_on_threads(board, *state, clock)
        if self._areas_differ and not self.rule.compete_freely:
            self._exchange_to_meet(run, ledger)
        return self._changes(run, ledger)

    def _entering(self, era: Era, before: Era | None, run: Run, ledger: Ledger) -> Run:
        """The run under an era's zoning."""
        permitted = self._with_protected(era.permitted, run, ledger)
        run = run._replace(permitted=permitted, buildable=era.buildable)
        if self._sites and (before is None or era.plan != before.plan):
            plans = (before or era).plan, era.plan
            run = run._replace(sites=self._sites.enter(run, *plans, run.now == self._start))
        run.asleep[:] = False
        return run

    def _map_of(self, run: Run) -> np.ndarray:
        changed, land_use = np.flatnonzero(run.year > 0), self.land.start.copy()
        land_use[self.cells[changed]] = run.now[changed]
        return land_use

    def _changes(self, run: Run, ledger: Ledger) -> Changes:
        changed, land = np.flatnonzero(run.now != self._start), self.land
        cells, classes, years = self.cells[changed], run.now[changed], run.year[changed]
        by_phase = ledger.by_phase.tolist()
        fallback_share = sum(by_phase[Phase.FALLBACK :]) / (sum(by_phase) or 1)
        homes, areas = self._sites.instalments(run, changed) if self._sites else None, None
        if self.builds_in_part:
            areas = land.values_in((room.buildable for room in land.rooms().values()), cells, years)
            is_site = classes == ledger.homes_class
            areas[is_site] = run.sites.state["land"][changed[is_site]]
        return Changes(cells, classes, years, fallback_share, areas, homes)

    @cached_property
    def builds_in_part(self) -> bool:
        """Whether a cell that changes may give less than `Land.buildable`."""
        rooms, most = self.land.rooms().values(), self.land.buildable
        differ = (room.buildable is not most and (room.buildable < most).any() for room in rooms)
        return self.limits.homes_class >= 0 or any(differ)

    def slots_of(self, cells: np.ndarray) -> np.ndarray:
        """Where each cell stands in `self.cells`; -1 if it cannot change."""
        return self._board.slot[cells]

    @property
    def era_years(self) -> np.ndarray:
        """The first year, then the end of each span that has one rule and one zoning."""
        return self.limits.years[[0, *(era.stretches[-1].last for era in self._eras)]]

    def potentials(self, slots: np.ndarray, k: int) -> np.ndarray:
        """[era, slot]: for a class, on the map of the start and without chance."""
        options = self._eras[0].stretches[0].options._replace(disturbance=-1.0)
        run, scratch = self._unstarted, layout.new_scratch(self._board, self._flows)
        found, zones = np.empty((len(self._eras), len(slots))), self.land.zone[self.cells[slots]]
        for row, era in zip(found, self._eras, strict=True):
            run = run._replace(score=era.scoring.at_start())
            state = self._board, self._influence, options, run, scratch
            row[:] = undisturbed_potentials(*state, slots.astype(np.int32), int(k))
            row *= (self.land.admits_under(era.plan) | self.land.may_be_opened)[:, k][zones]
        return found

    @cached_property
    def _unstarted(self) -> Run:
        """Only to be read. On a large map, making one sums all neighbourhoods."""
        return self._new_run(0, 0)

    def _new_run(self, seed: int, number: int) -> Run:
        slots, classes = len(self.cells), self.land.classes
        is_lottery = self.rule.selection == Selection.LOTTERY
        steps = len(self.limits.years) * self.rule.steps_per_period
        if self._local is None:
            local = layout.local_sums(self.land, self.rule, self._influence, self.cells)
        else:
            local = self._local.copy()
        return Run(
            key=run_key(seed, number),
            number=int(number),
            lottery_key=lottery_key(seed) if is_lottery or self._sites else np.uint64(0),
            race=layout.new_race(self.rule, self._board),
            score=np.zeros((0, classes), np.float32),
            permitted=np.ones((1, classes), bool),
            buildable=self._eras[0].buildable,
            sites=self._sites.unused(steps) if self._sites else NO_SITES,
            local=local,
            now=self._start.copy(),
            year=np.zeros(slots, np.int16),
            asleep=np.zeros(slots, bool),
            inertia=np.ones(classes),
            gap=np.zeros(classes),
        )

    def _new_ledger(self, seed: int, number: int) -> Ledger:
        if self.limits.high is None:
            return layout.unused(self._ledger)
        drawn = self.limits.drawn(demand_draw(seed, number))
        return layout.ledger_of(self.land, drawn, self.rule.compete_freely, self._supply)

    def _exchange_to_meet(self, run: Run, ledger: Ledger) -> None:
        """Admission can end on a gap that no parcel fits. Then one is exchanged for another."""
        due = ledger.limits[-1, :, -1, :-1]
        gaps = due - ledger.used[:, -1, :-1]
        is_off = abs(gaps) > TOLERANCE * due
        is_off &= np.arange(self.land.classes) != ledger.homes_class
        for region, k in np.argwhere(is_off).tolist():
            classes = self.land.classes
            slots = np.arange(*self._board.first_slot[[region * classes, (region + 1) * classes]])
            score = np.broadcast_to(run.score, (len(self.cells), classes))[slots, k]
            slots = slots[np.argsort(-score, kind="stable")]
            for room in self.land.rooms().values():  # Only those whose area is beyond doubt.
                cells = self.cells[slots]
                slots = slots[room.buildable[cells] == self.land.buildable[cells]]
            now, start, zone = run.now[slots], self._start[slots], self.land.zone[self.cells[slots]]
            admits = np.logical_and.reduce([self.land.admits, *self.land.later_admits.values()])
            leaving = slots[(now == k) & (start != k)][::-1][:MOST_TO_EXCHANGE, None]
            joining = slots[(now == start) & admits[zone, k]][:MOST_TO_EXCHANGE]
            old, new = (self.land.buildable[self.cells[some]] for some in (leaving, joining))
            meets = abs(gaps[region, k] + old - new) <= TOLERANCE * due[region, k]
            pairs = np.argwhere(meets & (self._start[leaving] == self._start[joining]))
            if len(pairs):  # The pair that strays least from the order of the scores.
                nth_leaving, nth_joining = pairs[pairs.sum(axis=1).argmin()]
                out, into = leaving[nth_leaving, 0], joining[nth_joining]
                run.now[into], run.year[into], run.now[out] = k, run.year[out], self._start[out]

    def _with_protected(self, permitted: np.ndarray, run: Run, ledger: Ledger) -> np.ndarray:
        """Zoning with the protected cells that this run opens."""
        if not len(self._protected):
            return permitted
        permitted = np.broadcast_to(permitted, (len(self.cells), self.land.classes)).copy()
        quotas = self.land.protected_share * ledger.net
        if ledger.homes_class >= 0:
            quotas[ledger.homes_class] = 0  # Protected land has no capacity.
        group = np.searchsorted(self._board.first_slot, self._protected, side="right") - 1
        for k in np.flatnonzero(quotas > 0).tolist():
            slots = self._protected[self._flows[group, k]]
            opened = open_protected_land(
                self.cells[slots], self.land.buildable, quotas[k], run.key, k
            )
            permitted[slots[opened], k] = True
        return permitted


def _propose_on_threads(
    board: Board, options: Options, run: Run, ledger: Ledger, scratch: Scratch, clock: np.ndarray
) -> None:
    """Queue one step's proposals exactly as one thread would.

    Each chunk of slots fills its own stretch of every queue; then the gaps are closed.
    """
    first, sizes = board.first_slot[:-1], np.diff(board.first_slot)

    def propose(slots: slice) -> Scratch:
        own = scratch._replace(
            potential=_apart(scratch.potential),
            drawn_for=scratch.drawn_for.copy(),
            threshold=scratch.threshold.copy(),
            wanted=_apart(scratch.wanted),
            updating=np.empty_like(scratch.updating),
            queue_start=scratch.queue_start + (slots.start - first).clip(0, sizes)[:, None],
            queue_size=np.zeros_like(scratch.queue_size),
        )
        propose_among(board, options, run, ledger, own, clock, slots.start, slots.stop)
        return own

    size = -(-len(board.cell) // (CHUNKS_PER_THREAD * thread_count()))
    for own in map_chunks(propose, len(board.cell), size):
        for queue in zip(*own.queue_size.nonzero(), strict=True):
            count, source = own.queue_size[queue], own.queue_start[queue]
            target = scratch.queue_start[queue] + scratch.queue_size[queue]
            for column in (scratch.priority, scratch.proposer):
                column[target : target + count] = column[source : source + count]
            scratch.queue_size[queue] += count


def _apart(values: np.ndarray) -> np.ndarray:
    """A copy with room after it, which keeps the arrays of two threads out of one cache line."""
    return np.append(values, np.zeros(128, values.dtype))[: len(values)]
