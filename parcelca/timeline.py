"""Setting up the engine for a study's years: its demand, and the changes that have an effect."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from parcelca.engine.inputs import Rule
from parcelca.engine.simulation import Simulation
from parcelca.errors import listed, prefix_errors
from parcelca.io.inputs import Inputs
from parcelca.io.plans import Planner
from parcelca.io.reading.demand import DemandReader
from parcelca.models.evidence import Conditions
from parcelca.models.model import Binding
from parcelca.planning.limits import limits_for
from parcelca.planning.plan import Plan, land_under
from parcelca.settings import is_same

CELLS_AT_ONCE = 200_000

Bind = Callable[[Conditions, list[str]], Binding]
"""Applies the fit under some conditions, and notes what is odd in them."""


def set_up_simulation(planner: Planner, rule: Rule, bind: Bind, notes: list[str]) -> Simulation:
    inputs = planner.cells
    study, demand = inputs.study, inputs.demand
    rules, plans = _changes(planner, bind, notes)
    land = land_under(planner.plans[None], plans, inputs.start, inputs.scheme, planner.housing)
    if demand and demand.regions:
        land = replace(land, region=inputs.districts()[1])
    breaks = [*(year - 1 for year in rules | plans), *(demand.years if demand else ())]
    if is_in_homes := demand and demand.homes_class >= 0:  # Sites build year by year.
        breaks += range(*study.run.simulate)
    years = rule.years(*study.run.simulate, breaks)
    flows = None if study.demand.flows is False or is_in_homes else rule.expected_flows
    if study.demand.flows and flows is None:
        reader = DemandReader(study, inputs.scheme, inputs.maps, land.areas, notes)
        flows = reader.training_flows(inputs.buildable.is_closed)
    with prefix_errors("demand"):
        limits = limits_for(demand, land, rule.ease(land), years, flows)
    with prefix_errors("model"):
        return Simulation(land, replace(rule, later=rules), limits)


def rule_if_other(
    before: Inputs, after: Inputs, bind: Bind, subject: str, notes: list[str]
) -> Rule | None:
    """The rule under new drivers or roads; None, with a note, if the model does not react."""
    old, new, study = before.conditions, after.conditions, after.study
    other = [name for name in new.drivers if not is_same(old.drivers.get(name), new.drivers[name])]
    if not is_same(old.roads, new.roads):
        if study.model.uses_roads:
            other.append("roads")
        elif all(study.drivers[name].distance_to is None for name in other):
            notes.append(
                f"{subject} has other roads, but '{study.model.name}' does not use [roads]. For "
                "them to count, fit it with a driver whose distance_to is the file of [roads]."
            )
    if not other:
        return None
    was, rule = bind(old, []).rule, bind(new, notes).rule
    cells = np.flatnonzero(after.scheme.gives[after.start])
    for part in np.array_split(cells, len(cells) // CELLS_AT_ONCE + 1):
        if len(part) and not np.array_equal(was.score(part), rule.score(part)):
            return rule
    notes.append(
        f"{subject} has other {listed(other)}, but the fit does not react to that: by what it "
        "learnt from the past, no land becomes more or less likely to change."
    )
    return None


def _changes(
    planner: Planner, bind: Bind, notes: list[str]
) -> tuple[dict[int, Rule], dict[int, Plan]]:
    """By year, the rules and plans that differ from those before.

    The others must not count as changes, or they would cut a model's step in two.
    """
    before = inputs = planner.cells
    plan, rules, plans = planner.plans[None], dict[int, Rule](), dict[int, Plan]()
    for year, after in inputs.later.items():
        subject, said = f"The change of {year}", len(notes)
        if year > inputs.study.run.simulate[1]:
            notes.append(f"{subject} comes after the last year, and does nothing.")
            continue
        if rule := rule_if_other(before, after, bind, subject, notes):
            rules[year] = rule
        if not plan.is_alike(planner.plans[year], inputs.scheme, inputs.start):
            plans[year] = plan = planner.plans[year]
        if year not in rules | plans and len(notes) == said:
            notes.append(f"{subject} alters nothing on the land that can change.")
        before = after
    return rules, plans
