"""Laying the engine's inputs out as the named tuples that kernels take."""

import math
from functools import reduce

import numpy as np

from parcelca.engine.admission import with_slack
from parcelca.engine.inputs import (
    UNLIMITED,
    Land,
    Limits,
    Room,
    Rule,
    Schedule,
    Selection,
    conversions,
    equal_scores,
)
from parcelca.engine.local import FULL_SCALE, sum_neighbours
from parcelca.engine.lottery import BINS_PER_OCTAVE, LOWEST_OCTAVE
from parcelca.engine.reserves import Supply, no_reserves
from parcelca.engine.state import Board, Influence, Ledger, Options, Phase, Race, Scratch
from parcelca.errors import InputError
from parcelca.runtime.memory import sparsely_used
from parcelca.runtime.threads import map_chunks
from parcelca.space.neighbourhood import no_links

BY_CHANCE = (Schedule.ALPHA_ASYNCHRONOUS, Schedule.ACCA)
SLOTS_PER_BATCH = 1024


def check_dynamics(
    schedule: Schedule, selection: Selection, compete_freely: bool, in_homes: bool, by_region: bool
) -> None:
    """Refuse what does not go together. The last two describe the demand."""
    is_one_by_one = schedule == Schedule.FULLY_ASYNCHRONOUS
    if selection >= Selection.RANKED and (is_one_by_one or compete_freely):
        raise InputError(
            f"selection '{selection.name.lower()}' shares out a demand among many cells, so "
            "it goes with neither the fully asynchronous schedule, nor free competition, nor the "
            "demand 'none'. Use the selection 'roulette' or 'highest'."
        )
    if compete_freely and (in_homes or by_region):
        kind = "in homes" if in_homes else "by region"
        raise InputError(f"free competition cannot keep to a demand {kind}. Drop one of them.")


def options_of(rule: Rule, limits: Limits) -> Options:
    in_homes, by_region = limits.homes_class >= 0, limits.areas.shape[1] > 1
    check_dynamics(rule.schedule, rule.selection, rule.compete_freely, in_homes, by_region)
    is_lottery = rule.selection == Selection.LOTTERY
    chance_wakes = rule.disturbance is not None and (rule.add_disturbance or is_lottery)
    return Options(
        schedule=int(rule.schedule),
        synchrony=float(rule.synchrony) if rule.schedule in BY_CHANCE else 1.0,
        selection=int(rule.selection),
        years_per_draw=1 if limits.is_none else int(rule.period_years),
        steps=int(rule.steps_per_period),
        rescale_local=rule.rescale_local,
        disturbance=-1.0 if rule.disturbance is None else float(rule.disturbance),
        add_disturbance=rule.add_disturbance,
        compete_freely=rule.compete_freely,
        may_sleep=not (rule.rescale_local or chance_wakes),
    )


def flows_of(limits: Limits, ease: np.ndarray, compete_freely: bool) -> np.ndarray:
    """[group, k]: whether a cell of the group can ever turn into k."""
    convertible = conversions(ease)
    if compete_freely:
        return np.outer(convertible.any(axis=1), convertible.any(axis=0))
    asked = limits.drawn(0.5).areas[-1] > 0
    flows = convertible & asked[:, :-1, :-1] & asked[:, -1:, :-1] & asked[:, :-1, -1:]
    return flows.reshape(-1, len(ease))


def board_of(land: Land, flows: np.ndarray, ease: np.ndarray) -> Board:
    group = land.groups()
    cell = np.flatnonzero((flows @ land.may_admit.T)[group, land.zone]).astype(np.int32)
    cell = cell[np.argsort(group[cell], kind="stable")]
    slot = np.full(len(land.start), -1, np.int32)
    slot[cell] = np.arange(len(cell), dtype=np.int32)
    first_slot = np.searchsorted(group[cell], np.arange(len(flows) + 1, dtype=group.dtype))
    smallest, filled = np.zeros(len(flows)), np.diff(first_slot) > 0
    given = [room.buildable[cell] for room in land.rooms().values()]
    least = reduce(np.minimum, (np.where(areas > 0, areas, UNLIMITED) for areas in given))
    smallest[filled] = np.minimum.reduceat(least, first_slot[:-1][filled])
    return Board(
        cell, slot, land.region_of(cell), first_slot.astype(np.int64), smallest, land.areas, ease
    )


def influence_of(land: Land, rule: Rule, slots: int) -> Influence:
    """How changes spread. Its `seen_area` is filled by `local_sums`."""
    seen_area = np.zeros(slots, np.float32)
    weight = np.ones(land.classes) if rule.local_weights is None else rule.local_weights
    if rule.neighbourhood is None or rule.effect is None:
        return Influence(no_links(len(land.start)), np.zeros((1, 1, 1)), seen_area, weight, 0.0)
    unit = (float(np.abs(rule.effect).max()) or 1.0) / FULL_SCALE
    effect, seen_by = np.ascontiguousarray(rule.effect / unit), rule.neighbourhood.transposed()
    return Influence(seen_by.adjacency, effect, seen_area, weight, unit)


