"""A version of a model: its settings changed, its runs scored, and the runs' spread."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from scipy.special import stdtrit

from parcelca.analysis import metrics
from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import validated, with_setting
from parcelca.errors import prefix_errors
from parcelca.factors.classes import ClassScheme
from parcelca.models.model import Model
from parcelca.runtime.threads import Answer, Item, map_parallel
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

Scores = dict[str, np.ndarray]
"""By name, a score for each run."""


def map_tasks(work: Callable[[Item], Answer], tasks: Iterable[Item]) -> Iterator[Answer]:
    """Do independent tasks side by side, and yield their answers in order."""
    # Fits silence their libraries, but on threads they undo each other's filters. What then
    # slips through is recorded, and so never shown.
    with warnings.catch_warnings(record=True, action="ignore"):
        yield from map_parallel(work, tasks)


def model_with(study: StudyFile, changes: Mapping[str, Any]) -> Model:
    """The study's model with some dotted keys set. A radius replaces a window, and the reverse."""
    table = study.model.model_dump(exclude_unset=True) | {"name": study.model.name}
    for key, replaced in (("radius", "window"), ("window", "radius")):
        if key in changes:
            table.pop(replaced, None)
    with prefix_errors("a version's settings"):
        for key, value in changes.items():
            table = with_setting(table, key, value)
        given = {key: value for key, value in study if value is not None}
        return validated(given | {"model": table}).model


def scores_of(tables: np.ndarray, scheme: ClassScheme) -> Scores:
    """From each run's table of areas by start, observed and simulated class."""
    by_class = metrics.producers_accuracy(tables)
    _, hits, wrong_hits, _, false_alarms = metrics.agreement_areas(tables)
    return {
        **metrics.headline_scores(tables),
        **{
            f"producers_accuracy_{scheme.names[k]}": by_class[:, k]
            for k in np.flatnonzero(scheme.takes)
        },
        "changed_ha": (hits + wrong_hits + false_alarms) / SQUARE_METRES_PER_HA,
    }


def mean_with_interval(name: str, values: np.ndarray) -> dict[str, float]:
    """The mean and Student's 95% interval for it, which one value alone does not have.

    >>> {k: round(v, 2) for k, v in mean_with_interval("fom", np.array([1, 2, 3])).items()}
    {'fom': 2.0, 'fom_low': -0.48, 'fom_high': 4.48}
    """
    mean, count, margin = float(values.mean()), len(values), np.nan
    if count > 1:
        margin = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))
    return {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
