"""Dividing a run into eras, each with one rule and zoning, and these into compiled stretches."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

import numpy as np

from parcelca.engine import layout
from parcelca.engine.inputs import Land, Limits, Rule
from parcelca.engine.state import Options


class Scoring:
    """A rule on the cells that can change."""

    def __init__(self, rule: Rule, cells: np.ndarray, classes: int) -> None:
        self.rule, self._cells, self._classes = rule, cells, classes
        self._is_made_by_runs = bool(rule.rescorer and rule.rescores_all)
        self._kept = None if self._is_made_by_runs else layout.scores_of(rule, cells, classes)

    def at_start(self) -> np.ndarray:
        if self._kept is None:
            self._kept = layout.scores_of(self.rule, self._cells, self._classes)
        return self._kept

    def for_run(self) -> np.ndarray:
        if self._is_made_by_runs:
            return np.empty((len(self._cells), self._classes), np.float32)
        return self.at_start().copy() if self.rule.rescorer else self.at_start()


class Stretch(NamedTuple):
    """Periods, from and up to, that run without a return to Python."""

    first: int
    last: int
    options: Options
    is_rescored: bool
    """A period that a deadline or new zoning cuts in two keeps its scores."""


class Era(NamedTuple):
    scoring: Scoring
    plan: int | None
    """Its key in `Land.rooms`."""
    permitted: np.ndarray
    buildable: np.ndarray
    stretches: list[Stretch]


def plan_eras(land: Land, rule: Rule, limits: Limits, cells: np.ndarray) -> list[Era]:
    """`cells` are those that can change."""
    years, options, eras = limits.years.tolist(), layout.options_of(rule, limits), []
    rules = (None, rule), *rule.later.items()
    scorings = {year: Scoring(own, cells, land.classes) for year, own in rules}

    def in_force(period: int) -> tuple[int | None, int | None]:
        return _latest(rule.later, years[period + 1]), _latest(land.later_admits, years[period + 1])

    for (ruled, plan), periods in groupby(range(len(years) - 1), in_force):
        scoring, stretches = scorings[ruled], list[Stretch]()
        for period in periods:
            share = (years[period + 1] - years[period]) / rule.period_years if limits.is_none else 1
            own = options._replace(synchrony=float(options.synchrony * share))
            is_due = (years[period] - years[0]) % (
                rule.period_years * rule.periods_per_rescore
            ) == 0
            is_rescored = bool(scoring.rule.rescorer) and is_due
            if stretches and not is_rescored and stretches[-1].options == own:
                stretches[-1] = stretches[-1]._replace(last=period + 1)
            else:
                stretches.append(Stretch(period, period + 1, own, is_rescored))
        permitted = layout.permitted_of(land.admits_under(plan), land.zone[cells])
        buildable = layout.buildable_of(land.rooms()[plan], cells)
        eras.append(Era(scoring, plan, permitted, buildable, stretches))
    return eras


def _latest(years: Iterable[int], up_to: int) -> int | None:
    return max((year for year in years if year <= up_to), default=None)
