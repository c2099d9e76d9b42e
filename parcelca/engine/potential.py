"""The potential of a cell of class m for class k. Every model's equation is a case of

P(i, k) = score(i, k) * N(i, k) * Z(i, k) * (1 - Cost(m, k)) * (Inertia(k) if k = m) * R(i)
"""

import math

import numpy as np

from parcelca.engine.chance import Purpose, uniform
from parcelca.engine.state import Board, Options, Phase, Run, Scratch, Step, is_permitted
from parcelca.runtime.compiled import inner

# In a fallback even a score of 0 leaves a chance, so that land which exists is found.
LEAST_SCORE = 1e-30


@inner
def fill_potentials(
    board: Board, options: Options, run: Run, scratch: Scratch, step: Step, slot: int
) -> None:
    """Write one slot's potential for each class into `scratch.potential`."""
    m, row = run.now[slot], min(slot, len(run.score) - 1)
    by_rule = step.phase < Phase.FALLBACK
    factor, summand = 1.0, 0.0
    if options.disturbance >= 0 and by_rule:
        u = uniform(run.key, step.number, Purpose.DISTURBANCE.value, board.cell[slot])
        r = stochastic_disturbance(u, options.disturbance)
        factor, summand = (1.0, r) if options.add_disturbance else (r, 0.0)
    least = 0.0 if by_rule else LEAST_SCORE
    for k in range(len(scratch.potential)):
        local = scratch.local_base[k]
        if scratch.local_slope[k]:
            local = max(local + scratch.local_slope[k] * run.local[slot, k], 0.0)
        potential = max(run.score[row, k], least) * local * factor + summand
        zoning_or_inertia = run.inertia[k] if k == m else is_permitted(run, slot, k)
        scratch.potential[k] = potential * (board.ease[m, k] * zoning_or_inertia)


@inner
def stochastic_disturbance(u: float, alpha: float) -> float:
    """R = 1 + (-ln u)^alpha (White and Engelen 1993)."""
    return 1 + math.exp(alpha * math.log(-math.log(u)))


@inner
def adapt_inertia(inertia: np.ndarray, k: int, gap_before: float, gap: float) -> None:
    """Equation 9 of Lei and others 2024; a gap is a class's demand less its allocation."""
    if gap < gap_before < 0:
        inertia[k] *= gap_before / gap
    elif 0 < gap_before < gap:
        inertia[k] *= gap / gap_before
