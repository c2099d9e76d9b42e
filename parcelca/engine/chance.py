"""Random numbers as a hash of (seed, run, step, purpose, cell).

No generator has a state, so results depend on neither threads nor visiting order, idle cells can
be skipped, and two studies with the same seed share their luck.
"""

import math
from enum import IntEnum

import numpy as np

from parcelca.runtime.compiled import inner, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Purpose(IntEnum):
    """What a number is drawn for. ORDER takes the class on top, so it has room after it."""

    ACTIVE = 0
    MODE = 1
    ROULETTE = 2
    DISTURBANCE = 3
    VISIT = 4
    PROTECTED = 5
    ORDER = 6
    PAST_CASE = 1022
    TURN = 1023


def run_key(seed: int, run: int) -> np.uint64:
    """One number that stands for a seed and a run."""
    return np.random.SeedSequence([seed, run]).generate_state(1, np.uint64)[0]


def lottery_key(seed: int) -> np.uint64:
    """The key that all runs share, beyond the number of any one of them."""
    return run_key(seed, 2**32)


def demand_draw(seed: int, run: int) -> float:
    """Where in its range the run's demand lies, from 0 to 1."""
    return float(np.random.default_rng([seed, run, 1]).random())


@inner
def uniform(key: np.uint64, step: int, purpose: int, cell: int) -> float:
    """A number strictly between 0 and 1."""
    stream = _mix(key + GOLDEN * np.uint64(step * 1024 + purpose))
    bits = _mix(stream + GOLDEN * np.uint64(cell)) >> np.uint64(12)
    return float(np.int64(bits) + 0.5) * 2.0**-52


@inner
def stratified(key: np.uint64, run: int, k: int, tile: int) -> float:
    """A number strictly between 0 and 1, uniform in each run and independent between tiles.

    In every ten runs it falls once in each tenth of its range, and likewise in twenty and in a
    hundred. So frequencies have far less noise than with independent runs.
    """
    tens, hundreds = run // 10, run // 100
    # The strides keep an unfinished ten or hundred spread out too.
    tenth = (3 * run + int(10 * uniform(key, 3 * tens, k, tile))) % 10
    first = int(10 * uniform(key, 3 * (10 * hundreds + tenth) + 1, k, tile))
    hundredth = (first + 5 * (tens % 2) + tens // 2 * 2 % 5) % 10
    return min((10 * tenth + hundredth + uniform(key, 3 * run + 2, k, tile)) / 100, 1 - 2.0**-53)


@inner
def threshold(key: np.uint64, run: int, k: int, tile: int) -> float:
    """What the chances of a tile's cells to become k must add up to: exponential, with mean 1."""
    return -math.log(stratified(key, run, k, tile))


@kernel
def thresholds(key: np.uint64, run: int, k: int, tiles: np.ndarray) -> np.ndarray:
    found = np.empty(len(tiles))
    for nth, tile in enumerate(tiles):
        found[nth] = threshold(key, run, k, tile)
    return found


@inner
def _mix(z: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))
