"""The loop in Python: lay the inputs out for the kernels once, then run as often as asked."""

from dataclasses import dataclass, replace

import numpy as np

from parcelca.engine.buffers import no_stale_buffers
from parcelca.engine.chance import run_key
from parcelca.engine.inputs import UNLIMITED, Demand, Land, Rule, Schedule, Selection
from parcelca.engine.local import FULL_SCALE, sum_neighbours
from parcelca.engine.protected import open_protected_land
from parcelca.engine.state import Board, Influence, Ledger, Options, Phase, Run, Scratch
from parcelca.engine.steps import run_periods, undisturbed_potentials
from parcelca.errors import InputError
from parcelca.space.neighbourhood import no_links
from parcelca.threads import in_chunks

BY_CHANCE = (Schedule.ALPHA_ASYNCHRONOUS, Schedule.ACCA)


@dataclass(frozen=True)
class Changes:
    """The cells that end a run in another class than they began in."""

    cells: np.ndarray
    classes: np.ndarray
    years: np.ndarray
    fallback_share: float
    """The share of the changed area that was not placed by the rule."""

    def applied_to(self, start: np.ndarray) -> np.ndarray:
        """The map at the end."""
        end = start.copy()
        end[self.cells] = self.classes
        return end


class Simulation:
    """A rule on some land under a demand. `run` may be called from many threads at once."""

    def __init__(self, land: Land, rule: Rule, demand: Demand) -> None:
        if demand.is_none:
            rule = replace(rule, compete_freely=True)
        self.land, self.rule, self.demand = land, rule, demand
        self._options = _options_of(rule)
        self._stretches = _stretches_of(rule, demand, self._options)
        ease = rule.ease(land)
        self._limits, self._flows = _limits_and_flows(demand, ease, rule.compete_freely)
        self._board = _board_of(land, self._flows, ease)
        self.cells: np.ndarray = self._board.cell
        """The cells that can change, grouped by starting class."""
        self._start = land.start[self.cells]
        self._permitted = land.admits[land.zone[self.cells]]
        self._protected = np.flatnonzero(land.protected[land.zone[self.cells]])
        self._influence, self._local = _local_term_of(land, rule, self.cells)
        self._score = np.empty((len(self.cells), land.classes), np.float32)

        def score(slots: slice) -> None:
            self._score[slots] = rule.score(self.cells[slots])

        if len(self.cells):
            in_chunks(score, len(self.cells), 50_000)

    def run(self, seed: int, number: int = 0) -> Changes:
        """Simulate once. The seed and the run's number fix the result."""
        run, ledger = self._new_run(run_key(seed, number)), self._new_ledger()
        board, influence, scratch = self._board, self._influence, self._new_scratch()
        rescore = self.rule.rescorer and self.rule.rescorer(self.cells, number)
        stale = no_stale_buffers()
        for first, last, options in self._stretches:
            if rescore:
                classes = self.land.start.copy()
                classes[self.cells] = run.now
                rescore(int(self.demand.years[first]), classes, run.score)
            stale = run_periods(board, influence, options, run, ledger, scratch, stale, first, last)
        changed = np.flatnonzero(run.now != self._start)
        by_phase = ledger.by_phase.tolist()
        fallback_share = sum(by_phase[Phase.FALLBACK :]) / (sum(by_phase) or 1)
        return Changes(self.cells[changed], run.now[changed], run.year[changed], fallback_share)

    def slots_of(self, cells: np.ndarray) -> np.ndarray:
        """Where each cell stands in `self.cells`; -1 if it cannot change."""
        return self._board.slot[cells]

    def potentials(self, slots: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The potential of each slot for the class beside it, at the start and without chance."""
        run = self._new_run(np.uint64(0))._replace(permitted=np.ones_like(self._permitted))
        options = self._options._replace(disturbance=-1.0)
        state = self._board, self._influence, options, run, self._new_scratch()
        return undisturbed_potentials(*state, slots.astype(np.int64), classes.astype(np.int64))

    def _new_run(self, key: np.uint64) -> Run:
        classes = self.land.classes
        return Run(
            key=key,
            score=self._score if self.rule.rescorer is None else self._score.copy(),
            permitted=self._permitted_in_run(key),
            local=self._local.copy() if self._influence.unit else self._local,
            now=self._start.copy(),
            year=np.zeros(len(self.cells), np.int16),
            inertia=np.ones(classes),
            gap=np.zeros(classes),
        )

    def _permitted_in_run(self, key: np.uint64) -> np.ndarray:
        if not len(self._protected):
            return self._permitted
        permitted, quotas = self._permitted.copy(), self.land.protected_share * self.demand.net
        for k in np.flatnonzero(quotas > 0).tolist():
            slots = self._protected[self._flows[self._start[self._protected], k]]
            opened = open_protected_land(self.cells[slots], self.land.areas, quotas[k], key, k)
            permitted[slots[opened], k] = True
        return permitted

    def _new_ledger(self) -> Ledger:
        released, used = np.zeros((2, *self._limits.shape[1:]))
        years, net = self.demand.years, self.demand.net.astype(float)
        return Ledger(years, self._limits, net, released, used, np.zeros(len(Phase)))

    def _new_scratch(self) -> Scratch:
        # A queue has room for every slot of its class, but only the part in use takes up memory.
        room = self._flows * np.diff(self._board.first_slot)[:, None]
        ends = room.cumsum().reshape(room.shape)
        local_base, local_slope, potential = np.zeros((3, self.land.classes))
        return Scratch(
            local_base=local_base,
            local_slope=local_slope,
            potential=potential,
            wanted=np.zeros(self.land.classes, bool),
            queue_start=ends - room,
            queue_room=room,
            queue_size=np.zeros_like(room),
            priority=np.empty(ends[-1, -1]),
            proposer=np.empty(ends[-1, -1], np.int32),
            changed=np.empty(len(self.cells), np.int32),
            was=np.empty(len(self.cells), np.uint8),
        )


def _options_of(rule: Rule) -> Options:
    if rule.selection >= Selection.RANKED:
        name = rule.selection.name.lower()
        if rule.schedule == Schedule.FULLY_ASYNCHRONOUS or rule.compete_freely:
            raise InputError(
                f"selection '{name}' shares out a demand among many cells, so it goes with neither "
                "the fully asynchronous schedule, nor free competition, nor the demand 'none'. "
                "Use the selection 'roulette' or 'highest'."
            )
    return Options(
        schedule=int(rule.schedule),
        synchrony=float(rule.synchrony) if rule.schedule in BY_CHANCE else 1.0,
        selection=int(rule.selection),
        threshold=float(rule.threshold),
        steps=int(rule.steps_per_period),
        rescale_local=rule.rescale_local,
        disturbance=-1.0 if rule.disturbance is None else float(rule.disturbance),
        add_disturbance=rule.add_disturbance,
        compete_freely=rule.compete_freely,
    )


def _stretches_of(rule: Rule, demand: Demand, options: Options) -> list[tuple[int, int, Options]]:
    """The periods, from and up to, that run without a return to Python, and their options."""
    lengths = np.diff(demand.years) / rule.period_years
    if rule.rescorer is None and rule.period_years == 1:
        return [(0, len(lengths), options)]
    shares = lengths if demand.is_none else np.ones(len(lengths))
    return [
        (period, period + 1, options._replace(synchrony=options.synchrony * share))
        for period, share in enumerate(shares.tolist())
    ]


def _limits_and_flows(
    demand: Demand, ease: np.ndarray, compete_freely: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The limits in force, and [starting class, k]: whether such a cell can ever turn into k."""
    convertible = (ease > 0) & ~np.eye(len(ease), dtype=bool)
    if compete_freely:
        reachable = np.outer(convertible.any(axis=1), convertible.any(axis=0))
        return np.full_like(demand.limits, UNLIMITED), reachable
    asked = demand.limits[-1] > 0
    flows = convertible & asked[:-1, :-1] & asked[-1, :-1] & asked[:-1, -1:]
    return np.ascontiguousarray(demand.limits), flows


def _board_of(land: Land, flows: np.ndarray, ease: np.ndarray) -> Board:
    movable = (flows @ land.may_admit.T)[land.start, land.zone]
    groups = [np.flatnonzero(movable & (land.start == m)) for m in range(land.classes)]
    cell = np.concatenate(groups, dtype=np.int32)
    slot = np.full(len(land.start), -1, np.int32)
    slot[cell] = np.arange(len(cell), dtype=np.int32)
    first_slot = np.cumsum([0, *map(len, groups)], dtype=np.int64)
    smallest = np.array([land.areas[group].min() if len(group) else 0.0 for group in groups])
    return Board(cell, slot, first_slot, smallest, land.areas, ease)


def _local_term_of(land: Land, rule: Rule, cells: np.ndarray) -> tuple[Influence, np.ndarray]:
    seen_area, local = np.zeros(len(cells)), np.zeros((len(cells), land.classes), np.int32)
    weight = np.ones(land.classes) if rule.local_weights is None else rule.local_weights
    if rule.neighbourhood is None or rule.effect is None:
        nobody = no_links(len(land.start))
        return Influence(nobody, np.zeros((1, 1, 1)), seen_area, weight, 0.0), local
    unit = (float(np.abs(rule.effect).max()) or 1.0) / FULL_SCALE
    effect, sees = np.ascontiguousarray(rule.effect / unit), rule.neighbourhood.adjacency

    def fill(slots: slice) -> None:
        around = sees, land.start, land.areas, land.visible, effect
        sum_neighbours(cells[slots], *around, seen_area[slots], local[slots])

    in_chunks(fill, len(cells), 20_000)
    seen_by = rule.neighbourhood.transposed().adjacency
    return Influence(seen_by, effect, seen_area, weight, unit), local
