"""The stages of a study: the evidence for a fit, the simulation, and its outcome."""

from dataclasses import replace
from typing import Any

from parcelca.allocation import all_notes, demand_table, district_table
from parcelca.analysis.consensus import consensus, ranks_of_changes
from parcelca.analysis.ensemble import run_ensemble
from parcelca.analysis.tally import Scorer
from parcelca.analysis.validation import Validation
from parcelca.config.schema import StudyFile
from parcelca.engine.inputs import Demand, Rule
from parcelca.engine.simulation import Simulation
from parcelca.errors import prefix_errors
from parcelca.io.demand import expected_flows
from parcelca.io.inputs import Inputs
from parcelca.models.evidence import Evidence, Training
from parcelca.models.model import Fit
from parcelca.planning.demand import Request
from parcelca.planning.limits import demand_for
from parcelca.result import Result
from parcelca.runtime.memory import hand_back_freed
from parcelca.runtime.stages import Stages
from parcelca.scoring import all_scores
from parcelca.space.neighbourhood import Neighbourhood


def outcome_of(
    study: StudyFile,
    inputs: Inputs,
    evidence: Evidence,
    fit: Fit,
    request: Request | None,
    notes: list[str],
    stages: Stages,
    score: Scorer | None = None,
) -> Result:
    """Simulate a fitted model, and score it. `score` replaces the usual scores of each run."""
    seed, runs = study.run.seed, study.run.runs
    with stages.stage("prepare"):
        simulation = simulation_of(study, inputs, rule_of(fit, inputs), request)
        validation = validation_of(study, inputs)
    with stages.stage("simulate", runs):
        score = score or (validation.scores if validation else None)
        district = inputs.districts()[1]
        ensemble = run_ensemble(
            simulation, runs, seed, score=score, district=district, advance=stages.advance
        )
    with stages.stage("consensus"):
        land, demand = simulation.land, simulation.demand
        ranks = ranks_of_changes(ensemble, simulation)
        del simulation  # Its arrays are the largest, and what follows makes its own.
        hand_back_freed()
        simulated = consensus(ensemble, ranks, land, demand, seed)
        del ranks
    if demand.is_none:  # The baselines then change as much as the model did.
        demand = Demand.of_flows(demand.years, ensemble.flows)
    with stages.stage("validate"):
        scores = all_scores(evidence, land, demand, ensemble, simulated, validation)
    table = demand_table(study, inputs, request, ensemble, simulated)
    return Result(
        study=study,
        inputs=inputs,
        tables=fit.tables,
        model_columns=fit.cell_columns,
        demand=table,
        districts=district_table(inputs, ensemble, simulated),
        ensemble=ensemble,
        simulated=simulated,
        validation=validation,
        score=lambda: scores,
        notes=all_notes(study, inputs, request, ensemble, simulated, table, notes + fit.notes),
        seconds=stages.seconds,
    )


def evidence_of(
    study: StudyFile, inputs: Inputs, request: Request | None, graph: Any = None
) -> Evidence:
    """What the fit may see: the training maps, the start, and which classes are to grow."""
    training = None
    if study.train is not None:
        first, last = study.train
        training = Training(inputs.maps[first], inputs.maps[last], last - first)
    with prefix_errors("neighbourhood"):
        own = None if graph is None else Neighbourhood.from_any(graph, inputs.space)
    return Evidence(
        space=inputs.space,
        scheme=inputs.scheme,
        start=inputs.maps[study.run.simulate[0]],
        training=training,
        conditions=inputs.conditions,
        is_protected=inputs.zoning.is_protected,
        years=study.run.simulate,
        request=None if request is None else request.total,
        seed=study.run.seed,
        own_neighbourhood=own,
        shape_drivers={name: entry.shape for name, entry in study.drivers.items() if entry.shape},
    )


def rule_of(fit: Fit, inputs: Inputs) -> Rule:
    """The fitted rule under the study's drivers and roads, and under those of later years."""
    later, before = {}, inputs.conditions
    for year, (conditions, _) in inputs.later.items():
        if conditions is not before:
            later[year], before = fit.rule(conditions), conditions
    return replace(fit.rule(inputs.conditions), later=later)


def simulation_of(
    study: StudyFile, inputs: Inputs, rule: Rule, request: Request | None
) -> Simulation:
    first, last = study.run.simulate
    zonings = {year: zoning for year, (_, zoning) in inputs.later.items() if year <= last}
    land = inputs.zoning.land(inputs.maps[first], inputs.space.areas, inputs.scheme, zonings)
    breaks = [year - 1 for year in zonings]
    if request is not None and request.regions:
        land = replace(land, region=inputs.demand_regions()[1])
    years = rule.years(first, last, breaks if request is None else [*breaks, *request.years])
    with prefix_errors("demand"):
        flows = expected_flows(study, inputs, rule)
        demand = demand_for(request, land, rule.ease(land), years, flows)
    with prefix_errors("model"):
        return Simulation(land, rule, demand)


def validation_of(study: StudyFile, inputs: Inputs) -> Validation | None:
    first, last = study.run.simulate
    if last not in inputs.maps:
        return None
    return Validation(inputs.maps[first], inputs.maps[last], inputs.space.areas, inputs.scheme)
