"""The cells to learn from, for each starting class."""

from dataclasses import dataclass

import numpy as np

from parcelca.models.evidence import Evidence

FOLDS = 5
STRIPS = 6
"""The study area is cut into this many strips, and each strip into as many blocks."""
LEAST_EVENTS = 10
MOST_STAYING, MOST_EVENTS = 16_000, 4_000


@dataclass(frozen=True)
class Examples:
    """Cells that stayed in a class, and cells that went from it to some others."""

    source: int
    targets: np.ndarray
    from_change: bool
    """Otherwise they are the cells that stand in the source and in the targets at the start."""
    cells: np.ndarray
    outcome: np.ndarray
    """For each, 0 if it stayed, or else 1 + its place in `targets`."""
    sampled: np.ndarray
    """For each outcome, the share of its cells that is here."""
    weights: np.ndarray
    fold: np.ndarray


def training_flows(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """[m, k]: the cells and the square metres, on land that is open to change."""
    size = evidence.scheme.size
    if evidence.training is None:
        return np.zeros((size, size)), np.zeros((size, size))
    counted = ~evidence.is_protected
    flow = evidence.training.before[counted].astype(np.int16) * size
    flow += evidence.training.after[counted]
    allowed = evidence.scheme.convertible | np.eye(size, dtype=bool)
    cells, areas = (
        np.bincount(flow, weights, size**2).reshape(size, size) * allowed
        for weights in (None, evidence.space.areas[counted])
    )
    return cells, areas


def gather_examples(evidence: Evidence, events: np.ndarray) -> list[Examples]:
    """From change where a flow had enough `events`; else, for a growing class, where it stands."""
    scheme, training, start = evidence.scheme, evidence.training, evidence.start
    standing = np.bincount(start, minlength=scheme.size)
    is_wanted = evidence.growing & (standing >= LEAST_EVENTS)
    # The pieces of a parcel share its outcome, so they go into one fold.
    lots, lot = evidence.space.uncut()
    centres, found = lots.centres().round(2)[lot], []
    for m in np.flatnonzero(scheme.gives & (standing > 0)).tolist():
        is_learnt = scheme.convertible[m] & (np.minimum(events[m], events[m, m]) >= LEAST_EVENTS)
        if training is not None and is_learnt.any():
            outcomes = np.where(
                (training.before == m) & ~evidence.is_protected, training.after, scheme.unknown
            )
            found.append(_sample(evidence, centres, m, is_learnt, outcomes, from_change=True))
        rest = scheme.convertible[m] & ~is_learnt & is_wanted
        outcomes = np.where(evidence.is_protected & (start == m), scheme.unknown, start)
        if rest.any() and np.count_nonzero(outcomes == m) >= LEAST_EVENTS:
            found.append(_sample(evidence, centres, m, rest, outcomes, from_change=False))
    return found


def spatial_folds(xy: np.ndarray) -> np.ndarray:
    """Each point's fold. Blocks hold equally many points, and adjoining ones differ in fold."""
    xy, point = np.unique(xy, axis=0, return_inverse=True)
    strip, block = np.empty((2, len(xy)), int)
    strip[np.lexsort((xy[:, 0], xy[:, 1]))] = np.arange(len(xy)) * STRIPS // len(xy)
    block[np.lexsort((xy[:, 1], xy[:, 0], strip))] = np.arange(len(xy)) * STRIPS**2 // len(xy)
    return ((block % STRIPS + 2 * (block // STRIPS)) % FOLDS)[point.ravel()]


def _sample(
    evidence: Evidence,
    centres: np.ndarray,
    source: int,
    is_target: np.ndarray,
    outcomes: np.ndarray,
    *,
    from_change: bool,
) -> Examples:
    rng, targets = np.random.default_rng([evidence.seed, source]), np.flatnonzero(is_target)
    groups = [np.flatnonzero(outcomes == k) for k in (source, *targets)]
    limits = [MOST_STAYING] + [MOST_EVENTS] * len(targets)
    drawn = [
        np.sort(rng.choice(group, min(most, len(group)), replace=False))
        for group, most in zip(groups, limits, strict=True)
    ]
    cells, sizes = np.concatenate(drawn), np.array([len(group) for group in drawn])
    # Maps are judged by area, but weights of area itself would leave the fit to a few estates.
    weights = np.sqrt(evidence.space.areas[cells])
    return Examples(
        source=source,
        targets=targets,
        from_change=from_change,
        cells=cells,
        outcome=np.repeat(np.arange(len(drawn)), sizes),
        sampled=sizes / [len(group) for group in groups],
        weights=weights / weights.mean(),
        fold=spatial_folds(centres[cells]),
    )
