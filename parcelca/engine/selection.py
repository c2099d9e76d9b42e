"""From one cell's potentials to its proposals."""

import math

import numpy as np

from parcelca.engine.admission import enqueue
from parcelca.engine.chance import Purpose, uniform
from parcelca.engine.inputs import Selection
from parcelca.engine.state import Board, Options, Phase, Run, Scratch, Step, buildable_area
from parcelca.runtime.compiled import inner

# Far below any real difference: it only keeps ties from being settled in scan order.
TIE_BREAK = 3e-8


@inner
def propose(
    board: Board, options: Options, run: Run, scratch: Scratch, step: Step, group: int, slot: int
) -> None:
    """Queue what the slot proposes, given its potentials. Higher priorities are admitted first."""
    cell, m, potential = board.cell[slot], run.now[slot], scratch.potential
    if step.phase == Phase.SCHEDULED and options.selection < Selection.RANKED:
        k = choose(potential, m, options.selection, run.key, step.number, cell)
        if k != m and scratch.wanted[k]:
            order = uniform(run.key, step.number, Purpose.ORDER.value, cell)
            enqueue(scratch, group, k, slot, order)
        return
    is_roulette = step.phase == Phase.CATCH_UP and options.selection == Selection.ROULETTE
    total = _sum(potential) if is_roulette else 1.0
    for k in range(len(potential)):
        if k == m or not scratch.wanted[k] or potential[k] <= 0:
            continue
        u = uniform(run.key, step.number, Purpose.ORDER.value + k, cell)
        if step.phase == Phase.NEAREST:
            priority = (1 + TIE_BREAK * u) / buildable_area(run, slot)
        elif step.phase < Phase.FALLBACK and options.selection == Selection.RANKED:
            priority = (1 + TIE_BREAK * u) * potential[k]
        else:
            # One over an exponential waiting time: a weighted draw without replacement.
            priority = potential[k] / total / -math.log(u)
        enqueue(scratch, group, k, slot, priority)


@inner
def choose(
    potential: np.ndarray, m: int, selection: int, key: np.uint64, step: int, draw: int
) -> int:
    """The next class of a cell of class m, by roulette or as the highest. It stays on a tie."""
    chosen = m
    if selection == Selection.HIGHEST:
        for k in range(len(potential)):
            if potential[k] > potential[chosen]:
                chosen = k
        return chosen
    left = uniform(key, step, Purpose.ROULETTE.value, draw) * _sum(potential)
    for k in range(len(potential)):
        left -= potential[k]
        if left < 0:
            return k
    return chosen


@inner
def _sum(values: np.ndarray) -> float:
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    return total
