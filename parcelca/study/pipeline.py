"""Running a study: fit, simulate the ensemble, and validate where the end year was observed."""

from typing import Any

import numpy as np

from parcelca.analysis.consensus import consensus
from parcelca.analysis.ensemble import run_ensemble
from parcelca.analysis.validation import Validation
from parcelca.engine.inputs import Demand, Rule
from parcelca.engine.simulation import Simulation
from parcelca.errors import concerning
from parcelca.factors.demand import demand_for
from parcelca.models.evidence import Evidence, Training
from parcelca.space.neighbourhood import Neighbourhood
from parcelca.study.demand import requested_change
from parcelca.study.inputs import Inputs
from parcelca.study.outcome import Outcome
from parcelca.study.schema import StudyFile
from parcelca.study.scoring import all_scores
from parcelca.study.stages import Stages


def run_study(study: StudyFile, inputs: Inputs, stages: Stages, graph: Any = None) -> Outcome:
    """`graph` is the user's own neighbourhood, of any kind."""
    notes = list(inputs.notes)
    seed, runs = study.run.seed, study.run.runs
    with concerning("demand"):
        request = requested_change(study, inputs, notes)
    evidence = evidence_of(study, inputs, request, graph)
    with stages.stage("fit"), concerning("model"):
        fit = study.model.fit(evidence)
    with stages.stage("prepare"):
        simulation = simulation_of(study, inputs, fit.rule(inputs.conditions), request)
        validation = validation_of(study, inputs)
    with stages.stage("simulate", runs):
        score = validation.scores if validation else None
        ensemble = run_ensemble(simulation, runs, seed, score=score, advance=stages.advance)
    with stages.stage("consensus"):
        simulated = consensus(ensemble, simulation, seed)
    land, demand = simulation.land, simulation.demand
    if demand.is_none:  # The baselines then change as much as the model did.
        demand = Demand.of_flows(demand.years, ensemble.flows)
    del simulation  # Its arrays are the largest, and the baselines make their own.
    with stages.stage("validate"):
        scores = all_scores(evidence, land, demand, ensemble, simulated, validation)
    return Outcome(
        study=study,
        inputs=inputs,
        tables=fit.tables,
        model_columns=fit.cell_columns,
        request=request,
        ensemble=ensemble,
        simulated=simulated,
        validation=validation,
        scores=scores,
        remarks=notes + fit.notes,
        seconds=stages.seconds,
    )


def evidence_of(
    study: StudyFile, inputs: Inputs, request: np.ndarray | None, graph: Any = None
) -> Evidence:
    """What the fit may see: the training maps, the start, and which classes are to grow."""
    training = None
    if study.train is not None:
        first, last = study.train
        training = Training(inputs.maps[first], inputs.maps[last], last - first)
    with concerning("neighbourhood"):
        own = None if graph is None else Neighbourhood.from_any(graph, inputs.space)
    return Evidence(
        space=inputs.space,
        legend=inputs.legend,
        start=inputs.maps[study.run.simulate[0]],
        training=training,
        conditions=inputs.conditions,
        is_protected=inputs.zoning.is_protected,
        years=study.run.simulate,
        request=request,
        seed=study.run.seed,
        own_neighbourhood=own,
    )


def simulation_of(
    study: StudyFile, inputs: Inputs, rule: Rule, request: np.ndarray | None
) -> Simulation:
    first, last = study.run.simulate
    land = inputs.zoning.land(inputs.maps[first], inputs.space.areas, inputs.legend)
    with concerning("demand"):
        demand = demand_for(
            request, land, rule.ease(land), rule.years(first, last), rule.expected_flows
        )
    with concerning("model"):
        return Simulation(land, rule, demand)


def validation_of(study: StudyFile, inputs: Inputs) -> Validation | None:
    first, last = study.run.simulate
    if last not in inputs.maps:
        return None
    return Validation(inputs.maps[first], inputs.maps[last], inputs.space.areas, inputs.legend)
