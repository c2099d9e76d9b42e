"""Calibration: search a model's settings on the training years, then try the winner later on."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.errors import InputError
from parcelca.experiments.design import Design, Stage, design_of
from parcelca.experiments.journal import Journal
from parcelca.experiments.periods import after_training, over_training_years
from parcelca.experiments.scenarios import run_study
from parcelca.experiments.search import extremes, grid_size, search_grid, search_optuna
from parcelca.experiments.trials import TrainingGround, Trial
from parcelca.experiments.versions import Scores, map_tasks, mean_with_interval, model_with
from parcelca.io.inputs import Inputs
from parcelca.runtime.stages import Stages


@dataclass(frozen=True)
class Version:
    """Some settings, and how they did."""

    stage: Stage
    settings: dict[str, Any]
    scores: Scores | str
    """Or why it could not run."""

    def mean(self, score: str) -> float:
        return np.nan if isinstance(self.scores, str) else float(self.scores[score].mean())


@dataclass(frozen=True)
class Later:
    """The metrics, as in metrics.json, of a period that had no part in the search."""

    years: tuple[int, int]
    winner: dict[str, Any]
    uncalibrated: dict[str, Any] | None
    """With the study's own settings, unless they cannot run."""


@dataclass(frozen=True)
class Calibrated:
    """What a calibration found."""

    study: StudyFile
    design: Design
    versions: list[Version]
    winner: Version
    later: Later | None
    notes: list[str]

    @property
    def best_model(self) -> dict[str, Any]:
        """The study's `[model]` table with the winner's settings."""
        return model_with(self.study, self.winner.settings).model_dump(exclude_unset=True)

    @property
    def best_settings(self) -> dict[str, Any]:
        """The winner's settings, as JSON can hold them."""
        return json.loads(json.dumps(self.winner.settings, default=repr))

    def trials(self) -> pd.DataFrame:
        """As in trials.csv: a row for each version, with the means of its runs."""
        keys = dict.fromkeys(key for version in self.versions for key in version.settings)
        rows = []
        for number, version in enumerate(self.versions, start=1):
            row = {"version": number, "stage": version.stage.name, "best": version is self.winner}
            row |= {key: _plain(version.settings.get(key)) for key in keys}
            row["runs"] = version.stage.runs
            if isinstance(version.scores, str):
                row["refused"] = version.scores
            else:
                row |= mean_with_interval(self.design.score, version.scores[self.design.score])
                row |= {name: version.mean(name) for name in version.scores}
            rows.append(row)
        return pd.DataFrame(rows)

    def runs(self) -> pd.DataFrame:
        """A row for each run of each version."""
        frames = [
            pd.DataFrame({"version": number, "run": np.arange(v.stage.runs) + 1, **v.scores})
            for number, v in enumerate(self.versions, start=1)
            if not isinstance(v.scores, str)
        ]
        return pd.concat(frames, ignore_index=True)


def calibrate(study: StudyFile, inputs: Inputs, stages: Stages, resume: Path | None) -> Calibrated:
    """Finished versions are recorded in the folder `resume`, and not run again."""
    notes = list(inputs.notes)
    design = design_of(study, notes)
    search = _Search(*over_training_years(study, inputs), design, stages, resume)
    settings: dict[str, Any] = {}
    for stage in design.stages:
        winner = search.best_of(stage, settings)
        settings = winner.settings
    if search.resumed:
        notes.append(f"Versions taken from an interrupted search: {search.resumed:,}.")
    if refused := [v.scores for v in search.versions if isinstance(v.scores, str)]:
        notes.append(f"Versions that could not run: {len(refused):,}. The first: {refused[0]}")
    versions = search.versions
    del search  # With its graph and all that the versions shared.
    return Calibrated(
        study, design, versions, winner, _later(study, inputs, settings, stages), notes
    )


class _Search:
    """Scores versions once each, and keeps them in the order in which they were proposed."""

    def __init__(
        self, study: StudyFile, inputs: Inputs, design: Design, stages: Stages, resume: Path | None
    ) -> None:
        self._study, self._score, self._stages = study, design.score, stages
        self._versions: dict[str, Version] = {}
        self.resumed = 0
        # Each value is checked before any work is done.
        radii = [
            model_with(study, {key: value}).radius
            for stage in design.stages
            for key, choice in stage.space.items()
            for value in extremes(choice)
        ]
        widest = max((radius for radius in radii if radius is not None), default=None)
        self._journal = Journal(resume, study, inputs, design.folds)
        with stages.stage("prepare"):
            self._ground = TrainingGround(study, inputs, design.folds, widest)

    @property
    def versions(self) -> list[Version]:
        return list(self._versions.values())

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
                search_grid(stage.space, evaluate)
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
        due = {key: t for key, t in zip(keys, trials, strict=True) if journal.get(key) is None}
        self.resumed += len(set(keys) - set(due) - set(self._versions))
        self._stages.advance(len(batch) - len(due))
        for key, scores in zip(due, map_tasks(self._ground.score, due.values()), strict=True):
            journal.add(key, scores)
            self._stages.advance(1)
        for key, settings in zip(keys, batch, strict=True):
            self._versions.setdefault(key, Version(stage, settings, journal.get(key) or ""))
        return [self._versions[key] for key in keys]


def _later(
    study: StudyFile, inputs: Inputs, settings: dict[str, Any], stages: Stages
) -> Later | None:
    later = after_training(study)
    if later is None:
        return None
    later, inputs = later.model_copy(update={"scenarios": {}}), replace(inputs, scenarios={})
    best = later.model_copy(update={"model": model_with(study, settings)})
    winner = run_study(best, inputs, stages).metrics
    try:
        own = winner if best.model == study.model else run_study(later, inputs, stages).metrics
    except InputError:  # The search may have replaced the very setting that is at fault.
        return Later(later.run.simulate, winner, None)
    return Later(later.run.simulate, winner, own)


def _plain(setting: Any) -> Any:
    """A list, a table or an estimator as text, to fit in one field."""
    return (
        setting
        if isinstance(setting, str | int | float | None)
        else json.dumps(setting, default=repr)
    )
