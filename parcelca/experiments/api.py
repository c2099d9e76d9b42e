"""What calibration and sensitivity analysis give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pandas as pd

from parcelca.config.studyfile import study_text
from parcelca.experiments.calibration import Calibrated
from parcelca.experiments.comparison import Compared
from parcelca.experiments.journal import JOURNAL
from parcelca.experiments.sensitivity import Sensitivities
from parcelca.experiments.variants import competes_freely
from parcelca.io.reading.sources import named_paths
from parcelca.io.writing.folder import replacing_results
from parcelca.io.writing.outputs import write_csv, write_json
from parcelca.report.pages.calibration import calibration_page
from parcelca.report.pages.comparison import comparison_page
from parcelca.report.pages.sensitivity import sensitivity_page
from parcelca.report.sections import Page, draw_charts, write_page
from parcelca.report.terminal import print_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from parcelca.study import Study


class Experiment(ABC):
    """The result of running a study many times."""

    FILES: ClassVar[list[str]]

    def __init__(self, table: pd.DataFrame, page: Page, inputs: list[Path]) -> None:
        self._inputs = inputs
        self.table, self.notes, self._page = table, page.notes, page

    def summary(self) -> None:
        """Print the findings and the notes."""
        print_page(self._page)

    def plot(self) -> Figure:
        """Draw the report's charts on one figure."""
        import matplotlib.pyplot as plt

        charts = [(s.title, s.chart) for s in self._page.sections if s.chart]
        return draw_charts(plt.figure(), charts)

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. Earlier results in the folder are replaced, and nothing else."""
        with replacing_results(Path(folder), self._inputs) as staging:
            self._write(staging)
            if report:
                write_page(self._page, staging / "report.html")
        return Path(folder)

    @abstractmethod
    def _write(self, folder: Path) -> None:
        """Write all files but the report."""


class Calibration(Experiment):
    """What `Study.calibrate` gives. `table` is as in trials.csv, and `best` is a `Study`."""

    FILES: ClassVar[list[str]] = [
        *("trials.csv", "trial_runs.csv", "best.toml", "calibration.json", "report.html")
    ]

    def __init__(self, found: Calibrated, best: Study) -> None:
        self.best, self._found, trials = best, found, found.trials()
        self.runs = found.runs()
        """The scores of each run of each version."""
        searched = {stage.name: list(stage.space) for stage in found.design.stages}
        page = calibration_page(found.study, self.metrics, trials, self.runs, searched, found.notes)
        super().__init__(trials, page, named_paths(best.settings, best.folder))

    @property
    def metrics(self) -> dict[str, Any]:
        """As in calibration.json: the winner, and its scores on the later period if any."""
        found = self._found
        return {
            "model": found.study.model.name,
            "train": found.study.train,
            "folds": found.design.folds,
            "settings": found.best_settings,
            "score": {found.design.score: found.winner.mean(found.design.score)},
            "later": found.later and asdict(found.later),
        }

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. They replace earlier results, and the record for resuming."""
        saved = super().save(folder, report=report)
        (saved / JOURNAL).unlink(missing_ok=True)
        return saved

    def _write(self, folder: Path) -> None:
        write_csv(self.table, folder / "trials.csv")
        write_csv(self.runs, folder / "trial_runs.csv")
        write_json(self.metrics, folder / "calibration.json")
        text = study_text(self.best.settings, self.best.folder)
        (folder / "best.toml").write_text(text, encoding="utf-8")


class Sensitivity(Experiment):
    """What `Study.sensitivity` gives. `table` is as in sensitivity.csv; `seeds` has each seed."""

    FILES: ClassVar[list[str]] = ["sensitivity.csv", "seeds.csv", "report.html"]

    def __init__(self, found: Sensitivities, inputs: list[Path]) -> None:
        is_free = competes_freely(found.study)
        page = sensitivity_page(found.study, found.table, found.notes, competes_freely=is_free)
        super().__init__(found.table, page, inputs)
        self.seeds = found.seeds

    def _write(self, folder: Path) -> None:
        write_csv(self.table, folder / "sensitivity.csv")
        write_csv(self.seeds, folder / "seeds.csv")


class Comparison(Experiment):
    """What `Study.compare` gives. `table` is as in comparison.csv."""

    FILES: ClassVar[list[str]] = ["comparison.csv", "report.html"]

    def __init__(self, found: Compared) -> None:
        results = {side.name: side.outcome for side in found.sides}
        drivers = found.lost_drivers, found.borrowed_drivers
        page = comparison_page(results, found.table, *drivers, found.notes)
        super().__init__(found.table, page, found.own.inputs.paths)
        self.own = found.own
        """The result on the study's own cells."""
        self.grids = {side.cell_size: side.outcome for side in found.sides[1:]}
        """By cell size, the result on each grid. Its `metrics` are against the grid's own maps."""

    def _write(self, folder: Path) -> None:
        write_csv(self.table, folder / "comparison.csv")
