"""The compiled loop: the steps of a period, and what follows them if demand is left."""

import math

import numpy as np

from parcelca.compiled import inner, kernel
from parcelca.engine.admission import admit_queued, mark_wanted, release
from parcelca.engine.buffers import buffers_of_changed, listen, make_stale
from parcelca.engine.inputs import Schedule, Selection
from parcelca.engine.local import scale_local_term, tell_neighbours
from parcelca.engine.potential import adapt_inertia, fill_potentials
from parcelca.engine.schedules import propose_together, update_one_by_one
from parcelca.engine.state import Board, Influence, Ledger, Options, Phase, Run, Scratch, Step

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
    first: int,
    last: int,
) -> np.ndarray:
    """Simulate the periods from `first` up to `last`. Takes and returns ACCA's stale buffers."""
    count = len(stale)
    for period in range(first, last):
        nth, phase = 0, Phase.SCHEDULED.value
        while phase != FINISHED:
            if options.compete_freely and _steer(board, run, ledger):
                return stale[:count]
            step = _begin_step(options, ledger, period, nth, phase)
            changes = _change_cells(board, influence, options, run, ledger, scratch, step)
            # A stalled rule waits for the news that is under way before it gives up.
            waiting = phase == Phase.CATCH_UP and changes == 0 and count > 0
            waiting = waiting and _is_wanted(board, ledger, scratch, phase)
            count = listen(board, influence, options, run, stale, count, step.number, waiting)
            if options.schedule == Schedule.ACCA:
                needed = count + buffers_of_changed(board, influence, scratch, changes)
                if needed > len(stale):
                    stale = np.concatenate((stale[:count], np.empty((needed, 5), np.int32)))
            count = _announce(board, influence, options, run, scratch, changes, stale, count)
            nth += 1
            if nth >= options.steps:
                going = changes > 0 or waiting
                phase = _next_phase(board, options, ledger, scratch, period, phase, going)
    return stale[:count]


@inner
def _begin_step(options: Options, ledger: Ledger, period: int, nth: int, phase: int) -> Step:
    part = min((nth + 1) / options.steps, 1.0)
    release(ledger, period, part)
    year = ledger.years[period] + math.ceil(
        part * (ledger.years[period + 1] - ledger.years[period])
    )
    return Step(period * STEP_NUMBERS_PER_PERIOD + nth, phase, year)


@inner
def _change_cells(
    board: Board,
    influence: Influence,
    options: Options,
    run: Run,
    ledger: Ledger,
    scratch: Scratch,
    step: Step,
) -> int:
    """Propose and admit. Returns the number of changes that neighbours have yet to be told."""
    scale_local_term(board, influence, options, run, scratch, step.phase)
    if options.schedule == Schedule.FULLY_ASYNCHRONOUS and step.phase == Phase.SCHEDULED:
        update_one_by_one(board, influence, options, run, ledger, scratch, step)
        return 0
    propose_together(board, options, run, ledger, scratch, step)
    return admit_queued(board, options, run, ledger, scratch, step)


@inner
def _announce(
    board: Board,
    influence: Influence,
    options: Options,
    run: Run,
    scratch: Scratch,
    changes: int,
    stale: np.ndarray,
    count: int,
) -> int:
    for change in range(changes):
        slot, was = scratch.changed[change], scratch.was[change]
        if options.schedule == Schedule.ACCA:
            count = make_stale(board, influence, run, slot, was, stale, count)
        else:
            tell_neighbours(board, influence, run, slot, was)
    return count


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
    is_last_period = period == len(ledger.years) - 2
    for later in range(
        first, (Phase.NEAREST.value if is_last_period else Phase.FALLBACK.value) + 1
    ):
        # Taking the highest is no draw, so there is none to repeat.
        is_void = later == Phase.CATCH_UP and options.selection == Selection.HIGHEST
        if not is_void and _is_wanted(board, ledger, scratch, later):
            return later
    return FINISHED


@inner
def _is_wanted(board: Board, ledger: Ledger, scratch: Scratch, phase: int) -> bool:
    wanted = False
    for start in range(len(board.ease)):
        wanted |= mark_wanted(board, ledger, scratch, start, phase)
    return wanted


@inner
def _steer(board: Board, run: Run, ledger: Ledger) -> bool:
    """Adapt each class's inertia to its demand, and say whether all have reached theirs."""
    reached, margin = True, len(ledger.net)
    for k in range(margin):
        gap = ledger.net[k] - (ledger.used[margin, k] - ledger.used[k, margin])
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
    classes: np.ndarray,
) -> np.ndarray:
    """The potential of each slot for the class beside it, as the run stands."""
    step, found = Step(0, Phase.SCHEDULED.value, 0), np.empty(len(slots))
    scale_local_term(board, influence, options, run, scratch, step.phase)
    for pair in range(len(slots)):
        fill_potentials(board, options, run, scratch, step, slots[pair])
        found[pair] = scratch.potential[classes[pair]]
    return found
