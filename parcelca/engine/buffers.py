"""The modes and buffers of the asynchronous communicating automaton (Lei and others 2024).

A cell has a buffer for each neighbour, and its local term is the sum over those buffers. A buffer
differs from the neighbour's class only from a change until that change is heard, so only these
stale buffers are stored. If a neighbour changes twice, both entries are heard in the same step,
and together they lead from the buffered class to the present one.
"""

from enum import IntEnum

import numpy as np

from parcelca.engine.chance import Purpose, uniform
from parcelca.engine.inputs import Schedule
from parcelca.engine.local import listening_slot, tell
from parcelca.engine.state import Board, Influence, Options, Run, Scratch
from parcelca.runtime.compiled import inner
from parcelca.space.neighbourhood import links

# The columns of a stale buffer. A link is counted from the speaker's first.
LISTENER, SPEAKER, LINK, HELD, ACTUAL = range(5)


class Mode(IntEnum):
    BROADCAST = 0
    LISTEN = 1
    UPDATE = 2


def no_stale_buffers() -> np.ndarray:
    return np.empty((0, 5), np.int32)


@inner
def mode(key: np.uint64, step: int, cell: int) -> int:
    """Every cell starts in BROADCAST, and draws a new mode after each step."""
    return int(3 * uniform(key, step, Purpose.MODE.value, cell)) if step > 0 else 0


@inner
def is_active(options: Options, key: np.uint64, step: int, cell: int) -> bool:
    alpha = options.synchrony
    return alpha >= 1 or uniform(key, step, Purpose.ACTIVE.value, cell) < alpha


@inner
def is_updating(options: Options, key: np.uint64, step: int, cell: int) -> bool:
    """Whether the schedule lets a cell update in a step."""
    is_its_turn = options.schedule != Schedule.ACCA or mode(key, step, cell) == Mode.UPDATE
    return is_its_turn & is_active(options, key, step, cell)


@inner
def hears(options: Options, key: np.uint64, step: int, listener: int, speaker: int) -> bool:
    """An active, listening cell copies the class of each neighbour that broadcasts."""
    listens = mode(key, step, listener) == Mode.LISTEN
    broadcasts = mode(key, step, speaker) == Mode.BROADCAST
    return listens & broadcasts and is_active(options, key, step, listener)


@inner
def listen(
    board: Board,
    influence: Influence,
    options: Options,
    run: Run,
    stale: np.ndarray,
    count: int,
    step: int,
    everyone: bool,
) -> int:
    """Refresh the buffers that are heard in this step. Returns how many are still stale."""
    at = 0
    while at < count:
        listener, speaker = stale[at, LISTENER], stale[at, SPEAKER]
        if not (everyone or hears(options, run.key, step, listener, speaker)):
            at += 1
            continue
        link = links(influence.seen_by, speaker).start + stale[at, LINK]
        slot = board.slot[listener]
        tell(board, influence, run, slot, speaker, link, stale[at, HELD], stale[at, ACTUAL])
        count -= 1
        for column in range(stale.shape[1]):
            stale[at, column] = stale[count, column]
    return count


@inner
def buffers_of_changed(board: Board, influence: Influence, scratch: Scratch, changes: int) -> int:
    """The most buffers that this step's changes can make stale."""
    total = 0
    for change in range(changes):
        total += len(links(influence.seen_by, board.cell[scratch.changed[change]]))
    return total


@inner
def make_stale(
    board: Board, influence: Influence, run: Run, slot: int, was: int, stale: np.ndarray, count: int
) -> int:
    """Note that the cells which see `slot` still hold its old class. Returns the new count."""
    speaker = board.cell[slot]
    for nth, link in enumerate(links(influence.seen_by, speaker)):
        listener = listening_slot(board, influence, speaker, link)
        if listener >= 0:
            stale[count, LISTENER], stale[count, SPEAKER] = board.cell[listener], speaker
            stale[count, LINK], stale[count, HELD], stale[count, ACTUAL] = nth, was, run.now[slot]
            count += 1
    return count
