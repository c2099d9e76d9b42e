"""Admitting proposals while demand lasts."""

import numpy as np

from parcelca.engine.queues import dequeue, foremost_queue, heapify
from parcelca.engine.state import Board, Ledger, Options, Phase, Run, Scratch, Step
from parcelca.runtime.compiled import inner

# How far the last cell may overshoot a total. A consensus map can overshoot the runs' mean by as
# much again, and must still be within 1%.
SLACK = 0.004
ROUNDING = 1e-3  # Square metres.


def with_slack(totals: np.ndarray) -> np.ndarray:
    """The most that each entry of the last limits may come to.

    Where a class both gains and loses, the slack of its flows is a share of its net change.
    """
    gains, flows = totals[:, -1, :-1], totals[:, :-1, :-1]
    losses = np.minimum(totals[:, :-1, -1], flows.sum(axis=2))
    net = np.full(totals.shape[:2], np.inf)
    net[:, :-1] = np.where((gains > 0) & (losses > 0), np.abs(gains - losses), np.inf)
    return (
        totals + SLACK * np.minimum(totals, np.minimum(net[:, :, None], net[:, None, :])) + ROUNDING
    )


@inner
def release(ledger: Ledger, period: int, part: float) -> None:
    """Release the demand of all earlier periods, and a part of this one's."""
    regions, entries, _ = ledger.used.shape
    for r in range(regions):
        for m in range(entries):
            for k in range(entries):
                before, after = ledger.limits[period, r, m, k], ledger.limits[period + 1, r, m, k]
                ledger.released[r, m, k] = before + part * (after - before)


@inner
def has_room(ledger: Ledger, region: int, m: int, k: int, area: float, phase: int) -> bool:
    """Whether demand allows `area` more to go from m to k."""
    margin = len(ledger.net)
    if phase < Phase.ANY_SOURCE:
        gain, loss = _fits(ledger, region, margin, k, area), _fits(ledger, region, m, margin, area)
        return gain and loss and _fits(ledger, region, m, k, area)
    total = ledger.released[region, margin, k]
    missing, slack = total - ledger.used[region, margin, k], ledger.most[region, margin, k] - total
    most = 2 * missing - ROUNDING if phase == Phase.NEAREST else missing + slack
    return missing > slack and area <= most


@inner
def _fits(ledger: Ledger, region: int, m: int, k: int, area: float) -> bool:
    """A cell may overshoot what has been released so far, but hardly the final total."""
    used = ledger.used[region, m, k]
    return (
        used < ledger.released[region, m, k] - ROUNDING and used + area <= ledger.most[region, m, k]
    )


@inner
def _is_open(board: Board, ledger: Ledger, group: int, k: int, phase: int) -> bool:
    region, start = divmod(group, len(board.ease))
    return has_room(ledger, region, start, k, board.smallest[group], phase)


@inner
def mark_wanted(board: Board, ledger: Ledger, scratch: Scratch, group: int, phase: int) -> bool:
    """Mark the classes to which a group can still give land; say if there is any."""
    any_wanted = False
    for k in range(len(scratch.wanted)):
        is_wanted = scratch.queue_room[group, k] > 0 and _is_open(board, ledger, group, k, phase)
        scratch.wanted[k] = is_wanted
        any_wanted |= is_wanted
    return any_wanted


@inner
def admit_queued(
    board: Board, options: Options, run: Run, ledger: Ledger, scratch: Scratch, step: Step
) -> int:
    """Empty the queues in order of priority. Returns the number of changes, noted in `scratch`."""
    changes, classes = 0, len(board.ease)
    for group in range(len(board.smallest)):
        for k in range(classes):
            heapify(scratch, group, k)
    region = 0
    while region < len(ledger.used):
        group, k = foremost_queue(scratch, range(region * classes, (region + 1) * classes))
        if group < 0:
            region += 1
        elif not _is_open(board, ledger, group, k, step.phase):
            scratch.queue_size[group, k] = 0
        else:
            slot = dequeue(scratch, group, k)
            was = run.now[slot]
            may_change = options.compete_freely or was == group % classes
            if may_change and admit(board, run, ledger, step, slot, k):
                scratch.changed[changes], scratch.was[changes] = slot, was
                changes += 1
    return changes


@inner
def admit(board: Board, run: Run, ledger: Ledger, step: Step, slot: int, k: int) -> bool:
    """Change one slot to class k, if demand allows."""
    region, m, area = board.region[slot], run.now[slot], board.area[board.cell[slot]]
    if not has_room(ledger, region, m, k, area, step.phase):
        return False
    margin = len(ledger.net)
    ledger.used[region, m, k] += area
    ledger.used[region, margin, k] += area
    ledger.used[region, m, margin] += area
    ledger.by_phase[step.phase] += area
    run.now[slot], run.year[slot], run.asleep[slot] = k, step.year, False
    return True
