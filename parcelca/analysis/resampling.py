"""How far a score depends on the ground that it was measured on: a bootstrap over blocks."""

import numpy as np

from parcelca.analysis.metrics import Agreement, ratio
from parcelca.space.cellspace import CellSpace

BLOCKS = 100
RESAMPLES = 2_000


def blocks_of(space: CellSpace) -> np.ndarray:
    """Number each cell's block: the square, a hundredth of the whole area, that has its centre."""
    centres, side = space.centres(), np.sqrt(space.areas.sum() / BLOCKS)
    column, row = ((centres - centres.min(axis=0)) / side).round(6).astype(np.int64).T
    return np.unique(row * (column.max() + 1) + column, return_inverse=True)[1]


def resampled_figures_of_merit(agreement: np.ndarray, seed: int) -> np.ndarray:
    """From areas [block, Agreement], the score on many draws of the blocks with replacement.

    One seed draws the same blocks for every map, so that two maps can be compared draw by draw.
    """
    blocks = len(agreement)
    times = np.random.default_rng(seed).multinomial(blocks, np.full(blocks, 1 / blocks), RESAMPLES)
    areas = times @ agreement
    return ratio(areas[:, Agreement.HIT], areas[:, Agreement.HIT :].sum(axis=1))


def middle_95(name: str, values: np.ndarray) -> dict[str, float]:
    """The range of the middle 95% of the values that are defined.

    >>> middle_95("fom", np.arange(201.0))
    {'fom_low': 5.0, 'fom_high': 195.0}
    """
    defined = values[~np.isnan(values)]
    low, high = np.percentile(defined, [2.5, 97.5]) if len(defined) > 1 else (np.nan, np.nan)
    return {f"{name}_low": float(low), f"{name}_high": float(high)}
