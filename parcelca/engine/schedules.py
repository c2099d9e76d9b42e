"""Which cells update in a step: all, each by chance, those in ACCA's mode U, or one at a time."""

from parcelca.engine.admission import admit, is_racing, mark_wanted
from parcelca.engine.buffers import is_updating
from parcelca.engine.chance import Purpose, uniform
from parcelca.engine.inputs import Schedule
from parcelca.engine.local import tell_neighbours
from parcelca.engine.lottery import enter_race
from parcelca.engine.potential import fill_potentials
from parcelca.engine.selection import choose, propose
from parcelca.engine.state import Board, Influence, Ledger, Options, Phase, Run, Scratch, Step
from parcelca.runtime.compiled import inner


@inner
def propose_together(
    board: Board,
    options: Options,
    run: Run,
    ledger: Ledger,
    scratch: Scratch,
    step: Step,
    slots: range,
) -> None:
    """Queue the proposals of the updating cells among `slots`. They all see the step's start."""
    batch = len(scratch.updating)
    for group in range(len(board.smallest)):
        first = max(board.first_slot[group], slots.start)
        last = min(board.first_slot[group + 1], slots.stop)
        if first >= last or not mark_wanted(board, ledger, scratch, group, step.phase):
            continue
        start = group % len(board.ease)
        for begin in range(first, last, batch):
            among = range(begin, min(begin + batch, last))
            for nth in range(_list_updating(board, options, run, scratch, step, among)):
                slot = scratch.updating[nth]
                # Under a demand a cell changes once at most, so flows are what the map shows.
                if not options.compete_freely and run.now[slot] != start:
                    run.asleep[slot] = True
                    continue
                fill_potentials(board, options, run, scratch, step, slot)
                if is_racing(options, step):
                    enter_race(board, run, ledger, scratch, group, slot)
                    run.asleep[slot] = options.may_sleep
                    continue
                propose(board, options, run, scratch, step, group, slot)
                if options.may_sleep and step.phase < Phase.FALLBACK:
                    run.asleep[slot] = _has_no_prospect(scratch, group, run.now[slot])


@inner
def _list_updating(
    board: Board, options: Options, run: Run, scratch: Scratch, step: Step, slots: range
) -> int:
    """Chance decides here, so the lists are made by counting: a branch would be mispredicted."""
    awake = 0
    for slot in slots:
        scratch.updating[awake] = slot
        awake += (step.phase >= Phase.FALLBACK) | (not run.asleep[slot])
    has_modes = options.schedule == Schedule.ACCA
    if step.phase != Phase.SCHEDULED or not (has_modes or options.synchrony < 1):
        return awake
    updating = 0
    for nth in range(awake):
        slot = scratch.updating[updating] = scratch.updating[nth]
        updating += is_updating(options, run.key, step.number, board.cell[slot])
    return updating


@inner
def _has_no_prospect(scratch: Scratch, group: int, m: int) -> bool:
    prospects = 0
    for k in range(len(scratch.potential)):
        prospects += (k != m) & (scratch.queue_room[group, k] > 0) & (scratch.potential[k] > 0)
    return prospects == 0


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
