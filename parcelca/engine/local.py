"""The local term: N(i, k) = sum over neighbours j of effect(distance, class of j, k) * share(j).

A neighbour's share is its part of the area that i sees. The sums are made once. After that a cell
that changes pushes the difference to the cells that see it.
"""

import numpy as np

from parcelca.engine.state import Board, Influence, Options, Phase, Run, Scratch, is_permitted
from parcelca.runtime.compiled import inner, kernel
from parcelca.space.neighbourhood import Adjacency, links, neighbour

FULL_SCALE = 2.0**30
RESCALED_FLOOR = 0.01


@kernel
def sum_neighbours(
    cells: np.ndarray,
    sees: Adjacency,
    classes: np.ndarray,
    areas: np.ndarray,
    visible: np.ndarray,
    effect: np.ndarray,
    seen_area: np.ndarray,
    local: np.ndarray,
) -> None:
    """Fill `seen_area` and `local`, which have a row for each of `cells`."""
    for slot, cell in enumerate(cells):
        total = 0.0
        for link in links(sees, cell):
            other = neighbour(sees, cell, link)
            if other >= 0 and visible[classes[other]]:
                total += areas[other]
        seen_area[slot] = total
        for link in links(sees, cell):
            other = neighbour(sees, cell, link)
            if other >= 0 and visible[classes[other]]:
                share = areas[other] / seen_area[slot]
                _add(local, slot, effect, sees.distance[link], classes[other], share, 1)


@inner
def tell_neighbours(board: Board, influence: Influence, run: Run, slot: int, was: int) -> None:
    """Let every cell that sees `slot` see its new class."""
    cell = board.cell[slot]
    for link in links(influence.seen_by, cell):
        listener = listening_slot(board, influence, cell, link)
        if listener >= 0:
            tell(board, influence, run, listener, cell, link, was, run.now[slot])


@inner
def listening_slot(board: Board, influence: Influence, cell: int, link: int) -> int:
    """The slot that sees `cell` over a link, or -1 if what it sees does not matter."""
    other = neighbour(influence.seen_by, cell, link)
    return board.slot[other] if other >= 0 else -1


@inner
def tell(
    board: Board,
    influence: Influence,
    run: Run,
    listener: int,
    cell: int,
    link: int,
    was: int,
    now: int,
) -> None:
    """Replace a neighbour's old class by its new one in the sums of one slot."""
    share = board.area[cell] / influence.seen_area[listener]
    distance = influence.seen_by.distance[link]
    _add(run.local, listener, influence.effect, distance, was, share, -1)
    _add(run.local, listener, influence.effect, distance, now, share, 1)
    run.asleep[listener] = False


@inner
def _add(
    local: np.ndarray,
    slot: int,
    effect: np.ndarray,
    distance: float,
    other_class: int,
    share: float,
    sign: int,
) -> None:
    metres = min(int(distance + 0.5), len(effect) - 1)
    for k in range(local.shape[1]):
        local[slot, k] += sign * np.int32(effect[metres, other_class, k] * share)


@inner
def scale_local_term(
    board: Board, influence: Influence, options: Options, run: Run, scratch: Scratch, phase: int
) -> None:
    """Set how this step turns the integer sums into N."""
    for k in range(len(scratch.local_base)):
        base, slope = 0.0, influence.unit
        if influence.unit == 0 or phase >= Phase.FALLBACK:
            base, slope = 1.0, 0.0
        elif options.rescale_local:
            low, high = _range_over_candidates(board, options, run, scratch, k)
            slope = (1 - RESCALED_FLOOR) / (high - low) if high > low else 0.0
            base = 1 - slope * high
        weight = influence.weight[k] if phase < Phase.FALLBACK else 1.0
        scratch.local_base[k], scratch.local_slope[k] = weight * base, weight * slope


@inner
def _range_over_candidates(
    board: Board, options: Options, run: Run, scratch: Scratch, k: int
) -> tuple[int, int]:
    low, high = 2**31, -(2**31)
    for group in range(len(board.smallest)):
        if scratch.queue_room[group, k] == 0:
            continue
        start = group % len(board.ease)
        for slot in range(board.first_slot[group], board.first_slot[group + 1]):
            if is_permitted(run, slot, k) and (options.compete_freely or run.now[slot] == start):
                low, high = min(low, run.local[slot, k]), max(high, run.local[slot, k])
    return low, high
