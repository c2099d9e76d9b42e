"""What the training period's change says of the next: how much to expect, and where it goes on.

How one period's change bears on the next is estimated from three maps or more. Two cannot show it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from parcelca.factors.composition import areas_around
from parcelca.models.evidence import Period
from parcelca.models.learned.bins import BINS
from parcelca.models.learned.features import Feature, Features
from parcelca.models.learned.near import lots_around
from parcelca.models.learned.training import TrainingSet

PRIOR_SPREAD = 2.0
"""Of the strengths, around 0."""


def expected_flows(flows: np.ndarray, supply: np.ndarray, periods: float) -> np.ndarray:
    """[m, k]: the area that changes in so many training periods, from each class's `supply`.

    `flows` is the training period's table. The hazard of a net flow grows with time. That of an
    exchange, which the opposite flow undoes, grows with its root: real change would grow with
    time, and errors of the maps not at all.
    """
    moved = flows * ~np.eye(len(flows), dtype=bool)
    left = moved.sum(axis=1, keepdims=True)
    rate = (left / np.maximum(flows.sum(axis=1, keepdims=True), 1e-9)).clip(0, 0.99)
    exchange = np.minimum(moved, moved.T)
    scaled = (moved - exchange) * periods + exchange * np.sqrt(periods)
    hazards = -np.log1p(-rate) * scaled / np.maximum(left, 1e-9)
    total = hazards.sum(axis=1, keepdims=True)
    return supply[:, None] * -np.expm1(-total) * hazards / np.maximum(total, 1e-300)


class Strengths(NamedTuple):
    """In log odds: where all neighbours made a change before, and of a cell's going back."""

    momentum: float
    reversal: float


@dataclass(frozen=True)
class History:
    """More features, with given effects: each class's recent gain nearby, and the former class."""

    features: Features
    targets: np.ndarray
    tables: np.ndarray
    """[m, feature, bin, k]"""

    @classmethod
    def of(
        cls, features: Features, horizon: int, momentum: float, reversal: float
    ) -> History | None:
        """None unless the training period leads up to the start."""
        evidence = features.evidence
        training, size, flows = evidence.training, evidence.scheme.size, evidence.flows[1]
        if training is None or not np.array_equal(training.after, evidence.start):
            return None
        moved = flows * ~np.eye(size, dtype=bool)
        exchange, gains = np.minimum(moved, moved.T), moved.sum(axis=0)
        targets = np.flatnonzero(gains)
        lasting = 1 - exchange.sum(axis=0)[targets] / gains[targets]
        fading = min(1, training.years / horizon)
        tables = np.zeros((size, len(targets) + 1, BINS, size), np.float32)
        for j, k in enumerate(targets):
            tables[:, j, :, k] = fading * momentum * lasting[j] * np.linspace(0, 1, BINS)
            undone = exchange[k] / np.maximum(moved[k], 1e-9)
            tables[:, -1, j + 1, k] = fading * reversal * undone
        return cls(features, targets, tables)

    def describe(self) -> list[Feature]:
        names = self.features.evidence.scheme.names
        gains = [Feature.of_share(f"new {names[k]} nearby") for k in self.targets]
        return [*gains, Feature("own recent change", "changed recently", "changed recently")]

    def measurer(self) -> Callable[[np.ndarray], np.ndarray]:
        """From some cells to their bins, [cell, feature].

        A gain is a share of the neighbours that could have made it. Without form, the first far
        ring counts as much, and the root lets a little go a long way.
        """
        evidence, rings = self.features.evidence, self.features.rings
        before, start, scheme = evidence.first_map, evidence.start, evidence.scheme
        is_new = (before != start) & scheme.visible[before]
        maps = before, np.where(is_new, start, np.uint8(scheme.unknown))
        place = np.zeros(scheme.size, np.uint8)
        place[self.targets] = np.arange(1, len(self.targets) + 1)

        def share(held: np.ndarray, gained: np.ndarray, prior: float) -> np.ndarray:
            return gained[:, self.targets] / (held @ scheme.convertible[:, self.targets] + prior)

        far = None
        if not self.features.has_form:
            everything = np.ones(scheme.size, bool), np.arange(len(rings.places))
            held, gained = (rings.shares(land_use, *everything)[:, 0] for land_use in maps)
            far = share(held, gained, 0.01)

        def bins(cells: np.ndarray) -> np.ndarray:
            held, gained = (self._around(land_use, cells) for land_use in maps)
            gains = share(held, gained, 1)
            if far is not None:
                gains = np.sqrt((gains + far[rings.block[cells]]) / 2)
            levels = (gains.clip(0, 1) * (BINS - 1)).round().astype(np.uint8)
            return np.column_stack([levels, place[before[cells]] * (before[cells] != start[cells])])

        return bins

    def _around(self, land_use: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """[cell, class]: the similar lots nearby or, without form, the area in typical cells."""
        features = self.features
        visible = features.evidence.scheme.visible
        around = features.neighbourhood, cells, land_use, visible, features.radii[-1:]
        if features.has_form:
            return lots_around(*around).similar[:, 0]
        return areas_around(*around)[:, 0] / features.evidence.typical_area


def estimate_strengths(
    features: Mapping[int, Features],
    periods: Sequence[Period],
    sets: Sequence[tuple[TrainingSet, np.ndarray]],
) -> Strengths | None:
    """By logistic regression on what the held-out log odds of each set leave unexplained.

    None unless some period follows another. Without form only the likelier cells count, down to
    half of the changes: on a grid the many others would outvote the few that runs build on.
    """
    cases = []
    for n, period in enumerate(periods):
        each = [History.of(features[n], period.years, *unit) for unit in ((1, 0), (0, 1))]
        if each[0] is None or each[1] is None:
            continue
        tables, measure = np.array([each[0].tables, each[1].tables]), each[0].measurer()
        for some, log_odds in sets:
            if not (some.is_own and len(rows := np.flatnonzero(some.period == n))):
                continue
            bins = measure(some.cells[rows])
            effects = tables[:, some.sources[0], np.arange(bins.shape[1]), bins].sum(axis=2)
            for nth, k in enumerate(some.targets):
                counts = np.isin(some.outcome[rows], (0, nth + 1))
                went = log_odds[rows[some.outcome[rows] == nth + 1], nth]
                if len(went) and not features[n].has_form:
                    counts &= log_odds[rows, nth] >= np.median(went)
                at = rows[counts]
                cases.append(
                    (
                        effects[:, counts, k].T,
                        log_odds[at, nth],
                        some.outcome[at] > 0,
                        some.weights[at],
                    )
                )
    if not cases:
        return None
    effects, offset, changed, weights = map(np.concatenate, zip(*cases, strict=True))
    case = np.repeat(np.arange(len(cases)), [len(case[1]) for case in cases])

    def cost(b: np.ndarray) -> tuple[float, np.ndarray]:
        """The two strengths, then a level for each flow in each period."""
        log_odds = offset + effects @ b[:2] + b[2:][case]
        surprise = weights * (expit(log_odds) - changed)
        slope = np.append(surprise @ effects, np.bincount(case, surprise, len(cases)))
        loss = weights @ (np.logaddexp(0, log_odds) - changed * log_odds)
        return loss + b @ b / PRIOR_SPREAD**2 / 2, slope + b / PRIOR_SPREAD**2

    # Growth that shuns earlier growth is the mark of a revised map, which does not come again.
    bounds = [(0, None)] * 2 + [(None, None)] * len(cases)
    best = minimize(cost, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return Strengths(*best[:2].round(3).tolist())
