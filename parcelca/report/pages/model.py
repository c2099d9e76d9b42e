"""What a model learnt: charts of the tables that have a known meaning, and any other as it is."""

import numpy as np
import pandas as pd

from parcelca.report import wording
from parcelca.report.charts import Lines, line_chart
from parcelca.report.sections import Bars, Chart, Section

MOST_BARS = 12
MOST_PANELS = 6
MOST_ROWS = 200
ABOUT = {
    "importance": "How far the model's chances move when a factor is shuffled, as a share of all "
    "such movement. This shows what the model leans on, and not what causes growth.",
    "response": "The model's mean chance of change as one factor varies and the others stay as "
    "they are.",
    "rules": "The strongest first. “Confirmed” is the share of a rule's cells on which it came "
    "true in the training period, and “usual” is that share among all cells of the class.",
    "history": "How the change of the last period bears on the next. Above 1 it raises the odds of "
    "change, and below 1 it lowers them. The effect fades over a longer simulation.",
    "curves": "Above the dashed line a neighbour at that distance attracts growth, and below it "
    "repels.",
    "enrichment": "Above the dashed line a class is more common around new growth than on the "
    "whole map.",
    "coefficients": "A positive coefficient raises the chance of growth; a negative one lowers it.",
    "cross_validation": "Scores on parts of the training period's map that the fit did not see.",
    "occurrence": "How well the drivers alone tell each class from the others.",
    "transitions": "What the training period shows of each change from one class to another.",
}
HISTORY = {
    "momentum": "a change that all neighbours have just made",
    "reversal": "going back to the former class, where land goes both ways",
}
SOURCES = {
    "estimated": "estimated from earlier periods",
    "stated": "stated in the study",
    "default": "a default, as the maps show no two periods in a row",
}


def model_sections(tables: dict[str, pd.DataFrame]) -> list[Section]:
    rest = {name: table for name, table in tables.items() if len(table)}
    sections, weights = [], pd.Series(dtype=float)
    if "importance" in rest:
        weights = rest.pop("importance").set_index("driver")["importance"]
        bars = Bars(weights.nlargest(MOST_BARS).rename(wording.plain).to_dict(), "{:.0%}")
        sections.append(Section("What matters most?", ABOUT["importance"], bars=bars))
    if "response" in rest:
        sections += _responses(rest.pop("response"), weights.to_dict())
    if "history" in rest:
        sections.append(_history(rest.pop("history")))
    if "rules" in rest:
        rules = rest.pop("rules").sort_values("strength", ascending=False, kind="stable")
        rules = rules.drop(columns=["from", "to"], errors="ignore")
        sections.append(_table("rules", rules, "Which rules did it find?"))
    if "curves" in rest:
        chart = _by_distance(rest.pop("curves"), "Effect", 0)
        sections.append(Section("How do neighbours act?", ABOUT["curves"], chart=chart))
    if "enrichment" in rest:
        chart = _by_distance(rest.pop("enrichment"), "Enrichment", 1)
        sections.append(Section("What surrounds new growth?", ABOUT["enrichment"], chart=chart))
    return sections + [_table(name, table, wording.plain(name)) for name, table in rest.items()]


def _table(name: str, table: pd.DataFrame, title: str) -> Section:
    text = ABOUT.get(name, "")
    if len(table) > MOST_ROWS:
        text += f" These are the first {MOST_ROWS} rows, and {name}.csv has all {len(table):,}."
    is_folded = name == "cross_validation"
    return Section(title, text, wording.as_text(table.head(MOST_ROWS)), is_folded=is_folded)


def _history(table: pd.DataFrame) -> Section:
    # Where no land went back, the estimate of reversal is 0 for want of cases.
    is_idle = (table["log_odds"] == 0) & (table["source"] == "estimated")
    source = table["source"].map(SOURCES).mask(is_idle, "the maps show no such case")
    columns = {
        "Setting": table["setting"],
        "Applies to": table["setting"].map(HISTORY),
        "Odds times, at most": np.exp(table["log_odds"]).map(wording.figure),
        "Log odds": table["log_odds"].map("{:+.2f}".format),
        "Source": source,
    }
    return Section("Does recent change go on?", ABOUT["history"], pd.DataFrame(columns))


def _responses(table: pd.DataFrame, weights: dict[str, float]) -> list[Section]:
    """The most important factors first, all on one scale."""
    highest, panels, folded = table["probability"].max(), [], []
    by_driver = table.groupby("driver", sort=False)
    for driver, rows in sorted(by_driver, key=lambda pair: -weights.get(pair[0], 0)):
        values, chance = rows["value"], rows["probability"]
        if any(isinstance(value, str) for value in values):
            bars = Bars(dict(zip(values.astype(str), chance, strict=True)), "{:.1%}")
            folded.append(Section(f"Chance by {driver}", bars=bars, is_folded=True))
        elif len(values) > 1:
            panels.append(_response(wording.plain(driver), values.to_numpy(float), chance, highest))
    if chart := line_chart(panels[MOST_PANELS:]):
        folded.insert(0, Section("Further factors", chart=chart, is_folded=True))
    chart = line_chart(panels[:MOST_PANELS])
    return [Section("How does each factor act?", ABOUT["response"], chart=chart), *folded]


def _response(title: str, values: np.ndarray, chance: pd.Series, highest: float) -> Lines:
    """Values that crowd at one end are set out evenly instead."""
    x, ticks = values, None
    if len(values) > 4 and np.median(values) < values.min() + 0.15 * np.ptp(values):
        x, title = np.arange(len(values)), f"{title} (uneven scale)"
        named = np.linspace(0, len(values) - 1, 5).round().astype(int)
        ticks = {at: wording.figure(values[at], 2) for at in named}
    y = "Chance", ".0%" if highest > 0.05 else ".2%"
    return Lines(title, {"": (x, chance)}, ("", ""), y, top=highest, x_ticks=ticks)


def _by_distance(table: pd.DataFrame, label: str, neutral: float) -> Chart | None:
    """A panel for each growing class, with a line for each class of neighbour."""
    value, guide = table.columns[-1], (table["metres"].agg(["min", "max"]), [neutral] * 2)
    panels = []
    for growing, rows in table.groupby("growing", sort=False):
        curves = {n: (c["metres"], c[value]) for n, c in rows.groupby("neighbour", sort=False)}
        axes = ("Metres to the neighbour", ""), (label, "")
        panels.append(Lines(f"Growth of {growing}", curves, *axes, guide))
    return line_chart(panels)
