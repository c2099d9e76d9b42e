"""A study and its scenarios: one fit and the same random numbers, so only the scenario differs."""

from dataclasses import replace
from typing import Any

from parcelca.config.schema import StudyFile
from parcelca.errors import prefix_errors
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.fitted import evidence_of, outcome_of
from parcelca.io.demand import requested_change
from parcelca.io.inputs import Inputs
from parcelca.planning.demand import Request
from parcelca.result import Result
from parcelca.runtime.stages import Stages
from parcelca.space.cellspace import SQUARE_METRES_PER_HA


def run_study(study: StudyFile, inputs: Inputs, stages: Stages, graph: Any = None) -> Result:
    """`graph` is the user's own neighbourhood, of any kind."""
    cases = {None: (study, inputs)} | {
        name: (study.in_scenario(name), inputs.scenarios[name]) for name in study.scenarios
    }
    notes = {name: list(its_inputs.notes) for name, (_, its_inputs) in cases.items()}
    requests: dict[str | None, Request | None] = {}
    for name, case in cases.items():
        if name is not None and study.demand.kind != "stated" and case[0].demand.kind == "stated":
            cases[name] = case = _with_other_gains(case[0], requests[None], inputs.scheme), case[1]
        with prefix_errors("demand" if name is None else f"scenarios.{name}: demand"):
            requests[name] = requested_change(*case, notes[name])
    evidence = evidence_of(study, inputs, requests[None], graph)
    others = (requests[name] for name in study.scenarios)
    evidence = replace(evidence, other_requests=tuple(r.total if r else None for r in others))
    with stages.stage("fit"), prefix_errors("model"):
        fit = study.model.fit(evidence)
    outcome = outcome_of(study, inputs, evidence, fit, requests[None], notes[None], stages)
    scenarios = {}
    for name in study.scenarios:
        with prefix_errors(f"scenarios.{name}"):
            scenarios[name] = outcome_of(
                *cases[name], evidence, fit, requests[name], notes[name], stages
            )
    return replace(outcome, scenarios=scenarios)


def _with_other_gains(scenario: StudyFile, base: Request | None, scheme: ClassScheme) -> StudyFile:
    """The classes that a scenario's demand does not name gain what they do in the study."""
    demand = scenario.demand
    named = {label_key(name) for name in (*(demand.gain_ha or ()), *(demand.population_gain or ()))}
    hectares = () if base is None else base.total / SQUARE_METRES_PER_HA
    others = {
        name: (float(gain), float(gain))
        for name, gain in zip(scheme.names, hectares, strict=False)
        if gain > 0 and label_key(name) not in named
    }
    demand = demand.model_copy(update={"gain_ha": others | (demand.gain_ha or {})})
    return scenario.model_copy(update={"demand": demand})
