"""Charts of what a model learnt."""

from itertools import cycle

import pandas as pd
from matplotlib.figure import Figure

from parcelca.report.layers import CLASS_COLOURS

PANELS_ACROSS = 2


def curves_figure(curves: pd.DataFrame) -> Figure:
    """A panel for each growing class, with the effect of each class of neighbour by distance."""
    panels = curves.groupby("growing", sort=False)
    rows = -(-len(panels) // PANELS_ACROSS)
    figure = Figure(figsize=(11, 3.2 * rows), layout="constrained")
    colour_of = dict(zip(curves["neighbour"].unique(), cycle(CLASS_COLOURS)))
    lines = {}
    for position, (growing, panel) in enumerate(panels, start=1):
        ax = figure.add_subplot(rows, min(PANELS_ACROSS, len(panels)), position)
        ax.axhline(0, color="#999999", linewidth=0.6)
        for name, curve in panel.groupby("neighbour", sort=False):
            (lines[name],) = ax.plot(curve["metres"], curve["effect"], ".-", color=colour_of[name])
        ax.set_title(f"Effect on {growing}", loc="left", parse_math=False)
        ax.set_xlabel("Metres")
        ax.spines[["top", "right"]].set_visible(False)
    legend = figure.legend(
        lines.values(), map(str, lines), title="Neighbour", loc="outside right upper", frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure
