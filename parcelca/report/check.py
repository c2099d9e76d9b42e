"""What `parcelca check` prints."""

import pandas as pd
from rich.console import Console

from parcelca.report.terminal import _table

MOST_CHANGES = 12
"""For each period."""


def print_check(
    title: str,
    areas: pd.DataFrame,
    changes: pd.DataFrame,
    notes: list[str],
    memory_gb: tuple[float, float] | None,
) -> None:
    """`memory_gb` is what a run needs, and what there is."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(title, style="bold", soft_wrap=True)
    if len(areas):
        hectares = areas.map("{:,.1f}".format).rename(columns=str)
        console.print(_table(hectares.reset_index(names="Hectares")))
    for (first, last), period in changes.groupby(["first", "last"]):
        shown = period.head(MOST_CHANGES)
        table = {
            f"{first} to {last}": shown["from"] + " to " + shown["to"],
            "Hectares": shown["ha"].map("{:,.1f}".format),
            "Cells": shown["cells"].map("{:,}".format),
            "Roles allow it": shown["allowed"].map({True: "yes", False: "no"}),
        }
        console.print(_table(pd.DataFrame(table)))
        if len(period) > len(shown):
            console.print(f"  And {len(period) - len(shown)} smaller changes.")
    if len(areas.columns) > 1 and changes.empty:
        console.print("The maps show no change.")
    for note in notes:
        console.print(f"- {note}", soft_wrap=True)
    if memory_gb:
        needed, spare = memory_gb
        console.print(f"A run needs roughly {needed:,.1f} GB of memory. There are {spare:,.1f} GB.")