def local_sums(land: Land, rule: Rule, influence: Influence, cells: np.ndarray) -> np.ndarray:
    """The cells' sums at the start."""
    local = np.zeros((len(cells), land.classes), np.int32)
    if rule.neighbourhood is not None and influence.unit:
        sees = rule.neighbourhood.adjacency
        around = sees, land.start, land.areas, land.visible, influence.effect

        def fill(slots: slice) -> None:
            sum_neighbours(cells[slots], *around, influence.seen_area[slots], local[slots])

        map_chunks(fill, len(cells), 20_000)
    return local


def scores_of(rule: Rule, cells: np.ndarray, classes: int) -> np.ndarray:
    if rule.score is equal_scores and rule.rescorer is None:
        return np.ones((1, classes), np.float32)
    score = np.empty((len(cells), classes), np.float32)

    def fill(slots: slice) -> None:
        score[slots] = rule.score(cells[slots])

    if len(cells):
        map_chunks(fill, len(cells), 50_000)
    return score


def permitted_of(admits: np.ndarray, zone: np.ndarray) -> np.ndarray:
    """[slot, k], or a single row where the slots' zones all agree."""
    rows = np.unique(admits[np.flatnonzero(np.bincount(zone))], axis=0)
    return rows if len(rows) == 1 else admits[zone]


def buildable_of(room: Room, cells: np.ndarray) -> np.ndarray:
    """For each slot, or a single value where all agree."""
    areas = room.buildable[cells].astype(float, copy=False)
    return areas[:1].copy() if (areas == areas[:1]).all() else areas


def ledger_of(land: Land, limits: Limits, compete_freely: bool, supply: Supply | None) -> Ledger:
    """A ledger with nothing used. Runs may share it, apart from what `unused` renews."""
    gains = limits.areas[:, :, -1, :-1]
    is_asked = (np.diff(gains, axis=0) > 0) | (gains[1:] >= UNLIMITED)
    areas = limits.areas
    if compete_freely:
        areas = Limits.none(limits.years, len(limits.net)).areas
        is_asked[:] = is_asked.any(axis=2, keepdims=True)
    return Ledger(
        years=limits.years.astype(np.int64),
        limits=np.ascontiguousarray(areas),
        most=with_slack(areas[-1]),
        net=limits.net.astype(float),
        is_asked=np.ascontiguousarray(is_asked),
        is_deadline=np.isin(limits.years[1:], limits.deadlines),
        reserves=supply.reserves(areas[-1]) if supply else no_reserves(),
        released=np.zeros(areas.shape[1:]),
        used=np.zeros(areas.shape[1:]),
        by_phase=np.zeros(len(Phase)),
        homes_class=int(limits.homes_class),
        whole_homes=bool(land.housing and land.housing.whole_homes),
        area_per_home=land.area_per_home if limits.homes_class >= 0 else 0.0,
    )


def unused(ledger: Ledger) -> Ledger:
    released, used = np.zeros((2, *ledger.most.shape))
    reserves = ledger.reserves._replace(spare=ledger.reserves.spare.copy())
    return ledger._replace(
        reserves=reserves, released=released, used=used, by_phase=np.zeros(len(Phase))
    )


def new_race(rule: Rule, board: Board) -> Race:
    classes, slots = len(board.ease), len(board.cell) if rule.selection == Selection.LOTTERY else 0
    tile = np.zeros(0, np.int32) if rule.tile is None else rule.tile
    # Only the parts of the classes that grow are written to, and take up memory.
    rate, due = (np.zeros((classes, slots), dtype) for dtype in (np.uint16, np.float32))
    return Race(tile, np.zeros((len(board.smallest), classes)), rate, due)


def new_scratch(board: Board, flows: np.ndarray) -> Scratch:
    # A queue has room for every slot of its group, but only the part in use takes up memory.
    room = flows * np.diff(board.first_slot)[:, None]
    ends = room.cumsum().reshape(room.shape)
    local_base, local_slope, potential = np.zeros((3, len(board.ease)))
    remembered = 2 ** math.isqrt(len(board.cell)).bit_length(), len(board.ease)
    return Scratch(
        local_base=local_base,
        local_slope=local_slope,
        potential=potential,
        drawn_for=np.full(remembered, -1, np.int32),
        threshold=np.empty(remembered),
        wanted=np.zeros(len(board.ease), bool),
        updating=np.empty(SLOTS_PER_BATCH, np.int32),
        queue_start=ends - room,
        queue_room=room,
        queue_size=np.zeros_like(room),
        priority=sparsely_used(ends[-1, -1], np.float64),
        proposer=sparsely_used(ends[-1, -1], np.int32),
        area_by_time=np.zeros(-2 * LOWEST_OCTAVE * BINS_PER_OCTAVE),
        changed=np.empty(len(board.cell), np.int32),
        was=np.empty(len(board.cell), np.uint8),
    )
