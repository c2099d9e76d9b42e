"""The progress bar and the summaries in the terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn
from rich.table import Table
lazy from IPython.display import display

from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.sections import Page
from parcelca.report.verdict import judge, warning
from parcelca.runtime.compiled import on_first_compile
from parcelca.runtime.stages import Stages

COMPILING = "Compiling kernels. This takes some seconds, once for each installation."
MOST_CHANGES = 12
"""For each period."""


class _ShownStages(Stages):
    def __init__(self, bar: Progress, redraw: Callable[[], None]) -> None:
        super().__init__()
        self._bar, self._task, self._redraw = bar, bar.add_task("", total=None), redraw

    def begin(self, name: str, steps: int | None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(name.capitalize(), total=steps)
        self._redraw()

    def advance(self, steps: int) -> None:
        before = int(self._bar.tasks[0].percentage)
        self._bar.advance(self._task, steps)
        if int(self._bar.tasks[0].percentage) > before:
            self._redraw()


@contextmanager
def progress_bar(*, shown: bool) -> Iterator[Stages]:
    """Stages that show as a bar, in a terminal or a notebook."""
    console = Console(stderr=True)
    if not shown:
        yield Stages()
        return
    columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with on_first_compile(lambda: console.print(COMPILING, soft_wrap=True)):
        if console.is_jupyter:  # There rich's own live display would need ipywidgets.
            output = display(bar := Progress(*columns, disable=True), display_id=True)
            try:
                yield _ShownStages(bar, lambda: output.update(bar))
            finally:
                output.update({"text/plain": ""}, raw=True)
        elif console.is_terminal:
            with Progress(*columns, console=console, transient=True) as bar:
                yield _ShownStages(bar, bar.refresh)
        else:
            yield Stages()


def print_summary(result: Reportable) -> None:
    scarcity = warning(result)
    blocks = [wording.what_was_run(result), scarcity, wording.what_it_rests_on(result)]
    if result.standing == "not_validated":
        blocks.append(result.why_untested or wording.frequency_or_probability(result))
    else:
        scores = wording.scores_table({result.study.model.name: result.metrics})
        blocks += [wording.verdict(result), scores]
    blocks.insert(1, judge(result).text)
    _print(result.study.title, *blocks, *_demand_tables(result), result.notes)
    for name, scenario in result.scenarios.items():
        notes = [note for note in scenario.notes if note not in result.notes]
        own = "" if warning(scenario) == scarcity else warning(scenario)
        _print(f"\nScenario {name}", own, *_demand_tables(scenario), notes)


def _demand_tables(result: Reportable) -> list[pd.DataFrame]:
    """Hectares and homes apart, since together they are too wide for 80 columns."""
    table = wording.demand_table(result)
    homes = table.filter(like=" homes")
    has_homes = (homes != "").any(axis=1)
    return [table.drop(columns=homes.columns), table.loc[has_homes, ["Class", *homes.columns]]]


def print_page(page: Page) -> None:
    """Its findings, tables and notes."""
    _print(page.title, page.what_was_run, f"{page.finding}\n")
    for section in page.sections:
        _print(section.title, section.table)
    _print("", page.notes)


def print_check(
    title: str,
    areas: pd.DataFrame,
    changes: pd.DataFrame,
    notes: list[str],
    memory_gb: tuple[float, float] | None,
) -> None:
    """`memory_gb` is what a run needs, and what there is."""
    _print(title, areas.map("{:,.1f}".format).rename(columns=str).reset_index(names="Hectares"))
    for (first, last), period in changes.groupby(["first", "last"]):
        largest, rest = period.head(MOST_CHANGES), len(period) - MOST_CHANGES
        table = {
            f"{first} to {last}": largest["from"] + " to " + largest["to"],
            "Hectares": largest["ha"].map("{:,.1f}".format),
            "Cells": largest["cells"].map("{:,}".format),
            "Roles allow it": largest["allowed"].map({True: "yes", False: "no"}),
        }
        _print("", pd.DataFrame(table), f"  And {rest} smaller changes." if rest > 0 else "")
    is_static = len(areas.columns) > 1 and changes.empty
    _print("", "The maps show no change." if is_static else "", notes)
    if memory_gb:
        _print(
            "", "A run needs roughly {:,.1f} GB of memory. There are {:,.1f} GB.".format(*memory_gb)
        )


def _print(title: str, *blocks: str | list[str] | pd.DataFrame | None) -> None:
    """Paragraphs, lists and tables, but for the empty ones. Users' text is never markup."""
    console = Console(markup=False, highlight=False, emoji=False)
    if title:
        console.print(title, style="bold", soft_wrap=True)
    for block in blocks:
        if isinstance(block, pd.DataFrame) and len(block):
            table = Table(box=box.SIMPLE_HEAD)
            for at, name in enumerate(block.columns):
                table.add_column(name, justify="right" if at else "left", no_wrap=not at)
            for row in block.to_numpy():
                table.add_row(*row)
            console.print(table)
        elif isinstance(block, str | list) and block:
            text = block if isinstance(block, str) else "\n".join(f"- {line}" for line in block)
            console.print(text, soft_wrap=True)
