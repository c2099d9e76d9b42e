"""Charts of calibration trials and of sensitivity experiments."""

from __future__ import annotations

from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from parcelca.report.wording import SCORES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

COLOURS = BLUE, ORANGE, *_ = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
GREY = "#777777"
MARKERS = "os^Dvx"
PANELS_ACROSS = 3
MOST_TICKS = 12
PRODUCERS = "producers_accuracy_"


def rows_for(panels: int) -> int:
    return -(-panels // PANELS_ACROSS)


def accuracy_by_distance(
    figure: FigureBase, trials: pd.DataFrame, others: list[str], scores: list[str]
) -> None:
    """A line for each version, with a marker for one other setting and a colour for a second."""
    from matplotlib.lines import Line2D

    text = trials[others].astype(str)
    kinds = [("marker", MARKERS), ("color", COLOURS)][2 - len(others) :]
    styles: dict[str, dict[str, dict[str, Any]]] = {
        key: {value: {kind: look} for value, look in zip(text[key].unique(), cycle(looks))}
        for key, (kind, looks) in zip(others, kinds, strict=True)
    }
    plain: dict[str, Any] = {"color": GREY, "marker": ".", "linewidth": 0.9, "markersize": 3.5}
    for ax, score in zip(_panels(figure, len(scores)), scores, strict=True):
        for values, line in trials.sort_values("radius").groupby([text[key] for key in others]):
            style = dict(plain)
            for key, value in zip(others, values, strict=True):
                style |= styles[key][value]
            ax.plot(line["radius"], line[score], **style)
        _ring(ax, trials["radius"], trials, score)
        ax.set_title(
            SCORES.get(score) or f"Producer's accuracy, {score[len(PRODUCERS) :]}", size=10
        )
        ax.set_xlabel("Radius, m")
    entries = [
        Line2D([], [], label=f"{key} {value}", **(plain | style))
        for key, by_value in styles.items()
        for value, style in by_value.items()
    ]
    figure.legend(handles=entries, loc="outside right center", frameon=False)


def violins(
    figure: FigureBase, trials: pd.DataFrame, runs: pd.DataFrame, key: str, score: str
) -> None:
    """The spread of the runs at each value of a setting, with their mean."""
    ax, by_version = figure.add_subplot(), runs.groupby("version")[score]
    for position, (version, is_best) in enumerate(trials[["version", "best"]].to_numpy()):
        values = by_version.get_group(version).dropna()
        if values.round(9).nunique() > 1:
            for body in ax.violinplot(values, [position], widths=0.8, showextrema=False)["bodies"]:  # type: ignore[attr-defined]
                body.set(facecolor=ORANGE if is_best else BLUE, alpha=0.45)
        ax.hlines(values.mean(), position - 0.3, position + 0.3, color="black")
    ax.set_xticks(range(len(trials)), trials[key].map(setting))
    ax.set(xlabel=key, ylabel=SCORES[score])


def score_by_setting(figure: FigureBase, trials: pd.DataFrame, keys: list[str], score: str) -> None:
    """A panel for each setting, with a dot for each version."""
    for ax, key in zip(_panels(figure, len(keys)), keys, strict=True):
        x = trials[key]
        if not (pd.api.types.is_numeric_dtype(x) and x.nunique() > MOST_TICKS):
            codes, values = pd.factorize(x, sort=pd.api.types.is_numeric_dtype(x))
            x = pd.Series(codes + np.linspace(-0.15, 0.15, len(x)), x.index)
            ax.set_xticks(range(len(values)), [setting(value)[:24] for value in values])
            ax.set_xlim(-0.5, len(values) - 0.5)
        ax.plot(x, trials[score], ".", color=BLUE, alpha=0.7)
        _ring(ax, x, trials, score)
        ax.set(xlabel=key, ylabel=SCORES[score])


def intervals(figure: FigureBase, rows: pd.DataFrame, score: str) -> None:
    """Each variant's score, and beside it the change from what it is compared with."""
    left, right = figure.subplots(1, 2, sharey=True)
    colours = np.where(rows["against"].isna(), GREY, BLUE)
    for ax, column in ((left, score), (right, f"{score}_change")):
        y = np.arange(len(rows))
        ax.hlines(y, rows[f"{column}_low"], rows[f"{column}_high"], colors=colours.tolist())
        ax.scatter(rows[column], y, c=colours, s=22)
        ax.locator_params(axis="x", nbins=6)
        ax.grid(axis="y", color="#eeeeee")
        ax.set_axisbelow(True)
    left.set_yticks(range(len(rows)), rows["variant"].str[:40])
    left.set(ylim=(len(rows) - 0.5, -0.5), xlabel=SCORES[score])
    right.axvline(0, color=GREY, linewidth=0.8)
    right.set_xlabel("Change from the nearest grey row above")


def setting(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(setting, value))}]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _panels(figure: FigureBase, count: int) -> list[Axes]:
    across = min(count, PANELS_ACROSS)
    return [figure.add_subplot(rows_for(count), across, place + 1) for place in range(count)]


def _ring(ax: Axes, x: pd.Series, trials: pd.DataFrame, score: str) -> None:
    best = trials["best"]
    ax.plot(x[best], trials[score][best], "o", markersize=11, fillstyle="none", color="black")
