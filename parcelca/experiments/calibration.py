"""Calibration: search a model's settings on the training years, then try the winner later on."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis.ensemble import Scores
from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import study_text, with_changes
from parcelca.errors import InputError
from parcelca.experiments.experiment import Experiment
from parcelca.experiments.search import (
    Design,
    Stage,
    design_of,
    extremes,
    grid_size,
    grid_versions,
    search_optuna,
)
from parcelca.experiments.trials import JOURNAL, CrossValidation, Journal, Trial
from parcelca.experiments.versions import (
    after_training,
    map_tasks,
    mean_with_interval,
    model_with,
    over_training_years,
)
from parcelca.fitted import FittedStudy
from parcelca.io.writing.outputs import write_json
from parcelca.models.model import Model
from parcelca.report.pages.calibration import calibration_page
from parcelca.runtime.stages import Stages
from parcelca.settings import is_same


@dataclass(frozen=True)
class Version:
    """Some settings, and how they did."""

    stage: Stage
    settings: dict[str, Any]
    scores: Scores | str
    """Or why it could not run."""

    def mean(self, score: str) -> float:
        return np.nan if isinstance(self.scores, str) else float(self.scores[score].mean())


class Calibration[Best](Experiment):
    """The versions that a search tried, and the best of them. `Study.calibrate` gives one.

    Attributes
    ----------
    best : Study
        The study with the winning settings.
    table, runs : pandas.DataFrame
        The mean scores of each version, as in trials.csv, and the scores of each of its runs.
    metrics : dict
        As in calibration.json: the winner, and its scores on a later period if one was observed.
    notes : list of str
    """

    FILES = ("trials.csv", "trial_runs.csv", "best.toml", "calibration.json", "report.html")

    def __init__(
        self,
        fitted: FittedStudy,
        stages: Stages,
        resume: Path | None,
        as_study: Callable[[StudyFile], Best],
    ) -> None:
        study, notes = fitted.settings, fitted.inputs.notes
        design = design_of(study, notes)
        search = _Search(over_training_years(fitted), design, stages, resume)
        settings: dict[str, Any] = {}
        for stage in design.stages:
            winner = search.best_of(stage, settings)
            settings = winner.settings
        if search.resumed:
            notes.append(f"Versions taken from an interrupted search: {search.resumed:,}.")
        versions = list(search.versions.values())
        del search  # With its graph and all that the versions shared.
        if refused := [v.scores for v in versions if isinstance(v.scores, str)]:
            notes.append(f"Versions that could not run: {len(refused):,}. The first: {refused[0]}")
        model = model_with(study, settings)
        best = {"model": model.model_dump(exclude_unset=True)}
        self._best = with_changes(study.tables, best, study.folder)
        self.best, self.runs = as_study(self._best), _runs_table(versions)
        self.metrics: dict[str, Any] = {
            "model": study.model.name,
            "train": study.train,
            "folds": design.folds,
            "settings": json.loads(json.dumps(settings, default=repr)),
            "score": {design.score: winner.mean(design.score)},
            "later": _later_scores(fitted, model, stages),
        }
        trials = _trials_table(versions, winner, design.score)
        searched = {stage.name: list(stage.space) for stage in design.stages}
        page = calibration_page(study, self.metrics, trials, self.runs, searched, notes)
        tables = {"trials.csv": trials, "trial_runs.csv": self.runs}
        super().__init__(tables, page, fitted.inputs.paths)

    def save(self, folder: str | Path, *, report: bool = True) -> Path:
        """Write the output files. They replace earlier results, and the record for resuming."""
        saved = super().save(folder, report=report)
        (saved / JOURNAL).unlink(missing_ok=True)
        return saved

    def _write(self, folder: Path) -> None:
        super()._write(folder)
        write_json(self.metrics, folder / "calibration.json")
        (folder / "best.toml").write_text(study_text(self._best), encoding="utf-8")


class _Search:
    """Scores versions once each, and keeps them in the order in which they were proposed."""

    def __init__(
        self, fitted: FittedStudy, design: Design, stages: Stages, resume: Path | None
    ) -> None:
        study = fitted.settings
        self._study, self._score, self._stages = study, design.score, stages
        self.versions: dict[str, Version] = {}
        self.resumed = 0
        # Each value is checked before any work is done.
        radii = [
            model_with(study, {key: value}).radius
            for stage in design.stages
            for key, choice in stage.space.items()
            for value in extremes(choice)
        ]
        widest = max((radius for radius in radii if radius is not None), default=None)
        self._journal = Journal(resume, fitted, design.folds)
        with stages.stage("prepare"):
            self._folds = CrossValidation(fitted, design.folds, widest)

    def best_of(self, stage: Stage, earlier: dict[str, Any]) -> Version:
        """The version with the highest mean score, and of equal ones the first."""
        table, tried = self._study.calibrate, []

        def evaluate(batch: list[dict[str, Any]]) -> list[float]:
            versions = self._evaluated(stage, [earlier | own | stage.fixed for own in batch])
            tried.extend(versions)
            return [version.mean(self._score) for version in versions]

        steps = table.trials if table.method == "optuna" else grid_size(stage.space)
        with self._stages.stage(stage.name, steps):
            if table.method == "optuna":
                search_optuna(stage.space, evaluate, table.trials, self._study.run.seed)
            else:
                evaluate(grid_versions(stage.space))
        means = np.array([version.mean(self._score) for version in tried])
        if np.isnan(means).all():
            why = tried[0].scores if isinstance(tried[0].scores, str) else "its score is undefined."
            raise InputError(f"no version could be scored. The first: {why}")
        return tried[int(np.nanargmax(means))]

    def _evaluated(self, stage: Stage, batch: list[dict[str, Any]]) -> list[Version]:
        journal = self._journal
        trials = [
            Trial(model_with(self._study, settings), stage.runs, stage.develops_protected_land)
            for settings in batch
        ]
        keys = [journal.key(trial) for trial in trials]
        due = {key: t for key, t in zip(keys, trials, strict=True) if key not in journal.scores}
        self.resumed += len(set(keys) - set(due) - set(self.versions))
        self._stages.advance(len(batch) - len(due))
        for key, scores in zip(due, map_tasks(self._folds.score, due.values()), strict=True):
            journal.add(key, scores)
            self._stages.advance(1)
        for key, settings in zip(keys, batch, strict=True):
            self.versions.setdefault(key, Version(stage, settings, journal.scores[key]))
        return [self.versions[key] for key in keys]


def _later_scores(fitted: FittedStudy, best: Model, stages: Stages) -> dict[str, Any] | None:
    """The metrics of the winner and of the study's own settings, on a period outside the search."""
    if (later := after_training(fitted)) is None:
        return None
    winner = later.vary(later.settings.model_copy(update={"model": best})).simulate(stages).metrics
    own = None
    with suppress(InputError):  # The search may have replaced the very setting that is at fault.
        own = winner if is_same(best, later.settings.model) else later.simulate(stages).metrics
    return {"years": later.settings.run.simulate, "winner": winner, "uncalibrated": own}


def _trials_table(versions: list[Version], winner: Version, score: str) -> pd.DataFrame:
    keys = dict.fromkeys(key for version in versions for key in version.settings)
    rows = []
    for number, version in enumerate(versions, start=1):
        row = {"version": number, "stage": version.stage.name, "best": version is winner}
        row |= {key: _plain(version.settings.get(key)) for key in keys}
        row["runs"] = version.stage.runs
        if isinstance(version.scores, str):
            row["refused"] = version.scores
        else:
            row |= mean_with_interval(score, version.scores[score])
            row |= {name: version.mean(name) for name in version.scores}
        rows.append(row)
    return pd.DataFrame(rows)


def _runs_table(versions: list[Version]) -> pd.DataFrame:
    frames = [
        pd.DataFrame({"version": number, "run": np.arange(v.stage.runs) + 1, **v.scores})
        for number, v in enumerate(versions, start=1)
        if not isinstance(v.scores, str)
    ]
    return pd.concat(frames, ignore_index=True)


def _plain(setting: Any) -> Any:
    """A list, a table or an estimator as text, to fit in one field."""
    is_plain = isinstance(setting, str | int | float | None)
    return setting if is_plain else json.dumps(setting, default=repr)
