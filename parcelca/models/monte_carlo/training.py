"""Training the network of Li and Li 2015: its sample, its inputs' scales and its calibration."""

import warnings
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax
lazy from mapclassify import FisherJenks

from parcelca.factors.drivers import Drivers, Encoding
from parcelca.factors.sampling import stratified_sample

CALIBRATION_SWEEPS = 60
UNSEEN = 0.1
"""A transition that the roles allow and no example shows counts as this much of a cell."""


class Transitions(NamedTuple):
    """Cells to learn from, each with its class before and after."""

    cells: np.ndarray
    before: np.ndarray
    after: np.ndarray
    weight: np.ndarray
    """How many cells each stands for; below 1 for one that was made up."""


def sample_transitions(
    cells: np.ndarray, before: np.ndarray, after: np.ndarray, most: int, rng: np.random.Generator
) -> Transitions:
    """At most `most` of the cells, shared equally among the transitions as far as they go round."""
    transition = before[cells].astype(np.uint16) << 8 | after[cells]
    counts = np.bincount(transition)
    kinds = sorted(np.flatnonzero(counts), key=lambda kind: counts[kind])
    sizes: list[int] = []
    for kind in kinds:
        sizes.append(min(counts[kind], max((most - sum(sizes)) // (len(kinds) - len(sizes)), 1)))
    chosen, _, weight = stratified_sample([cells[transition == kind] for kind in kinds], sizes, rng)
    return Transitions(chosen, before[chosen], after[chosen], weight)


def calibrated_offsets(output: np.ndarray, seen: Transitions, possible: np.ndarray) -> np.ndarray:
    """[m, k]: added to a network's output, each transition is expected as often as it happened.

    That undoes the sampling, and bars what is not `possible`.
    """
    identity = np.eye(len(possible))
    of_class = (identity[seen.before] * seen.weight[:, None]).T
    observed = np.maximum(of_class @ identity[seen.after], UNSEEN)
    # A class that was not there to learn from stays as it is.
    offsets = np.where(possible & (of_class.any(axis=1)[:, None] | (identity > 0)), 0, -np.inf)
    for _ in range(CALIBRATION_SWEEPS):
        expected = of_class @ softmax(output + offsets[seen.before], axis=1)
        offsets += np.log(observed / np.where(expected > 0, expected, observed))
    return offsets.astype(np.float32)


def transitions_table(probability: np.ndarray, seen: Transitions, names: list[str]) -> pd.DataFrame:
    """For each change that happened, its mean probability there and elsewhere."""
    _, before, after, weight = seen
    is_real, rows = weight >= 1, []
    for m, k in np.unique(np.array([before, after])[:, is_real & (before != after)], axis=1).T:
        there, elsewhere = weight * is_real * (before == m) * [after == k, after != k]
        means = (probability[:, k] @ w / w.sum() if w.any() else np.nan for w in (there, elsewhere))
        rows.append((names[m], names[k], round(there.sum()), *means))
    return pd.DataFrame(rows, columns=["from", "to", "cells", "mean_p_there", "mean_p_elsewhere"])


Scaling = Literal["rank", "range"]
VALUES_TO_BREAK = 1_000
"""The search for breaks takes time in the square of this."""


def scaled_encoding(drivers: Drivers, cells: np.ndarray, scaling: Scaling, breaks: int) -> Encoding:
    """An encoding that takes each numeric driver from -1 to 1, in that many `breaks` if not 0."""
    encoding = Encoding.fit(drivers, cells, ranked=True)
    if scaling == "rank" and not breaks:
        return encoding
    knots: dict[str, tuple[np.ndarray, np.ndarray] | None] = {}
    for name in encoding.quantiles:
        values = np.asarray(drivers[name][cells], float)
        if breaks:
            tops = natural_breaks(values, breaks)
            # Two knots at each break make the interpolation a staircase.
            steps = np.column_stack([tops, np.nextafter(tops, np.inf)]).ravel()[:-1]
            knots[name] = steps, np.linspace(-1, 1, len(tops)).repeat(2)[1:]
        else:
            ends = np.unique([values.min(), values.max()])
            knots[name] = ends, np.linspace(-1, 1, len(ends))
    return replace(encoding, quantiles=knots)


def natural_breaks(values: np.ndarray, classes: int) -> np.ndarray:
    """The highest value in each of at most so many Fisher-Jenks classes.

    >>> natural_breaks(np.array([1.0, 2, 3, 10, 11, 30]), 3).tolist()
    [3.0, 11.0, 30.0]
    """
    picks = np.linspace(0, len(values) - 1, min(len(values), VALUES_TO_BREAK)).round().astype(int)
    ordered = np.sort(values)[picks]
    if len(distinct := np.unique(ordered)) <= classes:
        return distinct
    # mapclassify sums squares in single precision, where a large offset would drown the spread.
    with warnings.catch_warnings(action="ignore"):
        group = FisherJenks((ordered - ordered.mean()) / ordered.std(), classes).yb
    return ordered[np.diff(group, append=classes) > 0]
