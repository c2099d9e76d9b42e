"""What all experiments give: a table, notes and a page."""

from pathlib import Path
from typing import ClassVar

import pandas as pd
lazy import matplotlib.pyplot as plt
lazy from matplotlib.figure import Figure

from parcelca.io.writing.folder import replacing_results
from parcelca.io.writing.outputs import write_csv
from parcelca.report.sections import Page, draw_charts, write_page
from parcelca.report.terminal import print_page


class Experiment:
    """The result of running a study many times."""

    FILES: ClassVar[tuple[str, ...]]

    def __init__(self, tables: dict[str, pd.DataFrame], page: Page, inputs: list[Path]) -> None:
        self._tables, self._page, self._inputs = tables, page, inputs
        self.table, self.notes = next(iter(tables.values())), page.notes

    def summary(self) -> None:
        """Print the findings and the notes."""
        print_page(self._page)

    def plot(self) -> Figure:
        """Draw the report's charts on one figure."""
        charts = [(s.title, s.chart) for s in self._page.sections if s.chart]
        return draw_charts(plt.figure(), charts)

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. Earlier results in the folder are replaced, and nothing else."""
        with replacing_results(Path(folder), self._inputs) as staging:
            self._write(staging)
            if report:
                write_page(self._page, staging / "report.html")
        return Path(folder)

    def _write(self, folder: Path) -> None:
        """Write all files but the report."""
        for name, table in self._tables.items():
            write_csv(table, folder / name)
