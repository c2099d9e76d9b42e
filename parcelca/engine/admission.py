"""Admitting proposals while demand lasts."""

from parcelca.compiled import inner
from parcelca.engine.queues import dequeue, foremost_queue, heapify
from parcelca.engine.state import Board, Ledger, Options, Phase, Run, Scratch, Step

# How far the last cell may overshoot a total. A consensus map can overshoot the runs' mean by as
# much again, and must still be within 1%.
SLACK = 0.004
ROUNDING = 1e-3  # Square metres.


@inner
def release(ledger: Ledger, period: int, part: float) -> None:
    """Release the demand of all earlier periods, and a part of this one's."""
    for m in range(len(ledger.used)):
        for k in range(len(ledger.used)):
            before, after = ledger.limits[period, m, k], ledger.limits[period + 1, m, k]
            ledger.released[m, k] = before + part * (after - before)


@inner
def has_room(ledger: Ledger, m: int, k: int, area: float, phase: int) -> bool:
    """Whether demand allows `area` more to go from m to k."""
    margin = len(ledger.used) - 1
    if phase < Phase.ANY_SOURCE:
        gain, loss = _fits(ledger, margin, k, area), _fits(ledger, m, margin, area)
        return gain and loss and _fits(ledger, m, k, area)
    total = ledger.released[margin, k]
    missing = total - ledger.used[margin, k]
    most = 2 * missing - ROUNDING if phase == Phase.NEAREST else missing + SLACK * total
    return missing > SLACK * total and area <= most


@inner
def _fits(ledger: Ledger, m: int, k: int, area: float) -> bool:
    """A cell may overshoot what has been released so far, but hardly the final total."""
    used, total = ledger.used[m, k], ledger.limits[-1, m, k]
    return used < ledger.released[m, k] - ROUNDING and used + area <= total * (1 + SLACK)


@inner
def mark_wanted(board: Board, ledger: Ledger, scratch: Scratch, start: int, phase: int) -> bool:
    """Mark the classes to which a starting class can still give land; say if there is any."""
    any_wanted = False
    for k in range(len(scratch.wanted)):
        scratch.wanted[k] = scratch.queue_room[start, k] > 0 and has_room(
            ledger, start, k, board.smallest[start], phase
        )
        any_wanted |= scratch.wanted[k]
    return any_wanted


@inner
def admit_queued(
    board: Board, options: Options, run: Run, ledger: Ledger, scratch: Scratch, step: Step
) -> int:
    """Empty the queues in order of priority. Returns the number of changes, noted in `scratch`."""
    for start in range(len(board.ease)):
        for k in range(len(board.ease)):
            heapify(scratch, start, k)
    changes = 0
    while True:
        start, k = foremost_queue(scratch)
        if start < 0:
            return changes
        if not has_room(ledger, start, k, board.smallest[start], step.phase):
            scratch.queue_size[start, k] = 0
            continue
        slot = dequeue(scratch, start, k)
        was = run.now[slot]
        if (options.compete_freely or was == start) and admit(board, run, ledger, step, slot, k):
            scratch.changed[changes], scratch.was[changes] = slot, was
            changes += 1


@inner
def admit(board: Board, run: Run, ledger: Ledger, step: Step, slot: int, k: int) -> bool:
    """Change one slot to class k, if demand allows."""
    m, area, margin = run.now[slot], board.area[board.cell[slot]], len(ledger.used) - 1
    if not has_room(ledger, m, k, area, step.phase):
        return False
    ledger.used[m, k] += area
    ledger.used[margin, k] += area
    ledger.used[m, margin] += area
    ledger.by_phase[step.phase] += area
    run.now[slot], run.year[slot] = k, step.year
    return True
