"""Versions of a study: with other settings or over other years, and the spread of their scores."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import stdtrit

from parcelca.analysis import metrics
from parcelca.analysis.ensemble import Scores
from parcelca.analysis.validation import scores_of
from parcelca.config.demand import DemandTable
from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import validated, with_setting
from parcelca.errors import InputError, prefix_errors
from parcelca.factors.classes import ClassScheme
from parcelca.fitted import FittedStudy
from parcelca.io.inputs import Inputs
from parcelca.io.loading import update_inputs
from parcelca.models.model import Model
from parcelca.runtime.stages import Stages
from parcelca.runtime.threads import map_parallel
from parcelca.space.cellspace import SQUARE_METRES_PER_HA


def map_tasks[Item, Answer](
    work: Callable[[Item], Answer], tasks: Iterable[Item]
) -> Iterator[Answer]:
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
        return validated({**study.tables, "model": table}, study.folder).model


def over_training_years(fitted: FittedStudy) -> FittedStudy:
    """The study that simulates its own training period, and knows no later map."""
    if (train := fitted.settings.train) is None:
        raise InputError(
            "there is no observed change to score against. Give [land_use] two maps, and name "
            "their years as train = [first, last] in [run]."
        )
    maps = {year: m for year, m in fitted.inputs.maps.items() if year <= train[1]}
    return _over(replace(fitted.inputs, maps=maps), train, changes={})


def after_training(fitted: FittedStudy) -> FittedStudy | None:
    """The study over an observed period that begins no sooner than training ends, if any.

    That is its own period where it can be, and else the one up to the next map.
    """
    study = fitted.settings
    first, last = study.run.simulate
    trained_to = study.train[1] if study.train else first
    if first >= trained_to and last in study.land_use:
        return fitted.vary(study.model_copy(update={"scenarios": {}}))
    later = [year for year in study.land_use if year > trained_to]
    return _over(fitted.inputs, (trained_to, min(later))) if later else None


def _over(inputs: Inputs, years: tuple[int, int], **tables: Any) -> FittedStudy:
    study = inputs.study
    # A stated demand is for other years.
    source = "none" if study.demand.kind == "none" else "observed"
    tables["demand"] = DemandTable.model_validate({"source": source, "flows": study.demand.flows})
    tables["run"] = study.run.model_copy(update={"train": study.train, "simulate": years})
    study = study.model_copy(update=tables | {"scenarios": {}})
    return FittedStudy.of(update_inputs(inputs, study))


def with_homes_in_hectares(fitted: FittedStudy, notes: list[str]) -> Inputs:
    """For a grid, which knows no homes: the land that the study's runs take for them."""
    inputs, demand = fitted.inputs, fitted.inputs.demand
    if inputs.homes:
        notes.append("The grids run without [homes], so no capacity or street limits them.")
    if demand is None or (k := demand.homes_class) < 0:
        return inputs
    totals = np.full((2, inputs.scheme.size), np.nan)
    totals[:, k] = area = fitted.simulate(Stages(), explain=False).ensemble.flows[:, k].sum()
    notes.append(
        f"For the demand in homes, the grids get the {area / SQUARE_METRES_PER_HA:,.1f} ha that "
        "these take on the study's own cells."
    )
    in_hectares = replace(demand.with_totals(totals, inputs.scheme), homes_class=-1)
    return replace(inputs, demand=in_hectares)


def scores_with_change(tables: np.ndarray, scheme: ClassScheme) -> Scores:
    """Each run's scores, and the hectares that it changes on the ground that is scored."""
    _, hits, wrong_hits, _, false_alarms = metrics.agreement_areas(tables)
    changed = (hits + wrong_hits + false_alarms) / SQUARE_METRES_PER_HA
    return scores_of(tables, scheme) | {"changed_ha": changed}


def mean_with_interval(name: str, values: np.ndarray) -> dict[str, float]:
    """The mean and Student's 95% interval for it, which one value alone does not have.

    >>> {k: round(v, 2) for k, v in mean_with_interval("fom", np.array([1, 2, 3])).items()}
    {'fom': 2.0, 'fom_low': -0.48, 'fom_high': 4.48}
    """
    mean, count, margin = float(values.mean()), len(values), np.nan
    if count > 1:
        margin = float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))
    return {name: mean, f"{name}_low": mean - margin, f"{name}_high": mean + margin}
