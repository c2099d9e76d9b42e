"""A calibration in words, tables and charts."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from parcelca.config.schema import StudyFile
from parcelca.io.writing.palette import DISTINCT
from parcelca.report.charts import BLUE, GREY, MOST_TICKS, ORANGE, panel_chart
from parcelca.report.sections import Page, Section
from parcelca.report.wording import (
    SCORES,
    SCORES_EXPLAINED,
    against_best_rule,
    number,
    scores_table,
)

MOST_ROWS = 10
PRODUCERS = "producers_accuracy_"
CURVES = {
    "A": "what surrounded the land that grew",
    "B": "what surrounds all land of the growing class",
    "C": "what surrounded the land that grew, against the whole map",
    "D": "what surrounds all land of the growing class, against the whole map",
}
ACCESSIBILITY = {
    1: "metres by road from the nearest junction",
    2: "metres by road from the nearest point on a road",
    3: "seconds by road from the nearest junction",
    4: "seconds by road from the nearest point on a road",
}
CODES: dict[str, tuple[str, dict[Any, str]]] = {
    "curves": ("A curve is the pull of a neighbour by its distance. It is measured from", CURVES),
    "accessibility": ("Accessibility is the way to the targets, in", ACCESSIBILITY),
}
"""Settings whose values are codes: how a sentence on them begins, and how it ends for each."""


def calibration_page(
    study: StudyFile,
    metrics: dict[str, Any],
    trials: pd.DataFrame,
    runs: pd.DataFrame,
    searched: dict[str, list[str]],
    notes: list[str],
) -> Page:
    """From calibration.json, trials.csv and trial_runs.csv. `searched` has each stage's keys."""
    ((score, best),), (first, last) = metrics["score"].items(), metrics["train"]
    rests_on = "These scores are in-sample: each version was fitted on the change it is scored on."
    if not study.model.learns_from_change:
        rests_on = (
            "The fit sees the first map only, so it does not know the change it is scored on."
        )
    elif metrics["folds"] > 1:
        rests_on = (
            f"The map is cut into {metrics['folds']} sets of blocks, and each is scored by a fit "
            "that did not see its change."
        )
    what = (
        f"{len(trials):,} versions of {study.model.name}, scored on {first} to {last}. {rests_on}"
    )
    verdict, sections = _describe_later(metrics["later"])
    settings = ", ".join(f"{key} = {_word(value)}" for key, value in metrics["settings"].items())
    finding = f"Best: {settings}. {SCORES[score]}: {number(best)}. {verdict}"
    sections.insert(0, _explain(metrics["settings"], trials))
    for stage, keys in searched.items():
        own = trials[trials["stage"] == stage].dropna(subset=score)
        sections.append(_stage(own, runs, keys, score, is_grid=study.calibrate.method == "grid"))
    return Page(f"{study.title}: calibration", finding, what, sections, notes)


def _explain(best: dict[str, Any], trials: pd.DataFrame) -> Section:
    lines = [SCORES_EXPLAINED]
    for key, (start, meanings) in CODES.items():
        tried = [code for code in meanings if key in best and code in trials[key].tolist()]
        if tried:
            ends = [
                f"{meanings[c]} ({key} = {c}{', the best' if c == best[key] else ''})"
                for c in tried
            ]
            lines.append(f"{start}: {'; '.join(ends)}.")
    if "radius" in best:
        lines.append("The radius is how far, in metres, neighbours have an effect.")
    return Section("What the scores and settings mean", "\n".join(lines))


def _describe_later(later: dict[str, Any] | None) -> tuple[str, list[Section]]:
    if later is None:
        return (
            "Not validated: no later period was observed, and the best of many scores flatters.",
            [],
        )
    years, winner, own = "{} to {}".format(*later["years"]), later["winner"], later["uncalibrated"]
    beside = f", against {number(own['fom'])} with the study's own settings" if own else ""
    text = (
        "These years had no part in the search, so this is the score to quote. The simple rules "
        "get the same demand and zoning."
    )
    table = scores_table({"Best version": winner} | ({"Own settings": own} if own else {}))
    verdict = f"Out of time, from {years}, its figure of merit is {number(winner['fom'])}{beside}."
    verdict += f" It {against_best_rule(winner)}."
    return verdict, [Section(f"The later period, {years}", text, table)]


