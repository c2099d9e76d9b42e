"""Scaling numeric drivers for a network: by rank, by range, or into natural breaks."""

import warnings
from dataclasses import replace
from typing import Literal

import numpy as np

from parcelca.factors.drivers import Drivers, Encoding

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
    from mapclassify import FisherJenks

    picks = np.linspace(0, len(values) - 1, min(len(values), VALUES_TO_BREAK)).round().astype(int)
    ordered = np.sort(values)[picks]
    if len(distinct := np.unique(ordered)) <= classes:
        return distinct
    # mapclassify sums squares in single precision, where a large offset would drown the spread.
    with warnings.catch_warnings(action="ignore"):
        group = FisherJenks((ordered - ordered.mean()) / ordered.std(), classes).yb
    return ordered[np.diff(group, append=classes) > 0]
