"""Admitting proposals while demand lasts.

They wait in a heap for each flow, so only those that are admitted ever get sorted.
"""

import numpy as np

from parcelca.engine.homes import begin_site, homes_due, wait_for_turn
from parcelca.engine.inputs import Selection
from parcelca.engine.state import (
    ANY_CLASS,
    Board,
    Ledger,
    Options,
    Phase,
    Reserves,
    Run,
    Scratch,
    Step,
    buildable_area,
)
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
    net_of_flow = np.minimum(net[:, :, None], net[:, None, :])
    return totals + SLACK * np.minimum(totals, net_of_flow) + ROUNDING


@inner
def release(ledger: Ledger, period: int, part: float) -> None:
    """Release the demand of all earlier periods, and a part of this one's.

    What is left over from earlier years waits while a class is asked for nothing.
    """
    regions, entries, _ = ledger.used.shape
    for r in range(regions):
        for m in range(entries):
            for k in range(entries):
                before, after = ledger.limits[period, r, m, k], ledger.limits[period + 1, r, m, k]
                ledger.released[r, m, k] = before + part * (after - before)
        for k in range(entries - 1):
            if not ledger.is_asked[period, r, k]:
                ledger.released[r, entries - 1, k] = 0


@inner
def has_room(ledger: Ledger, region: int, m: int, k: int, area: float, phase: int) -> bool:
    """Whether demand allows `area` more to go from m to k."""
    margin = len(ledger.net)
    if k == ledger.homes_class:  # A site builds just what is due, so any size fits.
        return phase < Phase.ANY_SOURCE and homes_due(ledger, region) > 0
    if phase < Phase.ANY_SOURCE:
        gain, loss = _fits(ledger, region, margin, k, area), _fits(ledger, region, m, margin, area)
        return gain and loss and _fits(ledger, region, m, k, area)
    due, total = ledger.released[region, margin, k], ledger.limits[-1, region, margin, k]
    used, most = ledger.used[region, margin, k], ledger.most[region, margin, k]
    if (due - used) * total <= (most - total) * due:  # It is met, to within its slack.
        return False
    if phase == Phase.ANY_SOURCE:
        return used + area <= most
    return due >= total - ROUNDING and area <= 2 * (due - used) - ROUNDING


@inner
def room_left(ledger: Ledger, region: int, m: int, k: int) -> float:
    """Roughly the square metres that may still go from m to k in this step."""
    margin, due, used = len(ledger.net), ledger.released[region], ledger.used[region]
    gain = due[margin, k] - used[margin, k]
    if k == ledger.homes_class:  # A site may start with few of its homes.
        return 4 * gain * ledger.area_per_home
    return min(gain, due[m, margin] - used[m, margin], due[m, k] - used[m, k])


@inner
def _fits(ledger: Ledger, region: int, m: int, k: int, area: float) -> bool:
    """A cell may overshoot what has been released so far, but hardly the final total."""
    used, due = ledger.used[region, m, k], ledger.released[region, m, k]
    return used < due - ROUNDING and used + area <= ledger.most[region, m, k]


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
def is_racing(options: Options, step: Step) -> bool:
    return options.selection == Selection.LOTTERY and step.phase < Phase.FALLBACK


