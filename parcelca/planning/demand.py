"""The change that is asked of each class, and the ways to derive it from observed maps."""

from dataclasses import dataclass, replace

import numpy as np

from parcelca.factors.classes import ClassScheme


@dataclass(frozen=True)
class Demand:
    """Net square metres [span, region, class], for the span between each two `years`.

    NaN lets a class give whatever is needed. `low` and `high` are the least and the most change,
    and differ where a range was given.
    """

    years: np.ndarray
    low: np.ndarray
    high: np.ndarray
    regions: tuple[str, ...] = ()
    """Their names, if the demand is by region. One more region holds the cells outside them."""
    is_table: bool = False
    homes_class: int = -1
    """If there is one, its entries are homes. All that give land then give what is needed."""

    @classmethod
    def whole(
        cls, years: tuple[int, int], low: np.ndarray, high: np.ndarray | None = None
    ) -> Demand:
        """A change by class, for all years and the whole area."""
        return cls(np.array(years), low[None, None], (low if high is None else high)[None, None])

    def covers(self, span: int, region: int) -> bool:
        """Whether any land may change there and then. A table allows none where it asks none."""
        return not self.is_table or bool((self.high[span, region] > 0).any())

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

    def in_homes(self, k: int, scheme: ClassScheme) -> Demand:
        """With the entries of a class taken as homes. How much land these need is not known."""
        change = np.array([self.low, self.high])
        gives = scheme.gives & ~(change > 0).any(axis=(0, 1, 2))
        gives[k], change = False, np.nan_to_num(change).clip(0)
        change[..., gives] = np.nan
        return replace(self, low=change[0], high=change[1], homes_class=k)

    def with_totals(self, totals: np.ndarray, scheme: ClassScheme) -> Demand:
        """With other totals [low or high, k] for some classes; NaN leaves a class as it is.

        A class keeps its spread over the years and regions, or else takes that of all gains.
        """
        change, named = np.array([self.low, self.high]), ~np.isnan(totals[0])
        is_region = np.arange(change.shape[2]) < max(len(self.regions), 1)
        lengths = np.diff(self.years)[:, None] * is_region
        is_restated = np.isclose(change.sum(axis=(1, 2)), totals, rtol=1e-9, atol=0.5).all(axis=0)
        if (is_restated | ~named).all():
            return self
        gains = np.nansum(self.mean.clip(0), axis=-1)
        for k in np.flatnonzero(named & ~is_restated):
            own = (np.sign(totals[:, k].sum()) * np.nan_to_num(change[..., k])).clip(0)
            for end in (0, 1):
                spread = next(s for s in (own[end], own.sum(axis=0), gains, lengths) if s.any())
                change[end, ..., k] = totals[end, k] * spread / spread.sum()
        return self._with_losses_to_match(change, named, scheme)

    def with_gains_of(self, other: Demand, classes: np.ndarray, scheme: ClassScheme) -> Demand:
        """With what some classes gain in a demand for the same regions, in its years."""
        years = np.union1d(self.years, other.years)
        change, kept = self._by_span(years), other._by_span(years)
        change[..., classes] = np.nan_to_num(kept[..., classes]).clip(0)
        return replace(self, years=years)._with_losses_to_match(change, classes, scheme)

    def _by_span(self, years: np.ndarray) -> np.ndarray:
        """[low or high, span, region, k], for spans that divide this demand's own."""
        span = np.searchsorted(self.years, years[1:]) - 1
        share = np.diff(years) / np.diff(self.years)[span]
        return np.array([self.low, self.high])[:, span] * share[:, None, None]

    def _with_losses_to_match(
        self, change: np.ndarray, fixed: np.ndarray, scheme: ClassScheme
    ) -> Demand:
        """Scale the losses of the classes that are not `fixed` to the gains.

        Where another class gives as needed, they keep their size unless that is too much.
        """
        losses = np.nan_to_num(-change).clip(0) * ~fixed
        lost = losses.sum(axis=-1, keepdims=True)
        needed = (np.nansum(change, axis=-1, keepdims=True) + lost).clip(0)
        has_giver = np.isnan(change).any(axis=-1, keepdims=True)
        scaled = np.where(has_giver, np.minimum(lost, needed), needed)
        change = np.where(losses > 0, -losses * scaled / np.maximum(lost, 1e-9), change)
        is_unsupplied = (needed > 0) & (lost == 0) & ~has_giver
        change[is_unsupplied & (change == 0) & scheme.gives & ~fixed] = np.nan
        return replace(self, low=change[0], high=change[1])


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
    alike = list(scheme.indistinct)
    moved[alike] = moved[alike].sum(axis=0)
    moved[np.ix_(alike, alike)] = np.eye(len(alike)) * moved[alike[:1]][:, alike].sum()
    shares = moved * scheme.convertible / np.maximum(moved.sum(axis=1, keepdims=True), 1e-9)
    return shares + np.diag(1 - shares.sum(axis=1))


def markov_change(
    transitions: np.ndarray, period: int, totals: np.ndarray, years: tuple[int, int]
) -> Demand:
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
    return Demand(knots, change, change)


def markov_flows(transitions: np.ndarray, periods: float, totals: np.ndarray) -> np.ndarray:
    """[m, k]: the area that is m now and k after so many periods, whole or not."""
    whole = np.linalg.matrix_power(transitions, int(periods))
    shares = whole + (periods % 1) * (whole @ transitions - whole)
    return totals[:, None] * shares * (1 - np.eye(len(totals)))
