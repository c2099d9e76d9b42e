"""The cells to learn from, for each starting class."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from parcelca.factors.sampling import spatial_folds, stratified_sample
from parcelca.models.evidence import Evidence, Period

FOLDS = 5
LEAST_EVENTS = 10
MOST_STAYING, MOST_EVENTS = 16_000, 4_000
AREA_POWER = 0.5
DECAY = 0.7
"""How much a period weighs against the one after it."""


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
    period: np.ndarray
    """For each row, its place in `Evidence.periods`; -1 for the start."""
    cells: np.ndarray
    classes: np.ndarray
    """For each, the class that it is taken to start in."""
    outcome: np.ndarray
    """For each, 0 if it stayed, or else 1 + its place in `targets`."""
    shift: np.ndarray
    """For each target, what turns the log odds here into those of the latest period."""
    weights: np.ndarray
    fold: np.ndarray


def gather_training_sets(evidence: Evidence, seed: int) -> list[TrainingSet]:
    """A set for each starting class with enough change of its own.

    The other flows share sets: of the change on all land if there was enough, and else of where the
    classes stand.
    """
    scheme, events = evidence.scheme, count_events(evidence)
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


def count_events(evidence: Evidence) -> np.ndarray:
    """[m, k]: the cells that went from m to k in any period, on land that was open to change."""
    size = evidence.scheme.size
    events = np.zeros(size * size)
    for period in evidence.periods:
        flow = period.evidence.start.astype(np.int16) * size + period.after
        events += np.bincount(flow[~period.evidence.was_protected], minlength=size * size)
    return events.reshape(size, size)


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
    rng, classes = np.random.default_rng([seed, sources[0]]), np.arange(evidence.scheme.size)
    is_source = np.isin(classes, sources)
    periods = dict(enumerate(evidence.periods))
    if not from_change:  # As if the targets had been built on the first source.
        before = np.where(
            np.isin(classes, targets)[evidence.start], np.uint8(sources[0]), evidence.start
        )
        protected = evidence.was_protected & is_source[evidence.start]
        periods = {
            -1: Period(
                replace(evidence, start=before, was_protected=protected), evidence.start, None, 1
            )
        }
    elif not is_own:
        is_source = evidence.scheme.gives
    importance = DECAY ** np.arange(len(periods))
    limits = np.outer(importance / importance.sum(), [MOST_STAYING] + [MOST_EVENTS] * len(targets))
    parts = [
        _rows(period, is_source, targets, sizes.round().astype(int), rng).assign(
            period=n, importance=weight
        )
        for (n, period), sizes, weight in zip(periods.items(), limits, importance, strict=True)
    ]
    rows = pd.concat(parts, ignore_index=True)
    outcome, changed = rows["outcome"].to_numpy(), (rows["outcome"] > 0).to_numpy()
    if np.count_nonzero(~changed) < LEAST_EVENTS:
        return None
    # Booms and busts must not pass for effects, so each period is given the odds of all together.
    mass = (rows["weight"] * rows["stands_for"] * rows["importance"]).to_numpy()
    nth = rows["period"].clip(0).to_numpy()
    stayed, went = (np.bincount(nth, mass * which, len(periods)) for which in (~changed, changed))
    half = 0.5 * np.average(rows["weight"]) * importance if len(periods) > 1 else 0
    level = (went + half) / (stayed + half)
    level /= (went + half).sum() / (stayed + half).sum()
    sampled = np.bincount(outcome) / np.bincount(outcome, rows["stands_for"])
    weights = mass * sampled[outcome] / np.where(changed, level[nth], 1)
    return TrainingSet(
        sources=sources,
        targets=targets,
        from_change=from_change,
        is_own=is_own,
        period=rows["period"].to_numpy(),
        cells=rows["cell"].to_numpy(),
        classes=rows["before"].to_numpy(),
        outcome=outcome,
        shift=np.log(sampled[0] / sampled[1:] * level[0]),
        weights=weights * (rows["part"] @ rows["importance"]) / weights.sum(),
        fold=spatial_folds(rows[["x", "y"]].to_numpy(), FOLDS),
    )


def _rows(
    period: Period,
    is_source: np.ndarray,
    targets: np.ndarray,
    sizes: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """A sample of one period. A tract that was built on in part has a row for each outcome."""
    evidence, before, after = period.evidence, period.evidence.start, period.after
    was_open = is_source[before] & ~evidence.was_protected
    stayed = was_open & ~np.isin(np.arange(len(is_source)), targets)[before]
    is_partial = False if period.share is None else (period.share > 0) & (period.share < 1 - 1e-9)
    strata = [stayed & ((after == before) | is_partial)]
    strata += [was_open & (after == k) & (before != k) for k in targets]
    cells, outcome, stands_for = stratified_sample(list(map(np.flatnonzero, strata)), sizes, rng)
    # The pieces of a parcel share its outcome, so together they count as that one parcel.
    lots, parents = evidence.space.uncut()[0], evidence.space.parents_of(cells)
    part = evidence.space.areas[cells] / lots.areas[parents]
    if period.share is not None:
        part *= np.where(outcome > 0, period.share[cells], 1 - period.share[cells])
    x, y = lots.centres(parents).round(2).T
    rows = {"cell": cells, "before": before[cells], "outcome": outcome, "x": x, "y": y}
    # Maps are judged by area, but weights of area itself would leave the fit to a few estates.
    weight = lots.areas[parents] ** AREA_POWER * part
    return pd.DataFrame(rows | {"stands_for": stands_for, "part": part, "weight": weight})
