"""From the runs on simulated cells to a result's capacity, columns and scores."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.homes import capacity_columns, capacity_table
from parcelca.analysis.members import Members
from parcelca.analysis.scores import baseline_scores, unvalidated_scores, validated_scores
from parcelca.analysis.validation import Validation
from parcelca.engine.inputs import Land, Limits
from parcelca.engine.simulation import Changes
from parcelca.io.inputs import Inputs
from parcelca.io.plans import Planner
from parcelca.models.evidence import Evidence
from parcelca.planning.plan import Plan
from parcelca.report.capacity_notes import rules_in_words


def capacity_by_zone(planner: Planner, land: Land, ensemble: Ensemble) -> pd.DataFrame | None:
    if ensemble.homes is None:
        return None
    first = planner.lots.study.run.simulate[0]
    built = ensemble.homes, ensemble.frequency_of_change()
    plans, rules = [*planner.plans.values()], rules_in_words(planner)
    return capacity_table(plans, land, planner.standing, *built, rules, first)


def plan_columns(
    planner: Planner, members: Members, land: Land, ensemble: Ensemble
) -> dict[str, np.ndarray]:
    """On today's lots. Those of a past tract share its capacity and homes by their land."""
    inputs, areas = planner.lots, land.buildable
    if members.tract is not None:
        cases = inputs, *(inputs.later[year] for year in land.later_rooms)
        plans = (Plan(case.zoning, case.buildable, case.space.areas) for case in cases)
        areas = np.max([plan.room.buildable for plan in plans], axis=0)
    if not (inputs.homes and ensemble.homes):
        return {"buildable_m2": areas}
    homes = capacity_columns([*planner.plans.values()]) | {"homes_new": ensemble.homes.by_cell}
    shared = {name: members.shared_out(values, areas) for name, values in homes.items()}
    return {"buildable_m2": areas, "homes_now": inputs.homes.standing(inputs.start), **shared}


def deferred_scores(
    inputs: Inputs,
    members: Members,
    evidence: Evidence,
    validation: Validation | None,
    land: Land,
    limits: Limits,
    ensemble: Ensemble,
    simulated: Changes,
) -> Callable[[], dict[str, Any]]:
    """What works out a result's scores, and does not hold on to the fit."""
    space, study = inputs.space, inputs.study
    if validation is None:
        training = {year: inputs.map_in(year) for year in study.train or ()}
        return partial(unvalidated_scores, space, inputs.scheme, ensemble, simulated, training)
    if limits.is_none or limits.homes_class >= 0:  # The baselines change as much as the model did.
        limits = Limits.of_flows(limits.years, ensemble.flows)
    local, tabulate = evidence.neighbourhood(), members.scoring(validation.tables)
    baselines = partial(baseline_scores, land, limits, local, tabulate, study.run.seed)
    is_open = (
        members.values((land.convertible @ land.may_admit.T)[land.start, land.zone])
        & members.follows
    )
    return partial(validated_scores, space, validation, ensemble, simulated, is_open, baselines)
