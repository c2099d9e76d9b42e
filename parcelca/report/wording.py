"""Sentences and tables that the terminal, the maps and the report share."""

from typing import Any

import pandas as pd

from parcelca.study.outcome import Outcome

SCORES = {
    "fom": "Figure of merit",
    "gsa": "Growth located (GSA)",
    "kappa": "Kappa",
    "overall_accuracy": "Overall accuracy",
}
BASELINES = {
    "persistence": "No change",
    "random": "Random cells",
    "neighbours": "Most neighbours first",
    "smallest_first": "Smallest parcels first",
}


def what_was_run(outcome: Outcome) -> str:
    study, space = outcome.study, outcome.inputs.space
    first, last = study.run.simulate
    runs = f"{study.run.runs:,} run{'s' * (study.run.runs > 1)}"
    cells = f"{space.size:,} {'parcels' if space.has_form else 'grid cells'}"
    if study.cells.split_above_ha and space.has_form:
        cells += " and pieces of parcels"
    return f"{runs} of {study.model.name} on {cells}, from {first} to {last}."


def what_it_rests_on(outcome: Outcome) -> str:
    train, (first, last) = outcome.study.train, outcome.study.run.simulate
    fitted = f"fitted on the map of {first}"
    if train and outcome.study.model.learns_from_change:
        fitted = f"fitted on {train[0]} to {train[1]}"
    if outcome.standing == "not_validated":
        return f"Not validated: {fitted}, with no map of {last} to compare."
    kind = (
        "In-sample, so flattering" if outcome.standing == "in_sample" else "Validated out of time"
    )
    return f"{kind}: {fitted}; figure of merit {number(outcome.metrics['fom'])} for {last}."


def verdict(outcome: Outcome) -> str:
    """How the model compares with the best simple rule."""
    fom, baselines = outcome.metrics["fom"], outcome.metrics["baselines"]
    if fom is None:
        return ""
    best = max(baselines, key=lambda name: baselines[name]["fom"] or 0)
    theirs = baselines[best]["fom"] or 0
    how = "beats" if fom > theirs else "does not beat"
    return f"The model {how} the best simple rule, {BASELINES[best].lower()} ({number(theirs)})."


def scores_table(outcome: Outcome) -> pd.DataFrame:
    """The model above its baselines, by area."""
    metrics = outcome.metrics
    rows = {
        f"{metrics['model']}, consensus": metrics,
        f"{metrics['model']}, mean of runs": metrics["mean_of_runs"],
        **{BASELINES[name]: scores for name, scores in metrics["baselines"].items()},
    }
    cells = [[name, *(number(scores[key]) for key in SCORES)] for name, scores in rows.items()]
    return pd.DataFrame(cells, columns=["Map", *SCORES.values()])


def demand_table(outcome: Outcome) -> pd.DataFrame:
    rows = [
        (name, f"{requested:+,.1f}", f"{allocated:+,.1f}", f"{missing:,.1f}")
        for name, requested, allocated, missing in outcome.demand_by_class.iloc[:, :4].to_numpy()
    ]
    table = pd.DataFrame(rows, columns=["Class", "Requested ha", "Allocated ha", "Missing ha"])
    return table[["Class", "Allocated ha"]] if outcome.request is None else table


def number(score: Any) -> str:
    return "n/a" if score is None else f"{score:.3f}"
