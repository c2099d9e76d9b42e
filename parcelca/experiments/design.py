"""What a calibration tries: the model's own design, or the study's."""

from dataclasses import dataclass, field, replace
from typing import Any

from parcelca.config.experiments import Interval, ScoreName
from parcelca.config.schema import StudyFile
from parcelca.errors import InputError, listed
from parcelca.models.mugica import Mugica

RUNS = 10
FOLDS = 3
PAPER_RUNS = 100
PAPER_ALPHAS = [tenths / 10 for tenths in range(1, 11)]


@dataclass(frozen=True)
class Stage:
    """One search. It starts from the winner of the stage before."""

    name: str
    space: dict[str, list[Any] | Interval]
    runs: int
    fixed: dict[str, Any] = field(default_factory=dict)
    """Settings of all its versions."""
    develops_protected_land: bool = True


@dataclass(frozen=True)
class Design:
    stages: list[Stage]
    score: ScoreName
    folds: int
    """With more than one, each part of the map is scored by a fit that did not see its change."""


def design_of(study: StudyFile, notes: list[str]) -> Design:
    table, model = study.calibrate, study.model
    space: dict[str, Any] = dict(table.space or model.search_space)
    if not space:
        raise InputError(f"'{model.name}' has no default search. List settings in calibrate.space.")
    if "name" in space:
        raise InputError("calibrate.space takes one model's settings. Choose it with --model.")
    if idle := [key for key in model.beyond_training if key in space]:
        raise InputError(
            f"calibrate.space: {listed(idle)} act only after the training years, so every value "
            "would score the same. Leave them out."
        )
    if table.space is None and study.roads is None and space.pop("accessibility", None):
        notes.append("The study has no roads, so the accessibility metrics are not searched.")
    if table.space is None and isinstance(model, Mugica):
        design = _published_design(model, space, table.runs or PAPER_RUNS)
    else:
        folds = FOLDS if model.learns_from_change else 1
        design = Design([Stage("search", space, table.runs or RUNS)], "fom", folds)
    return replace(design, score=table.score or design.score, folds=table.folds or design.folds)


def _published_design(model: Mugica, space: dict[str, Any], runs: int) -> Design:
    """Barreira-González and others 2019: every version without chance, then the best with it."""
    disturbance = "multiply" if model.disturbance == "off" else model.disturbance
    stages = [
        Stage("without randomness", space, 1, {"disturbance": "off"}, False),
        Stage("with randomness", {"alpha": PAPER_ALPHAS}, runs, {"disturbance": disturbance}),
    ]
    return Design(stages, "gsa", folds=1)
