"""Random protected land development (Barreira-González and others 2019)."""

import numpy as np

from parcelca.engine.chance import Purpose, uniform
from parcelca.runtime.compiled import kernel


def open_protected_land(
    cells: np.ndarray, areas: np.ndarray, quota: float, key: np.uint64, k: int
) -> np.ndarray:
    """Which of the protected cells join class k's candidates in one run, up to `quota` in area."""
    return first_that_fit(np.argsort(_lots(cells, key, k)), areas[cells], quota)


@kernel
def _lots(cells: np.ndarray, key: np.uint64, k: int) -> np.ndarray:
    lots = np.empty(len(cells))
    for at in range(len(cells)):
        lots[at] = uniform(key, k, Purpose.PROTECTED.value, cells[at])
    return lots


@kernel
def first_that_fit(order: np.ndarray, areas: np.ndarray, quota: float) -> np.ndarray:
    """Take cells in `order` while they fit the quota."""
    chosen = np.zeros(len(areas), np.bool_)
    for at in order:
        if areas[at] <= quota:
            chosen[at] = True
            quota -= areas[at]
    return chosen
