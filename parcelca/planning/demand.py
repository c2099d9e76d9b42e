"""The change that is asked of each class, and the ways to derive it from observed maps."""

from dataclasses import dataclass

import numpy as np

from parcelca.factors.classes import ClassScheme


@dataclass(frozen=True)
class Request:
    """Net square metres [span, region, class], for the span between each two `years`.

    NaN lets a class give whatever is needed. `low` and `high` are the least and the most change,
    and differ where a range was given.
    """

    years: np.ndarray
    low: np.ndarray
    high: np.ndarray
    regions: tuple[str, ...] = ()
    """Their names, if the demand is by region. One more region holds the cells outside them."""

    @classmethod
    def whole(
        cls, years: tuple[int, int], low: np.ndarray, high: np.ndarray | None = None
    ) -> "Request":
        """A change by class, for all years and the whole area."""
        return cls(np.array(years), low[None, None], (low if high is None else high)[None, None])

    @property
    def is_range(self) -> bool:
        return not np.array_equal(self.low, self.high, equal_nan=True)

    @property
    def mean(self) -> np.ndarray:
        return (self.low + self.high) / 2

    @property
    def total(self) -> np.ndarray:
        """The mean change of each class over all years and regions; NaN if it gives as needed."""
        total = np.nansum(self.mean, axis=(0, 1))
        return np.where(np.isnan(self.mean).any(axis=(0, 1)) & (total <= 0), np.nan, total)


def observed_change(
    start: np.ndarray, end: np.ndarray, areas: np.ndarray, scheme: ClassScheme
) -> np.ndarray:
    """Each class's change in total area. Nothing else of the later map is used.

    A cell without a class at either date is left out of both totals.
    """
    known = (start != scheme.unknown) & (end != scheme.unknown)
    return scheme.totals(end, areas * known) - scheme.totals(start, areas * known)


def within_roles(change: np.ndarray, scheme: ClassScheme) -> np.ndarray:
    """The part of a change that the roles allow, with losses scaled to supply the gains.

    If no class that may give land lost any, those that may give are left open (NaN).
    """
    gains, losses = change.clip(0) * scheme.takes, (-change).clip(0) * scheme.gives
    if not losses.any():
        return np.where(scheme.gives & (gains == 0), np.nan, gains)
    return gains - losses * (gains.sum() / losses.sum())


def transition_matrix(
    before: np.ndarray, after: np.ndarray, areas: np.ndarray, scheme: ClassScheme
) -> np.ndarray:
    """[m, k]: the share of class m that became k. What the roles forbid counts as staying."""
    size, known = scheme.size, after != scheme.unknown
    moved = np.bincount(before.astype(np.int32) * size + after, areas * known, size**2)
    moved = moved.reshape(size, size)
    shares = moved * scheme.convertible / np.maximum(moved.sum(axis=1, keepdims=True), 1e-9)
    return shares + np.diag(1 - shares.sum(axis=1))


def markov_change(
    transitions: np.ndarray, period: int, totals: np.ndarray, years: tuple[int, int]
) -> Request:
    """Apply the transitions once for each `period` years, and in part for what is left over.

    >>> halving = np.array([[0.5, 0.5], [0, 1]])
    >>> markov_change(halving, 10, np.array([80.0, 0]), (2000, 2025)).low[:, 0, 1].tolist()
    [40.0, 20.0, 5.0]
    """
    knots = np.append(np.arange(*years, period), years[1])
    change = np.zeros((len(knots) - 1, 1, len(totals)))
    for span, length in enumerate(np.diff(knots)):
        change[span] = (totals @ transitions - totals) * length / period
        totals = totals + change[span, 0]
    change[np.abs(change) < 1e-12 * totals.sum()] = 0
    return Request(knots, change, change)


def markov_flows(transitions: np.ndarray, periods: float, totals: np.ndarray) -> np.ndarray:
    """[m, k]: the area that is m now and k after so many periods, whole or not."""
    whole = np.linalg.matrix_power(transitions, int(periods))
    shares = whole + (periods % 1) * (whole @ transitions - whole)
    return totals[:, None] * shares * (1 - np.eye(len(totals)))
