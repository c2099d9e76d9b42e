"""Two ways through a search space. Both hand batches of settings to a function that scores them."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from parcelca.config.experiments import Interval
from parcelca.errors import InputError

Space = Mapping[str, Any]
Evaluate = Callable[[list[dict[str, Any]]], list[float]]

MOST_VERSIONS = 100_000
BATCH = 4
"""Optuna proposes so many versions at a time, whatever the number of workers."""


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


def search_grid(space: Space, evaluate: Evaluate) -> None:
    """Every combination. The last setting varies fastest."""
    evaluate([dict(zip(space, values, strict=True)) for values in product(*space.values())])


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
