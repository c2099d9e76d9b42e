"""Scoring versions of a model on the training period, and recording them to resume a search."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import joblib
import numpy as np

from parcelca.analysis.ensemble import Scores, score_runs
from parcelca.analysis.validation import Validation
from parcelca.errors import InputError, prefix_errors
from parcelca.experiments.versions import scores_with_change
from parcelca.factors.sampling import spatial_folds
from parcelca.fitted import FittedStudy
from parcelca.models.model import Model
from parcelca.version import __version__

JOURNAL = ".parcelca-calibration.jsonl"


@dataclass(frozen=True)
class Trial:
    """A task that depends on no other."""

    model: Model
    runs: int
    develops_protected_land: bool


class CrossValidation:
    """Scores trials on a study over its training years, fold by fold."""

    def __init__(self, fitted: FittedStudy, folds: int, widest: float | None) -> None:
        if widest is not None:
            with prefix_errors("calibrate.space"):
                fitted.adapter.evidence.neighbourhood(widest)  # Every smaller one is cut from it.
        maps, space = fitted.validation, fitted.adapter.evidence.space
        assert maps is not None
        if not (maps.start != maps.observed)[maps.is_scored].any():
            raise InputError(
                "nothing changed from {} to {}, so no version can be better than another. "
                "Choose other years for run.train.".format(*fitted.settings.run.simulate)
            )
        self._folds = [(fitted, maps)]
        if folds > 1:
            lots, lot = space.uncut()
            fold = fitted.on_past_lines[1].values(
                spatial_folds(lots.centres().round(2), folds)[lot]
            )
            self._folds = [_holding_out(fold == n, fitted, maps) for n in np.unique(fold)]

    def score(self, trial: Trial) -> Scores | str:
        """Each run's scores, or why these settings cannot run."""
        try:
            tables = sum(self._tables(trial, *fold) for fold in self._folds)
        except InputError as error:
            return str(error)
        return scores_with_change(np.asarray(tables), self._folds[0][1].scheme)

    def _tables(self, trial: Trial, fitted: FittedStudy, maps: Validation) -> np.ndarray:
        study = fitted.settings.model_copy(update={"model": trial.model})
        zoning = fitted.inputs.zoning
        if not trial.develops_protected_land:
            zoning = replace(zoning, protected_share=np.zeros_like(zoning.protected_share))
        inputs = replace(fitted.inputs, study=study, zoning=zoning)
        simulation = fitted.with_inputs(inputs).simulation()
        score = fitted.on_past_lines[1].scoring(lambda runs: {"tables": maps.tables(runs)})
        return score_runs(simulation, trial.runs, study.run.seed, score)["tables"]


def _holding_out(
    held: np.ndarray, fitted: FittedStudy, maps: Validation
) -> tuple[FittedStudy, Validation]:
    """A fit that does not see how the held cells ended, and a score on those alone."""
    inputs, unknown = fitted.inputs, np.uint8(maps.scheme.unknown)
    seen = inputs.maps | {inputs.study.run.simulate[1]: np.where(held, unknown, maps.observed)}
    observed = np.where(held, maps.observed, unknown)
    on_held = Validation(maps.start, observed, maps.areas, maps.scheme)
    return FittedStudy.of(replace(inputs, maps=seen)), on_held


class Journal:
    """A line for each trial, under a digest of all that its scores depend on.

    So a line from another study, from other data or from another release is never used. Without a
    folder nothing is written.
    """

    def __init__(self, folder: Path | None, fitted: FittedStudy, folds: int) -> None:
        self._path = folder / JOURNAL if folder else None
        settings = fitted.settings.model_dump_json(exclude={"calibrate", "sensitivity", "output"})
        self._search = f"{__version__} {folds} {settings} {_digest(fitted) if folder else ''}"
        self.scores: dict[str, Scores | str] = _read(self._path) if self._path else {}

    def key(self, trial: Trial) -> str:
        # Not as JSON, in which a scikit-learn estimator would stand by its name alone.
        version = f"{trial.model.model_dump()} {trial.runs} {trial.develops_protected_land}"
        return joblib.hash(f"{self._search} {version}", "sha1")

    def add(self, key: str, scores: Scores | str) -> None:
        self.scores[key] = scores
        if self._path is None or isinstance(scores, str):
            return
        line = json.dumps([key, {name: by_run.tolist() for name, by_run in scores.items()}])
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.open("a", encoding="utf-8") as file:
                file.write(f"\n{line}")  # The line before may have been cut short.
        except OSError as error:
            raise InputError(
                f"the search cannot be recorded in {self._path.parent} ({error.strerror}). "
                "Choose another folder."
            ) from None


def _read(path: Path) -> dict[str, Scores | str]:
    known: dict[str, Scores | str] = {}
    for line in path.read_bytes().splitlines() if path.is_file() else ():
        with suppress(ValueError, TypeError, AttributeError):  # A damaged line is run again.
            key, scores = json.loads(line)
            known[key] = {name: np.array(by_run, float) for name, by_run in scores.items()}
    return known


def _digest(fitted: FittedStudy) -> str:
    """Of the values too, since data given in Python has no checksum.

    Sets of zones are left out, as each process has them in an order of its own.
    """
    inputs, plan = fitted.inputs, fitted.planner.plans[None]
    space, lines, zoning = inputs.space, inputs.lot_lines, inputs.zoning
    cells = space.areas, space.centres(), lines.built, lines.cadastres
    layers = inputs.scheme, inputs.maps, inputs.conditions, inputs.checksums
    zones = zoning.zone, zoning.admits, zoning.was_protected
    room = plan.buildable, plan.capacity, fitted.planner.housing
    return joblib.hash((cells, layers, zones, room), "sha1")
