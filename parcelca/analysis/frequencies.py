"""Scores of a frequency map, all from one table of area by frequency and by what happened."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from parcelca.analysis.metrics import ratio
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

CELLS_AT_ONCE = 500_000


class FrequencyTable(NamedTuple):
    """For each distinct frequency, in rising order, the area that stayed and that changed."""

    frequency: np.ndarray
    stayed: np.ndarray
    changed: np.ndarray


def tabulate_frequencies(
    frequency: np.ndarray,
    changed: np.ndarray,
    *,
    areas: np.ndarray | None = None,
    among: np.ndarray | None = None,
) -> FrequencyTable:
    """The table that every score here takes.

    Parameters
    ----------
    frequency, changed : ndarray
        For each cell, the share of runs in which it changed (0 to 1), and whether it really did.
    areas : ndarray, optional
        Each cell's square metres. Without them cells are counted.
    among : ndarray of bool, optional
        The cells to score; all by default.

    Examples
    --------
    >>> table = tabulate_frequencies(np.array([0.1, 0.4, 0.4, 0.9]), np.array([0, 0, 1, 1]))
    >>> roc_auc(table), round(brier_skill(table), 2)
    (0.875, 0.46)
    """
    levels = np.unique(frequency)
    sums = np.zeros(2 * len(levels))
    for first in range(0, len(frequency), CELLS_AT_ONCE):
        part = slice(first, first + CELLS_AT_ONCE)
        entry = 2 * np.searchsorted(levels, frequency[part]) + (changed[part] != 0)
        weight = np.ones(len(entry)) if areas is None else areas[part]
        sums += np.bincount(entry, weight if among is None else weight * among[part], len(sums))
    by_level = sums.reshape(-1, 2)
    occurs = by_level.any(axis=1)
    return FrequencyTable(levels[occurs], *by_level[occurs].T)


def roc_curve(table: FrequencyTable) -> pd.DataFrame:
    """The shares of stable and of changed land, 0 to 1, with at least each `frequency`.

    The first row, with no frequency, is the origin.
    """
    false, true = (np.append(0, area[::-1].cumsum()) for area in (table.stayed, table.changed))
    return pd.DataFrame(
        {
            "frequency": np.append(np.nan, table.frequency[::-1]),
            "false_positive_rate": ratio(false, false[-1]),
            "true_positive_rate": ratio(true, true[-1]),
        }
    )


def roc_auc(table: FrequencyTable) -> float:
    """The area under the ROC curve, from 0 to 1; 0.5 is chance.

    It is the chance that changed land has a higher frequency than stable land, a tie counting half.
    """
    stayed_below = table.stayed.cumsum() - table.stayed / 2
    return float(ratio(table.changed @ stayed_below, table.changed.sum() * table.stayed.sum()))


def brier_score(table: FrequencyTable) -> float:
    """The mean squared difference of frequency and outcome, from 0 (perfect) to 1."""
    error = table.stayed @ table.frequency**2 + table.changed @ (1 - table.frequency) ** 2
    return float(ratio(error, table.stayed.sum() + table.changed.sum()))


def brier_skill(table: FrequencyTable) -> float:
    """1 - Brier score / that of giving all land the observed rate of change.

    1 is perfect, 0 is no better than that one rate, and there is no lower bound.
    """
    stayed, changed = table.stayed.sum(), table.changed.sum()
    if not (stayed and changed):
        return np.nan
    rate = changed / (stayed + changed)
    return float(1 - brier_score(table) / (rate * (1 - rate)))


def reliability(table: FrequencyTable, *, bins: int = 10) -> pd.DataFrame:
    """For equal bins of frequency, the mean frequency and the share that really changed, 0 to 1.

    Frequencies are probabilities where the two agree. Empty bins are left out.
    """
    edges = np.arange(bins + 1) / bins
    bin_of = np.searchsorted(edges[1:-1], table.frequency, side="right")
    land = table.stayed + table.changed
    area, expected, changed = (
        np.bincount(bin_of, weight, bins)
        for weight in (land, land * table.frequency, table.changed)
    )
    rows = {
        "from": edges[:-1],
        "to": edges[1:],
        "area_ha": area / SQUARE_METRES_PER_HA,
        "mean_frequency": ratio(expected, area),
        "observed_share": ratio(changed, area),
    }
    return pd.DataFrame(rows)[area > 0].reset_index(drop=True)
