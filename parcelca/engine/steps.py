"""The compiled loop: the steps of a period, and what follows them if demand is left."""

import math

import numpy as np

from parcelca.engine.admission import admit_queued, is_racing, mark_wanted, release
from parcelca.engine.buffers import buffers_of_changed, listen, make_stale
from parcelca.engine.homes import continue_sites, make_up_homes
from parcelca.engine.inputs import Schedule, Selection
from parcelca.engine.local import scale_local_term, tell_neighbours
from parcelca.engine.lottery import queue_earliest
from parcelca.engine.potential import adapt_inertia, fill_potentials
from parcelca.engine.schedules import propose_together, update_one_by_one
from parcelca.engine.state import (
    HANDED_OVER,
    NTH,
    PERIOD,
    PHASE,
    STALE,
    Board,
    Influence,
    Ledger,
    Options,
    Phase,
    Run,
    Scratch,
    Step,
)
from parcelca.runtime.compiled import inner, kernel

# Steps are numbered within their period, so one period's length does not shift the next one's luck.
STEP_NUMBERS_PER_PERIOD = 2**32
TOLERANCE = 0.01
FINISHED = -1


@kernel
def run_periods(
    board: Board,
    influence: Influence,
    options: Options,
    run: Run,
    ledger: Ledger,
    scratch: Scratch,
    stale: np.ndarray,
    clock: np.ndarray,
    last: int,
    hand_over: bool,
) -> np.ndarray:
    """Simulate from where the clock stands up to period `last`. Returns ACCA's stale buffers.

    With `hand_over` it stops wherever proposals are due, for the caller to make them on threads.
    """
    while clock[PERIOD] < last:
        step = _current_step(options, ledger, clock)
        if not clock[HANDED_OVER]:
            if options.compete_freely and _steer(board, run, ledger):
                clock[PERIOD] = len(ledger.years)
                break
            release(ledger, clock[PERIOD], _part_of_period(options, clock))
            continue_sites(run.sites, ledger, step.year)
            scale_local_term(board, influence, options, run, scratch, step.phase)
            if options.schedule == Schedule.FULLY_ASYNCHRONOUS and step.phase == Phase.SCHEDULED:
                update_one_by_one(board, influence, options, run, ledger, scratch, step)
            elif hand_over:
                clock[HANDED_OVER] = True
                break
            else:
                propose_together(board, options, run, ledger, scratch, step, range(len(run.now)))
        if is_racing(options, step):
            queue_earliest(board, options, run, ledger, scratch, step)
        changes = admit_queued(board, options, run, ledger, scratch, step)

        # A rule that is still behind after catching up waits for all news before it goes on.
        waits = step.phase == Phase.CATCH_UP and _is_wanted(board, ledger, scratch, step.phase)
        was_stale = clock[STALE]
        count = listen(board, influence, options, run, stale, was_stale, step.number, waits)
        is_delayed = options.schedule == Schedule.ACCA and not waits
        if is_delayed:
            needed = count + buffers_of_changed(board, influence, scratch, changes)
            if needed > len(stale):
                stale = _enlarged(stale, count, 2 * needed)
        for change in range(changes):
            slot, was = scratch.changed[change], scratch.was[change]
            if is_delayed:
                count = make_stale(board, influence, run, slot, was, stale, count)
            else:
                tell_neighbours(board, influence, run, slot, was)
        clock[STALE], period = count, clock[PERIOD]
        _tick(board, options, ledger, scratch, clock, changes + was_stale > 0)
        if clock[PERIOD] > period:
            make_up_homes(run, ledger, step.year)
    return stale


@kernel
def propose_among(
    board: Board,
    options: Options,
    run: Run,
    ledger: Ledger,
    scratch: Scratch,
    clock: np.ndarray,
    first: int,
    last: int,
) -> None:
    """Make some slots' proposals for the step that was handed over."""
    step = _current_step(options, ledger, clock)
    propose_together(board, options, run, ledger, scratch, step, range(first, last))


@inner
def _part_of_period(options: Options, clock: np.ndarray) -> float:
    return min((clock[NTH] + 1) / options.steps, 1.0)


@inner
def _current_step(options: Options, ledger: Ledger, clock: np.ndarray) -> Step:
    period = clock[PERIOD]
    length = ledger.years[period + 1] - ledger.years[period]
    year = ledger.years[period] + math.ceil(_part_of_period(options, clock) * length - 1e-9)
    draw = (ledger.years[period] - ledger.years[0]) // options.years_per_draw
    number = draw * STEP_NUMBERS_PER_PERIOD + clock[NTH]
    return Step(number, clock[PHASE], year)


@inner
def _tick(
    board: Board, options: Options, ledger: Ledger, scratch: Scratch, clock: np.ndarray, going: bool
) -> None:
    """Move on to the next step, phase or period."""
    period, nth, phase = clock[PERIOD], clock[NTH] + 1, clock[PHASE]
    if nth >= options.steps:
        phase = _next_phase(board, options, ledger, scratch, period, phase, going)
    if phase == FINISHED:
        period, nth, phase = period + 1, 0, Phase.SCHEDULED.value
    clock[PERIOD], clock[NTH], clock[PHASE] = period, nth, phase
    clock[HANDED_OVER] = False


@kernel
def _enlarged(rows: np.ndarray, kept: int, room: int) -> np.ndarray:
    larger = np.empty((room, rows.shape[1]), rows.dtype)
    for row in range(kept):
        for column in range(rows.shape[1]):
            larger[row, column] = rows[row, column]
    return larger


@inner
def _next_phase(
    board: Board,
    options: Options,
    ledger: Ledger,
    scratch: Scratch,
    period: int,
    phase: int,
    going: bool,
) -> int:
    """The next kind of step for which any demand is left."""
    if options.compete_freely:
        return FINISHED
    first = phase if phase == Phase.CATCH_UP and going else phase + 1
    last = Phase.NEAREST.value if ledger.is_deadline[period] else Phase.FALLBACK.value
    for later in range(first, last + 1):
        # Taking the highest is no draw, so there is none to repeat.
        is_void = later == Phase.CATCH_UP and options.selection == Selection.HIGHEST
        if not is_void and _is_wanted(board, ledger, scratch, later):
            return later
    return FINISHED


@inner
def _is_wanted(board: Board, ledger: Ledger, scratch: Scratch, phase: int) -> bool:
    wanted = False
    for group in range(len(board.smallest)):
        wanted |= mark_wanted(board, ledger, scratch, group, phase)
    return wanted


@inner
def _steer(board: Board, run: Run, ledger: Ledger) -> bool:
    """Adapt each class's inertia to its demand, and say whether all have reached theirs."""
    reached, margin = True, len(ledger.net)
    for k in range(margin):
        gap = ledger.net[k] - (ledger.used[0, margin, k] - ledger.used[0, k, margin])
        adapt_inertia(run.inertia, k, run.gap[k], gap)
        run.gap[k] = gap
        reached &= abs(gap) <= max(TOLERANCE * abs(ledger.net[k]), board.smallest[k] / 2)
    return reached


@kernel
def undisturbed_potentials(
    board: Board,
    influence: Influence,
    options: Options,
    run: Run,
    scratch: Scratch,
    slots: np.ndarray,
    k: int,
) -> np.ndarray:
    """The potentials of some slots for a class, as the run stands."""
    step, found = Step(0, Phase.SCHEDULED.value, 0), np.empty(len(slots))
    scale_local_term(board, influence, options, run, scratch, step.phase)
    for nth in range(len(slots)):
        fill_potentials(board, options, run, scratch, step, int(slots[nth]))
        found[nth] = scratch.potential[k]
    return found
