"""The cells to learn from, for each starting class."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from parcelca.factors.sampling import spatial_folds, stratified_sample
from parcelca.models.evidence import Evidence

FOLDS = 5
LEAST_EVENTS = 10
MOST_STAYING, MOST_EVENTS = 16_000, 4_000


@dataclass(frozen=True)
class TrainingSet:
    """Cells that stayed in their class, and cells that went to some others."""

    sources: list[int]
    """The starting classes that it speaks for."""
    targets: np.ndarray
    from_change: bool
    """Otherwise they are the cells that stand in the sources and in the targets at the start."""
    is_own: bool
    """Whether it is the change of its one source, and so also tells how common that is."""
    cells: np.ndarray
    classes: np.ndarray
    """For each, the class that it is taken to start in."""
    outcome: np.ndarray
    """For each, 0 if it stayed, or else 1 + its place in `targets`."""
    sampled: np.ndarray
    """For each outcome, the share of its cells that is here."""
    weights: np.ndarray
    fold: np.ndarray


def gather_training_sets(evidence: Evidence, seed: int) -> list[TrainingSet]:
    """A set for each starting class with enough change of its own.

    The other flows share sets: of the change on all land if there was enough, and else of where the
    classes stand.
    """
    scheme, events = evidence.scheme, evidence.flows[0]
    standing = np.bincount(evidence.start, minlength=scheme.size)
    is_learnt = scheme.convertible & (
        np.minimum(events, events.diagonal()[:, None]) >= LEAST_EVENTS
    )
    is_wanted = scheme.convertible & ~is_learnt & (evidence.growing | ~is_learnt.any(axis=0))
    grew = (events * scheme.convertible).sum(axis=0) >= LEAST_EVENTS
    found, sharing = [], defaultdict(list)
    for m in np.flatnonzero(scheme.gives & (standing > 0)).tolist():
        if is_learnt[m].any():
            found.append(_sample(evidence, seed, [m], np.flatnonzero(is_learnt[m]), is_own=True))
        for from_change, is_enough in ((True, grew), (False, ~grew & (standing >= LEAST_EVENTS))):
            if targets := tuple(np.flatnonzero(is_wanted[m] & is_enough)):
                sharing[from_change, targets].append(m)
    for (from_change, targets), sources in sharing.items():
        found.append(_sample(evidence, seed, sources, np.array(targets), from_change=from_change))
    return [some for some in found if some]


def _sample(
    evidence: Evidence,
    seed: int,
    sources: list[int],
    targets: np.ndarray,
    *,
    from_change: bool = True,
    is_own: bool = False,
) -> TrainingSet | None:
    """None if too few cells stayed."""
    rng, training = np.random.default_rng([seed, sources[0]]), evidence.training
    is_source = np.isin(np.arange(evidence.scheme.size), sources)
    if training and from_change:
        before, after = training.before, training.after
        giving = is_source if is_own else evidence.scheme.gives
        was_open = giving[before] & ~evidence.was_protected
        stayed = was_open & (after == before) & ~np.isin(np.arange(len(is_source)), targets)[before]
        changed = [was_open & (after == k) & (before != k) for k in targets]
    else:
        before = np.where(is_source[evidence.start], evidence.start, np.uint8(sources[0]))
        stayed = is_source[evidence.start] & ~evidence.was_protected
        changed = [evidence.start == k for k in targets]
    strata = [np.flatnonzero(stratum) for stratum in (stayed, *changed)]
    if len(strata[0]) < LEAST_EVENTS:
        return None
    sizes = [MOST_STAYING] + [MOST_EVENTS] * len(targets)
    cells, outcome, _ = stratified_sample(strata, sizes, rng)
    # Maps are judged by area, but weights of area itself would leave the fit to a few estates.
    # The pieces of a parcel share its outcome, so together they count as that one parcel.
    lots, parents = evidence.space.uncut()[0], evidence.parents(cells)
    share = evidence.space.areas[cells] / lots.areas[parents]
    weights = np.sqrt(lots.areas[parents]) * share
    return TrainingSet(
        sources=sources,
        is_own=is_own,
        classes=before[cells],
        targets=targets,
        from_change=from_change,
        cells=cells,
        outcome=outcome,
        sampled=np.bincount(outcome) / [len(stratum) for stratum in strata],
        weights=weights * share.sum() / weights.sum(),
        fold=spatial_folds(lots.centres(parents).round(2), FOLDS),
    )
