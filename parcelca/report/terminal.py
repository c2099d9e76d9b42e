"""The progress bar and the summary in the terminal."""

from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.runtime.compiled import on_first_compile
from parcelca.runtime.stages import Stages

COMPILING = "Compiling kernels. This takes some seconds, once for each installation."


class _ShownStages(Stages):
    def __init__(self, bar: Progress) -> None:
        super().__init__()
        self._bar, self._task = bar, bar.add_task("", total=None)

    def begin(self, name: str, steps: int | None) -> None:
        self._bar.remove_task(self._task)
        self._task = self._bar.add_task(name.capitalize(), total=steps)

    def advance(self, steps: int) -> None:
        self._bar.advance(self._task, steps)


@contextmanager
def progress_bar(*, shown: bool) -> Iterator[Stages]:
    """Stages that show as a bar, in a terminal or a notebook."""
    console = Console(stderr=True)
    if not shown:
        yield Stages()
        return
    with on_first_compile(lambda: console.print(COMPILING, soft_wrap=True)):
        if console.is_terminal or console.is_jupyter:
            yield from _with_bar(console)
        else:
            yield Stages()


def _with_bar(console: Console) -> Iterator[Stages]:
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(*columns, console=console, transient=True) as bar:
        yield _ShownStages(bar)


def print_summary(result: Reportable) -> None:
    # The user's titles and labels are text, never markup.
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(result.study.title, style="bold", soft_wrap=True)
    console.print(wording.what_was_run(result), soft_wrap=True)
    console.print(wording.what_it_rests_on(result), soft_wrap=True)
    if result.validation:
        console.print(wording.verdict(result), soft_wrap=True)
        console.print(_table(wording.scores_table(result)))
    if len(result.demand):
        console.print(_table(wording.demand_table(result)))
    for note in result.notes:
        console.print(f"- {note}", soft_wrap=True)
    for name, scenario in result.scenarios.items():
        console.print(f"\nScenario {name}", style="bold", soft_wrap=True)
        if len(scenario.demand):
            console.print(_table(wording.demand_table(scenario)))
        for note in scenario.notes:
            if note not in result.notes:
                console.print(f"- {note}", soft_wrap=True)


def _table(frame: pd.DataFrame) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for position, name in enumerate(frame.columns):
        table.add_column(name, justify="right" if position else "left", no_wrap=not position)
    for row in frame.to_numpy():
        table.add_row(*row)
    return table
