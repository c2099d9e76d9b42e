"""The scores of finished trials on disk, from which an interrupted search resumes."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np

from parcelca.config.schema import StudyFile
from parcelca.errors import InputError
from parcelca.experiments.trials import Trial
from parcelca.experiments.versions import Scores
from parcelca.io.inputs import Inputs
from parcelca.version import __version__

JOURNAL = ".parcelca-calibration.jsonl"


class Journal:
    """A line for each trial, under a digest of all that its scores depend on.

    So a line from another study, from other data or from another release is never used. Without a
    folder nothing is written.
    """

    def __init__(self, folder: Path | None, study: StudyFile, inputs: Inputs, folds: int) -> None:
        self._path = folder / JOURNAL if folder else None
        settings = study.model_dump_json(exclude={"calibrate", "sensitivity", "output"})
        self._search = f"{__version__} {folds} {settings} {_digest(inputs) if folder else ''}"
        self._known: dict[str, Scores | str] = _read(self._path) if self._path else {}

    def key(self, trial: Trial) -> str:
        # Not as JSON, in which a scikit-learn estimator would stand by its name alone.
        version = f"{trial.model.model_dump()} {trial.runs} {trial.develops_protected_land}"
        return joblib.hash(f"{self._search} {version}", "sha1")

    def get(self, key: str) -> Scores | str | None:
        return self._known.get(key)

    def add(self, key: str, scores: Scores | str) -> None:
        self._known[key] = scores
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


def _digest(inputs: Inputs) -> str:
    """Of the values themselves, since data given in Python has no checksum."""
    cells = inputs.space.areas, inputs.space.centres()
    return joblib.hash(replace(inputs, space=cells, notes=[]), "sha1")  # type: ignore[arg-type]
