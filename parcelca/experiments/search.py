"""What a calibration tries, by the model's design or the study's, and two ways through that."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from parcelca.config.experiments import Interval, ScoreName
from parcelca.config.schema import StudyFile
from parcelca.errors import InputError, listed
from parcelca.models.mugica import Mugica

RUNS = 10
FOLDS = 3
PAPER_RUNS = 100
PAPER_ALPHAS = [tenths / 10 for tenths in range(1, 11)]
Space = Mapping[str, Any]
Evaluate = Callable[[list[dict[str, Any]]], list[float]]

MOST_VERSIONS = 100_000
BATCH = 4
"""Optuna proposes so many versions at a time, whatever the number of workers."""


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


def grid_size(space: Space) -> int:
    size = math.prod(map(len, space.values()))
    if size > MOST_VERSIONS:
        raise InputError(
            f"calibrate.space has {size:,} versions, and the limit is {MOST_VERSIONS:,}. "
            'List fewer values, or set method = "optuna".'
        )
    return size


def extremes(choice: list[Any] | Interval) -> list[Any]:
    """The listed values, or the ends of an interval."""
    return [choice.low, choice.high] if isinstance(choice, Interval) else choice


def grid_versions(space: Space) -> list[dict[str, Any]]:
    """Every combination. The last setting varies fastest."""
    return [dict(zip(space, values, strict=True)) for values in product(*space.values())]


def search_optuna(space: Space, evaluate: Evaluate, trials: int, seed: int) -> None:
    """A tree-structured Parzen estimator. The seed and the scores fix what it proposes."""
    with _quiet_optuna() as optuna:
        sampler = optuna.samplers.TPESampler(seed=seed % 2**32)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        for done in range(0, trials, BATCH):
            batch = [study.ask() for _ in range(min(BATCH, trials - done))]
            versions = [{key: _suggest(t, key, space[key]) for key in space} for t in batch]
            for trial, score in zip(batch, evaluate(versions), strict=True):
                if math.isnan(score):
                    study.tell(trial, state=optuna.trial.TrialState.FAIL)
                else:
                    study.tell(trial, score)


def _suggest(trial: Any, key: str, choice: list[Any] | Interval) -> Any:
    if not isinstance(choice, Interval):  # By position, since a value may be a list or a table.
        return choice[trial.suggest_categorical(key, range(len(choice)))]
    is_whole = isinstance(choice.low, int) and isinstance(choice.high, int)
    suggest = trial.suggest_int if is_whole else trial.suggest_float
    return suggest(key, choice.low, choice.high, log=choice.log)


@contextmanager
def _quiet_optuna() -> Iterator[Any]:
    try:
        import optuna
    except ImportError:
        raise InputError(
            'calibrate.method = "optuna" needs Optuna. Install it with '
            '`pip install ".[optuna]"` in the checkout, or set method = "grid".'
        ) from None
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield optuna
    finally:
        optuna.logging.set_verbosity(verbosity)
