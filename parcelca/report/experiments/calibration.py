"""A calibration in words, tables and charts."""

from functools import partial
from typing import Any

import pandas as pd

from parcelca.experiments.calibration import Calibrated, Later
from parcelca.experiments.design import Stage
from parcelca.report.experiments import charts
from parcelca.report.experiments.sheet import Chart, Section, Sheet
from parcelca.report.wording import BASELINES, SCORES, number

MOST_ROWS = 10
PANEL_INCHES = 3.6


def calibration_sheet(found: Calibrated) -> Sheet:
    study, trials, score = found.study, found.trials(), found.design.score
    assert study.train is not None
    first, last = study.train
    what = (
        f"{len(trials):,} versions of {study.model.name}, scored on {first} to {last}. "
        f"{_what_scores_rest_on(found)}"
    )
    settings = ", ".join(f"{k} = {charts.setting(v)}" for k, v in found.winner.settings.items())
    finding = f"Best: {settings}. {SCORES[score]}: {number(found.winner.mean(score))}. "
    sections = [_stage_section(found, stage, trials) for stage in found.design.stages]
    if found.later:
        sections.insert(0, _later_section(found.later))
    title = f"{study.title}: calibration"
    return Sheet(title, what, finding + _verdict(found.later), sections, found.notes)


def _what_scores_rest_on(found: Calibrated) -> str:
    if not found.study.model.learns_from_change:
        return "The fit sees the first map only, so it does not know the change it is scored on."
    if found.design.folds > 1:
        return (
            f"The map is cut into {found.design.folds} sets of blocks, and each is scored by a fit "
            "that did not see its change."
        )
    return "These scores are in-sample: each version was fitted on the change it is scored on."


def _verdict(later: Later | None) -> str:
    if later is None:
        return "Not validated: no later period was observed, and the best of many scores flatters."
    own = later.uncalibrated
    beside = f", against {number(own['fom'])} with the study's own settings" if own else ""
    return (
        f"Out of time, from {later.years[0]} to {later.years[1]}, its figure of merit is "
        f"{number(later.winner['fom'])}{beside}."
    )


def _later_section(later: Later) -> Section:
    rows: dict[str, Any] = {}
    for name, metrics in (("Best version", later.winner), ("Own settings", later.uncalibrated)):
        if metrics:
            rows |= {
                f"{name}, consensus": metrics,
                f"{name}, mean of runs": metrics["mean_of_runs"],
            }
    rows |= {BASELINES[name]: scores for name, scores in later.winner["baselines"].items()}
    cells = [[name, *(number(scores[key]) for key in SCORES)] for name, scores in rows.items()]
    return Section(
        "The later period, {} to {}".format(*later.years),
        "These years had no part in the search, so this is the score to quote. The simple rules "
        "get the same demand and zoning.",
        pd.DataFrame(cells, columns=["Map", *SCORES.values()]),
    )


def _stage_section(found: Calibrated, stage: Stage, trials: pd.DataFrame) -> Section:
    score = found.design.score
    trials = trials[trials["stage"] == stage.name].dropna(subset=score)
    trials = trials.assign(best=trials.index == trials[score].idxmax())
    varied = [key for key in stage.space if trials[key].nunique() > 1] or list(stage.space)[:1]
    top = trials.sort_values(score, ascending=False, kind="stable").head(MOST_ROWS)
    table = top[varied].map(charts.setting)
    table[SCORES[score]] = top[score].map(number)
    if stage.runs > 1:
        table["95%"] = (top[f"{score}_high"] - top[score]).map("±{:.3f}".format)
    table[SCORES["fom"]] = top["fom"].map(number)
    chart, legend = _chart(found, stage, trials, varied)
    runs = "one run" if stage.runs == 1 else f"the mean of {stage.runs:,} runs"
    text = (
        f"Each of {len(trials):,} versions is scored by {runs}. {legend} "
        f"The table has the best {len(top)}, and trials.csv has all."
    )
    return Section(stage.name.capitalize(), text, table, chart)


def _chart(
    found: Calibrated, stage: Stage, trials: pd.DataFrame, varied: list[str]
) -> tuple[Chart, str]:
    """The chart that suits the stage, and how to read it."""
    score, is_grid = found.design.score, found.study.calibrate.method == "grid"
    if len(varied) == 1 and stage.runs > 1 and len(trials) <= 2 * charts.MOST_TICKS:
        draw = partial(charts.violins, trials=trials, runs=found.runs(), key=varied[0], score=score)
        return Chart(draw, PANEL_INCHES), "A violin is the spread of the runs; the best is orange."
    if is_grid and "radius" in varied and len(varied) in (2, 3):
        grown = [c for c in trials if c.startswith(charts.PRODUCERS) and trials[c].max() > 0]
        scores, others = [*grown[:5], score], [key for key in varied if key != "radius"]
        draw = partial(charts.accuracy_by_distance, trials=trials, others=others, scores=scores)
        legend = "A line joins versions that differ in radius alone; the best is ringed."
        return Chart(draw, PANEL_INCHES * charts.rows_for(len(scores))), legend
    draw = partial(charts.score_by_setting, trials=trials, keys=varied, score=score)
    legend = "A dot is a version; the best is ringed."
    return Chart(draw, PANEL_INCHES * charts.rows_for(len(varied))), legend