def _stage(
    trials: pd.DataFrame, runs: pd.DataFrame, keys: list[str], score: str, *, is_grid: bool
) -> Section:
    stage, runs_each = trials[["stage", "runs"]].iloc[0]
    trials = trials.assign(best=trials.index == trials[score].idxmax())
    varied = [key for key in keys if trials[key].nunique() > 1] or keys[:1]
    top = trials.sort_values(score, ascending=False, kind="stable").head(MOST_ROWS)
    table = top[varied].map(_word)
    table[SCORES[score]] = top[score].map(number)
    if runs_each > 1:
        table["95%"] = (top[f"{score}_high"] - top[score]).map("±{:.3f}".format)
    table[SCORES["fom"]] = top["fom"].map(number)
    if len(varied) == 1 and runs_each > 1 and len(trials) <= 2 * MOST_TICKS:
        chart = panel_chart(_draw_violins, 1, trials, runs, varied[0], score)
        legend = "A violin is the spread of the runs; the best is orange."
    elif is_grid and "radius" in varied and len(varied) in (2, 3):
        grown = [name for name in trials if name.startswith(PRODUCERS) and trials[name].max() > 0]
        scores, others = [*grown[:5], score], [key for key in varied if key != "radius"]
        chart = panel_chart(_draw_by_radius, len(scores), trials, others, scores)
        legend = "A line joins versions that differ in radius alone; the best is ringed."
    else:
        chart = panel_chart(_draw_by_setting, len(varied), trials, varied, score)
        legend = "A dot is a version; the best is ringed."
    by = "one run" if runs_each == 1 else f"the mean of {runs_each:,} runs"
    text = (
        f"Each of {len(trials):,} versions is scored by {by}. {legend} "
        f"The table has the best {len(top)}, and trials.csv has all."
    )
    return Section(stage.capitalize(), text, table, chart)


def _draw_violins(
    axes: list[Any], trials: pd.DataFrame, runs: pd.DataFrame, key: str, score: str
) -> None:
    """The spread of the runs at each value of a setting, with their mean."""
    (ax,), by_version = axes, runs.groupby("version")[score]
    for position, (version, is_best) in enumerate(trials[["version", "best"]].to_numpy()):
        values = by_version.get_group(version).dropna()
        if values.round(9).nunique() > 1:
            (body,) = ax.violinplot(values, [position], widths=0.8, showextrema=False)["bodies"]
            body.set(facecolor=ORANGE if is_best else BLUE, alpha=0.45)
        ax.hlines(values.mean(), position - 0.3, position + 0.3, color="black")
    ax.set_xticks(range(len(trials)), trials[key].map(_word))
    ax.set(xlabel=key, ylabel=SCORES[score])


def _draw_by_radius(
    axes: list[Axes], trials: pd.DataFrame, others: list[str], scores: list[str]
) -> None:
    """A line for each version, with a marker for one other setting and a colour for a second."""
    text = trials[others].astype(str)
    kinds = [("marker", "os^Dvx"), ("color", DISTINCT[:6])][2 - len(others) :]
    styles: dict[tuple[str, str], dict[str, Any]] = {
        (key, value): {kind: look}
        for key, (kind, looks) in zip(others, kinds, strict=True)
        for value, look in zip(text[key].unique(), cycle(looks))
    }
    plain: dict[str, Any] = {"color": GREY, "marker": ".", "linewidth": 0.9, "markersize": 3.5}
    for ax, score in zip(axes, scores, strict=True):
        for values, line in trials.sort_values("radius").groupby([text[key] for key in others]):
            style = plain | styles[others[0], values[0]] | styles[others[-1], values[-1]]
            ax.plot(line["radius"], line[score], **style)
        _ring_best(ax, trials["radius"], trials, score)
        title = SCORES.get(score) or f"Producer's accuracy, {score.removeprefix(PRODUCERS)}"
        ax.set_title(title, size=10)
        ax.set_xlabel("Radius, m")
    for (key, value), look in styles.items():
        ax.plot([], [], label=f"{key} {value}", **(plain | look))
    ax.figure.legend(loc="outside right center")


def _draw_by_setting(axes: list[Axes], trials: pd.DataFrame, keys: list[str], score: str) -> None:
    """A panel for each setting, with a dot for each version."""
    for ax, key in zip(axes, keys, strict=True):
        x = trials[key]
        if not (pd.api.types.is_numeric_dtype(x) and x.nunique() > MOST_TICKS):
            codes, values = pd.factorize(x, sort=pd.api.types.is_numeric_dtype(x))
            x = pd.Series(codes + np.linspace(-0.15, 0.15, len(x)), x.index)
            ax.set_xticks(range(len(values)), [_word(value)[:24] for value in values])
            ax.set_xlim(-0.5, len(values) - 0.5)
        ax.plot(x, trials[score], ".", color=BLUE, alpha=0.7)
        _ring_best(ax, x, trials, score)
        ax.set(xlabel=key, ylabel=SCORES[score])


def _ring_best(ax: Axes, x: pd.Series, trials: pd.DataFrame, score: str) -> None:
    best = trials["best"]
    ax.plot(x[best], trials[score][best], "o", markersize=11, fillstyle="none", color="black")


def _word(setting: object) -> str:
    if isinstance(setting, list | tuple):
        return f"[{', '.join(map(_word, setting))}]"
    return f"{setting:.4g}" if isinstance(setting, float) else str(setting)
