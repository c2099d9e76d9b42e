"""The lottery: a race in which each cell's potential adds up until it reaches a random threshold.

Each flow has a clock, which runs until the step's demand is met. A cell keeps the time at which
it is due on that clock, so nothing is worked out for it until its potential changes. The cells of
a tile draw the same threshold.
"""

import math

import numpy as np

from parcelca.engine.admission import enqueue, mark_wanted, room_left
from parcelca.engine.buffers import is_updating
from parcelca.engine.chance import threshold
from parcelca.engine.state import Board, Ledger, Options, Phase, Run, Scratch, Step, buildable_area
from parcelca.runtime.compiled import inner

FEWEST_TO_THIN = 4_096
"""Of a group with more slots, only the earliest are queued."""
STRIDE, SPARE = 16, 32
"""One slot in so many is sampled to tell how early, and so many sampled ones are added."""
BINS_PER_OCTAVE, LOWEST_OCTAVE = 4, -60


@inner
def enter_race(
    board: Board, run: Run, ledger: Ledger, scratch: Scratch, group: int, slot: int
) -> None:
    """Set when a slot is due, given its potentials. Without any, it keeps what is left to go."""
    race = run.race
    if ledger.homes_class >= 0:
        # A potential is the chance of a cell's land. A site takes a part, so it starts more often.
        scratch.potential[ledger.homes_class] /= run.sites.fixed[slot]["usual_part"]
    for k in range(len(scratch.potential)):
        if scratch.queue_room[group, k] == 0:
            continue
        rate = _in_two_bytes(scratch.potential[k])
        if rate == race.rate[k, slot]:
            continue
        old, new = _from_two_bytes(race.rate[k, slot]), _from_two_bytes(rate)
        left, now = float(race.due[k, slot]), race.clock[group, k]
        if old > 0:
            left = (left - now) * old
        elif left == 0:
            left = _threshold_of(run, scratch, k, board.cell[slot])
        race.due[k, slot], race.rate[k, slot] = now + left / new if new > 0 else left, rate


@inner
def _threshold_of(run: Run, scratch: Scratch, k: int, cell: int) -> float:
    """The last few are remembered, as the cells of a tile come close after one another."""
    tile = run.race.tile[cell] if len(run.race.tile) else cell
    at = np.uint64(tile & (len(scratch.drawn_for) - 1))
    if scratch.drawn_for[at, k] != tile:
        scratch.drawn_for[at, k] = tile
        scratch.threshold[at, k] = threshold(run.lottery_key, run.number, k, tile)
    return scratch.threshold[at, k]


@inner
def _in_two_bytes(rate: float) -> np.uint16:
    """A float32's exponent and next 8 bits. That is within 0.2%, and saves a large array."""
    return np.uint16((np.float32(rate).view(np.uint32) + np.uint32(2**14)) >> np.uint32(15))


@inner
def _from_two_bytes(rate: np.uint16) -> np.float32:
    return np.uint32(np.uint32(rate) << np.uint32(15)).view(np.float32)


@inner
def queue_earliest(
    board: Board, options: Options, run: Run, ledger: Ledger, scratch: Scratch, step: Step
) -> None:
    """Queue the slots in the order in which they are due. Catching up leaves none out."""
    race = run.race
    for group in range(len(board.smallest)):
        first, last, m = (
            board.first_slot[group],
            board.first_slot[group + 1],
            group % len(board.ease),
        )
        if first == last or not mark_wanted(board, ledger, scratch, group, step.phase):
            continue
        for k in range(len(scratch.wanted)):
            if not scratch.wanted[k]:
                continue
            now, latest = race.clock[group, k], np.inf
            if step.phase == Phase.SCHEDULED and last - first > FEWEST_TO_THIN:
                latest = now + _time_needed(board, run, ledger, scratch, group, k)
            due, rate = race.due[k], race.rate[k]
            for slot in range(first, last):
                if due[slot] < latest and rate[slot] > 0 and run.now[slot] == m:
                    is_scheduled = step.phase == Phase.SCHEDULED
                    if not is_scheduled or is_updating(
                        options, run.key, step.number, board.cell[slot]
                    ):
                        enqueue(scratch, group, k, slot, now - due[slot])


@inner
def _time_needed(
    board: Board, run: Run, ledger: Ledger, scratch: Scratch, group: int, k: int
) -> float:
    """Within which twice as much land is due as the flow can take; infinite if there is less."""
    race, (region, m), areas = run.race, divmod(group, len(board.ease)), scratch.area_by_time
    for at in range(len(areas)):
        areas[at] = 0
    largest = 0.0
    for slot in range(board.first_slot[group], board.first_slot[group + 1], STRIDE):
        if race.rate[k, slot] > 0 and run.now[slot] == m:
            octave = math.log2(max(race.due[k, slot] - race.clock[group, k], 2.0**LOWEST_OCTAVE))
            at = int(min((octave - LOWEST_OCTAVE) * BINS_PER_OCTAVE, len(areas) - 1))
            areas[at] += STRIDE * buildable_area(run, slot)
            largest = max(largest, buildable_area(run, slot))
    needed = 2 * room_left(ledger, region, m, k) + STRIDE * SPARE * largest
    for at in range(len(areas) - 1):
        needed -= areas[at]
        if needed < 0:
            return 2.0 ** ((at + 1) / BINS_PER_OCTAVE + LOWEST_OCTAVE)
    return np.inf