@inner
def admit_queued(
    board: Board, options: Options, run: Run, ledger: Ledger, scratch: Scratch, step: Step
) -> int:
    """Empty the queues in order of priority. Returns the number of changes, noted in `scratch`."""
    changes, classes = 0, len(board.ease)
    for group in range(len(board.smallest)):
        for k in range(classes):
            heapify(scratch, group, k)
    region, last = 0, 0.0
    while region < len(ledger.used):
        group, k = foremost_queue(scratch, range(region * classes, (region + 1) * classes))
        if group < 0:
            region, last = region + 1, 0.0
        elif not _is_open(board, ledger, group, k, step.phase):
            if is_racing(options, step):  # A priority is then how long ago a slot was due.
                run.race.clock[group, k] += max(-last, 0.0)
            scratch.queue_size[group, k] = 0
        else:
            last = scratch.priority[scratch.queue_start[group, k]]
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
    region, m, area = board.region[slot], run.now[slot], buildable_area(run, slot)
    if not has_room(ledger, region, m, k, area, step.phase):
        return False
    is_for_homes = k == ledger.homes_class
    if is_for_homes and not wait_for_turn(run, ledger, region, step.year):
        return False
    is_last_resort = step.phase == Phase.NEAREST and step.year == ledger.years[-1]
    if not (is_last_resort or _take_spare(ledger.reserves, slot, region, m, k, area)):
        return False
    margin = len(ledger.net)
    ledger.used[region, m, k] += area
    if is_for_homes:
        begin_site(run, ledger, slot, step.year)
    else:
        ledger.used[region, margin, k] += area
    if ledger.homes_class >= 0 and run.sites.fixed[slot]["capacity"] > 0:
        turns = run.sites.turns[region]
        turns["empty"] = max(turns["empty"] - 1, 1)
    ledger.used[region, m, margin] += area
    ledger.by_phase[step.phase] += area
    run.now[slot], run.year[slot], run.asleep[slot] = k, step.year, False
    return True


@inner
def _take_spare(reserves: Reserves, slot: int, region: int, m: int, k: int, area: float) -> bool:
    """Take a slot out of the land kept for other classes, if they can all spare it."""
    for at in range(len(reserves.classes)):
        if _is_kept(reserves, at, slot, m, k) and area > reserves.spare[at, region] + ROUNDING:
            return False
    for at in range(len(reserves.classes)):
        if _is_kept(reserves, at, slot, m, k):
            reserves.spare[at, region] -= area
    return True


@inner
def _is_kept(reserves: Reserves, at: int, slot: int, m: int, k: int) -> bool:
    classes, source = reserves.classes[at], reserves.source[at]
    is_member = (classes >> np.uint64(k)) & np.uint64(1) != 0
    is_their_land = reserves.takers[slot] & classes != 0 and (source == ANY_CLASS) | (source == m)
    return is_their_land and not is_member


@inner
def enqueue(scratch: Scratch, group: int, k: int, slot: int, priority: float) -> None:
    at = scratch.queue_start[group, k] + scratch.queue_size[group, k]
    scratch.priority[at], scratch.proposer[at] = priority, slot
    scratch.queue_size[group, k] += 1


@inner
def heapify(scratch: Scratch, group: int, k: int) -> None:
    size = scratch.queue_size[group, k]
    for node in range(size // 2 - 1, -1, -1):
        _sift_down(scratch, scratch.queue_start[group, k], size, node, node)


@inner
def foremost_queue(scratch: Scratch, groups: range) -> tuple[int, int]:
    """The flow whose next proposal has the highest priority, or (-1, -1) if none is left."""
    best, flow = -np.inf, (-1, -1)
    for group in groups:
        for k in range(len(scratch.wanted)):
            if scratch.queue_size[group, k] > 0:
                priority = scratch.priority[scratch.queue_start[group, k]]
                if priority > best:
                    best, flow = priority, (group, k)
    return flow


@inner
def dequeue(scratch: Scratch, group: int, k: int) -> int:
    """Take the foremost slot off a queue."""
    base = scratch.queue_start[group, k]
    slot = scratch.proposer[base]
    scratch.queue_size[group, k] -= 1
    size = scratch.queue_size[group, k]
    _sift_down(scratch, base, size, 0, size)
    return slot


@inner
def _sift_down(scratch: Scratch, base: int, size: int, node: int, source: int) -> None:
    """Sink the entry at `source` into the heap, beginning at `node`."""
    priority, proposer = scratch.priority, scratch.proposer
    sinking, slot = priority[base + source], proposer[base + source]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += priority[base + min(child + 1, size - 1)] > priority[base + child]
        if priority[base + child] <= sinking:
            break
        priority[base + node] = priority[base + child]
        proposer[base + node] = proposer[base + child]
        node = child
    priority[base + node], proposer[base + node] = sinking, slot
