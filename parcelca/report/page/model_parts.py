"""What a model learnt: charts of the tables that have a known meaning, and any other as it is."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from parcelca.report import wording
from parcelca.report.page.charts import WIDTH, Chart, Part, as_text, bars, line_chart

MOST_BARS = 12
MOST_PANELS = 6
MOST_ROWS = 200
FOLDED = ("cross_validation",)
ABOUT = {
    "coefficients": "A positive coefficient raises the chance of growth; a negative one lowers it.",
    "cross_validation": "Scores on parts of the training period's map that the fit did not see.",
    "occurrence": "How well the drivers alone tell each class from the others.",
    "transitions": "What the training period shows of each change from one class to another.",
}


def model_parts(tables: dict[str, pd.DataFrame]) -> list[Part]:
    known: dict[str, Callable[[pd.DataFrame], list[Part]]] = {
        "importance": _importance,
        "response": lambda table: _response(table, tables.get("importance")),
        "rules": _rules,
        "curves": _curves,
        "enrichment": _enrichment,
    }
    tables = {name: table for name, table in tables.items() if len(table)}
    parts = [part for name, make in known.items() if name in tables for part in make(tables[name])]
    return parts + [
        _table(name, table, wording.plain(name), ABOUT.get(name, ""))
        for name, table in tables.items()
        if name not in known
    ]


def _table(name: str, table: pd.DataFrame, title: str, text: str) -> Part:
    if len(table) > MOST_ROWS:
        text += f" These are the first {MOST_ROWS} rows, and {name}.csv has all {len(table):,}."
    return Part(title, text, table=as_text(table.head(MOST_ROWS)), is_folded=name in FOLDED)


def _importance(table: pd.DataFrame) -> list[Part]:
    top = table.nlargest(MOST_BARS, "importance")
    shares = dict(zip(top["driver"].map(wording.plain), top["importance"], strict=True))
    text = (
        "How far the model's chances move when a factor is shuffled, as a share of all such "
        "movement. This shows what the model leans on, and not what causes growth."
    )
    return [Part("What matters most?", text, bars(shares, "{:.0%}"))]


def _response(table: pd.DataFrame, importance: pd.DataFrame | None) -> list[Part]:
    """The most important factors first, all on one scale."""
    by_driver = dict(list(table.groupby("driver", sort=False)))
    weight = {} if importance is None else importance.set_index("driver")["importance"].to_dict()
    highest, charts, parts = table["probability"].max(), [], []
    for driver in sorted(by_driver, key=lambda driver: -weight.get(driver, 0)):
        values, chance = by_driver[driver]["value"], by_driver[driver]["probability"]
        if any(isinstance(value, str) for value in values):
            chances = dict(zip(values.astype(str), chance, strict=True))
            parts.append(Part(f"Chance by {driver}", bars=bars(chances, "{:.1%}"), is_folded=True))
        elif len(values) > 1:
            values = values.to_numpy(float)
            charts.append(_response_curve(wording.plain(driver), values, chance, highest))
    text = "The model's mean chance of change as one factor varies and the others stay as they are."
    more = [Part("Further factors", charts=charts[MOST_PANELS:], is_folded=True)]
    first = Part("How does each factor act?", text, charts=charts[:MOST_PANELS])
    return [first, *more[: len(charts) > MOST_PANELS], *parts]


def _response_curve(title: str, values: np.ndarray, chance: pd.Series, highest: float) -> Chart:
    """Values that crowd at one end are set out evenly instead."""
    is_skewed = len(values) > 4 and np.median(values) < values.min() + 0.15 * np.ptp(values)
    x = np.linspace(0, 1, len(values)) if is_skewed else values
    y = "Chance", ".0%" if highest > 0.05 else ".2%"
    chart = line_chart(title, {"": (x, chance)}, x=("", ""), y=y, y_spans=(0, highest))
    if not is_skewed:
        return chart
    named = np.linspace(0, len(values) - 1, 5).round().astype(int)
    ticks = [(WIDTH * float(x[at]), wording.figure(values[at], 2)) for at in named]
    return chart._replace(title=f"{title} (uneven scale)", x_ticks=ticks)


def _rules(table: pd.DataFrame) -> list[Part]:
    strongest = table.sort_values("strength", ascending=False, kind="stable")
    strongest = strongest.drop(columns=["from", "to"], errors="ignore")
    text = (
        "The strongest first. “Confirmed” is the share of a rule's cells on which it came true in "
        "the training period, and “usual” is that share among all cells of the class."
    )
    return [_table("rules", strongest, "Which rules did it find?", text)]


def _curves(table: pd.DataFrame) -> list[Part]:
    text = (
        "Above the dashed line a neighbour at that distance attracts growth, and below it repels."
    )
    return [Part("How do neighbours act?", text, charts=_by_distance(table, "Effect"))]


def _enrichment(table: pd.DataFrame) -> list[Part]:
    text = "Above the dashed line a class is more common around new growth than on the whole map."
    return [Part("What surrounds new growth?", text, charts=_by_distance(table, "Enrichment", 1))]


def _by_distance(table: pd.DataFrame, label: str, neutral: float = 0) -> list[Chart]:
    """A chart for each growing class, with a line for each class of neighbour."""
    value, names = table.columns[-1], table["neighbour"].unique().tolist()
    ends = table["metres"].min(), table["metres"].max()
    return [
        line_chart(
            f"Growth of {growing}",
            {n: (c["metres"], c[value]) for n, c in panel.groupby("neighbour", sort=False)},
            x=("Metres to the neighbour", ""),
            y=(label, ""),
            reference=[(metres, neutral) for metres in ends],
            names=names,
        )
        for growing, panel in table.groupby("growing", sort=False)
    ]
