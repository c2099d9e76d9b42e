"""Waiting times for a weighted draw, spread evenly over the runs.

A cell's number is uniform in any one run, and independent of other cells' numbers. But in every
ten runs it falls once in each tenth of its range, and in every hundred once in each hundredth.
So frequencies estimate the same chances as with independent runs, with far less noise.
"""

import math

import numpy as np

from parcelca.engine.chance import uniform
from parcelca.runtime.compiled import inner, kernel


@inner
def stratified(key: np.uint64, run: int, k: int, cell: int) -> float:
    """A number strictly between 0 and 1."""
    tens, hundreds = run // 10, run // 100
    # Strides of three keep an unfinished ten spread out too.
    tenth = (3 * run + int(10 * uniform(key, 3 * tens, k, cell))) % 10
    hundredth = (3 * tens + int(10 * uniform(key, 3 * (10 * hundreds + tenth) + 1, k, cell))) % 10
    return min((10 * tenth + hundredth + uniform(key, 3 * run + 2, k, cell)) / 100, 1 - 2.0**-53)


@kernel
def divide_by_waits(key: np.uint64, run: int, cells: np.ndarray, hazards: np.ndarray) -> None:
    """Turn hazards [cell, k] into the priorities of an exponential race.

    The race is run once: a cell changes when its hazard, summed over the years, reaches its wait.
    """
    for i, cell in enumerate(cells):
        for k in range(hazards.shape[1]):
            if hazards[i, k] > 0:
                hazards[i, k] /= -math.log(stratified(key, run, k, cell))
