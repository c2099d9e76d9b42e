"""Scores of a simulated map, all from one table of area by (start, observed, simulated) class.

Tables may be stacked along leading axes. A score that is 0 / 0 is NaN.
"""

from enum import IntEnum

import numpy as np


class Agreement(IntEnum):
    """How a cell's simulated change compares with its real one."""

    NO_CHANGE = 0
    HIT = 1  # Changed to the right class.
    WRONG_HIT = 2  # Changed, but to another class.
    MISS = 3  # Changed only in reality.
    FALSE_ALARM = 4  # Changed only in the simulation.


def agreement(start: np.ndarray, observed: np.ndarray, simulated: np.ndarray) -> np.ndarray:
    """Each cell's `Agreement`, from three maps of class numbers."""
    real, modelled = observed != start, simulated != start
    cases = [real & (simulated == observed), real & modelled, real, modelled]
    return np.select(cases, [np.uint8(kind) for kind in list(Agreement)[1:]], np.uint8(0))


def tabulate(
    start: np.ndarray,
    observed: np.ndarray,
    simulated: np.ndarray,
    *,
    classes: int,
    areas: np.ndarray | None = None,
) -> np.ndarray:
    """The table [start, observed, simulated] that every score here takes.

    Parameters
    ----------
    start, observed, simulated : ndarray
        Each cell's class number, from 0 to `classes` - 1.
    classes : int
    areas : ndarray, optional
        Each cell's area. The table is in that unit, or else counts cells.

    Examples
    --------
    >>> maps = np.array([[0, 0, 0, 0], [1, 1, 0, 0], [1, 0, 1, 0]])
    >>> float(figure_of_merit(tabulate(*maps, classes=2, areas=np.array([2, 1, 1, 9]))))
    0.5
    """
    combination = (start.astype(np.int32) * classes + observed) * classes + simulated
    return np.bincount(combination, areas, classes**3).astype(float).reshape((classes,) * 3)


def agreement_areas(table: np.ndarray) -> np.ndarray:
    """The area of each `Agreement` in the table's unit, along the first axis."""
    kinds = agreement(*np.indices(table.shape[-3:]))
    return np.array([table[..., kinds == kind].sum(axis=-1) for kind in Agreement])


def figure_of_merit(table: np.ndarray) -> np.ndarray:
    """Hits / (hits + wrong hits + misses + false alarms), from 0 to 1."""
    _, hits, wrong_hits, misses, false_alarms = agreement_areas(table)
    return ratio(hits, hits + wrong_hits + misses + false_alarms)


def growth_simulation_accuracy(table: np.ndarray) -> np.ndarray:
    """(Hits + wrong hits) / (hits + wrong hits + misses), from 0 to 1."""
    _, hits, wrong_hits, misses, _ = agreement_areas(table)
    return ratio(hits + wrong_hits, hits + wrong_hits + misses)


def cross_tabulation(table: np.ndarray) -> np.ndarray:
    """The area of each [observed, simulated] class, in the table's unit."""
    return table.sum(axis=-3)


def overall_accuracy(table: np.ndarray) -> np.ndarray:
    """The share of the map, 0 to 1, that ends in the right class."""
    cross = cross_tabulation(table)
    return ratio(np.einsum("...kk", cross), cross.sum(axis=(-2, -1)))


def kappa(table: np.ndarray) -> np.ndarray:
    """Cohen's kappa of the end maps: 0 is chance and 1 is perfect."""
    cross = cross_tabulation(table)
    by_chance = (cross.sum(axis=-1) * cross.sum(axis=-2)).sum(axis=-1)
    by_chance = ratio(by_chance, cross.sum(axis=(-2, -1)) ** 2)
    return _beyond_chance(overall_accuracy(table), by_chance)


def kappa_by_class(table: np.ndarray) -> np.ndarray:
    """For each class, the kappa of that class against all others: from -1 to 1, and 0 is chance."""
    cross = cross_tabulation(table)
    shares = ratio(cross, cross.sum(axis=(-2, -1), keepdims=True))
    observed, simulated = shares.sum(axis=-1), shares.sum(axis=-2)
    agreed = 1 - observed - simulated + 2 * np.einsum("...kk->...k", shares)
    return _beyond_chance(agreed, observed * simulated + (1 - observed) * (1 - simulated))


def kappa_simulation(table: np.ndarray) -> np.ndarray:
    """Kappa with chance reckoned within each starting class (van Vliet and others 2011).

    From -1 to 1. Unlike kappa it gives nothing for persistence: the unchanged map scores 0.
    """
    same_class = (table.sum(axis=-1) * table.sum(axis=-2)).sum(axis=-1)
    at_start = table.sum(axis=(-2, -1))
    by_chance = (same_class / np.where(at_start > 0, at_start, 1)).sum(axis=-1)
    return _beyond_chance(overall_accuracy(table), ratio(by_chance, at_start.sum(axis=-1)))


def quantity_disagreement(table: np.ndarray) -> np.ndarray:
    """The share of the map, 0 to 1, that is wrong because the class totals differ.

    After Pontius and Millones 2011, like `allocation_disagreement`.
    """
    cross = cross_tabulation(table)
    surplus = np.abs(cross.sum(axis=-1) - cross.sum(axis=-2)).sum(axis=-1) / 2
    return ratio(surplus, cross.sum(axis=(-2, -1)))


def allocation_disagreement(table: np.ndarray) -> np.ndarray:
    """The share of the map, 0 to 1, that is wrong and that swapping cells could put right."""
    cross = cross_tabulation(table)
    at_best = np.minimum(cross.sum(axis=-1), cross.sum(axis=-2)).sum(axis=-1)
    return ratio(at_best - np.einsum("...kk", cross), cross.sum(axis=(-2, -1)))


def producers_accuracy(table: np.ndarray) -> np.ndarray:
    """For each class, the share of its real growth, 0 to 1, that was simulated."""
    is_new = 1 - np.eye(table.shape[-1])
    hits = np.einsum("...skk,sk->...k", table, is_new)
    return ratio(hits, np.einsum("...skp,sk->...k", table, is_new))


def users_accuracy(table: np.ndarray) -> np.ndarray:
    """For each class, the share of its simulated growth, 0 to 1, that was real."""
    return producers_accuracy(table.swapaxes(-2, -1))


def headline_scores(table: np.ndarray) -> dict[str, np.ndarray]:
    """The four scores that every run reports, by their names in metrics.json."""
    return {
        "fom": figure_of_merit(table),
        "gsa": growth_simulation_accuracy(table),
        "kappa": kappa(table),
        "overall_accuracy": overall_accuracy(table),
    }


def _beyond_chance(agreed: np.ndarray, by_chance: np.ndarray) -> np.ndarray:
    return ratio(agreed - by_chance, 1 - by_chance)


def ratio(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """A quotient that is NaN for 0 / 0, without a warning."""
    with np.errstate(invalid="ignore", divide="ignore"):
        return part / whole
