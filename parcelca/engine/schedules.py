"""Which cells update in a step: all, each by chance, those in ACCA's mode U, or one at a time."""

from parcelca.compiled import inner
from parcelca.engine.admission import admit, mark_wanted
from parcelca.engine.buffers import Mode, is_active, mode
from parcelca.engine.chance import Purpose, uniform
from parcelca.engine.inputs import Schedule
from parcelca.engine.local import tell_neighbours
from parcelca.engine.potential import fill_potentials
from parcelca.engine.selection import choose, propose
from parcelca.engine.state import Board, Influence, Ledger, Options, Phase, Run, Scratch, Step


@inner
def propose_together(
    board: Board, options: Options, run: Run, ledger: Ledger, scratch: Scratch, step: Step
) -> None:
    """Queue the proposals of all updating cells. They all see the step's start."""
    for start in range(len(board.ease)):
        if not mark_wanted(board, ledger, scratch, start, step.phase):
            continue
        for slot in range(board.first_slot[start], board.first_slot[start + 1]):
            # Under a demand a cell changes once at most, so a flow's area is what the map shows.
            may_change = options.compete_freely or run.now[slot] == start
            if may_change and _updates(options, run, step, board.cell[slot]):
                fill_potentials(board, options, run, scratch, step, slot)
                propose(board, options, run, scratch, step, start, slot)


@inner
def _updates(options: Options, run: Run, step: Step, cell: int) -> bool:
    if step.phase != Phase.SCHEDULED:
        return True
    if options.schedule == Schedule.ACCA and mode(run.key, step.number, cell) != Mode.UPDATE:
        return False
    return is_active(options, run.key, step.number, cell)


@inner
def update_one_by_one(
    board: Board,
    influence: Influence,
    options: Options,
    run: Run,
    ledger: Ledger,
    scratch: Scratch,
    step: Step,
) -> None:
    """Draw as many cells as there are, with replacement. Each sees all changes before it."""
    cells = len(board.slot)
    for draw in range(round(cells * options.synchrony)):
        slot = board.slot[int(cells * uniform(run.key, step.number, Purpose.VISIT.value, draw))]
        if slot < 0 or (run.year[slot] != 0 and not options.compete_freely):
            continue
        was = run.now[slot]
        fill_potentials(board, options, run, scratch, step, slot)
        k = choose(scratch.potential, was, options.selection, run.key, step.number, draw)
        if k != was and admit(board, run, ledger, step, slot, k):
            tell_neighbours(board, influence, run, slot, was)
