"""All scores of a study's results, as metrics.json holds them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis import frequencies, metrics
from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.near_misses import figure_of_merit_by_distance
from parcelca.analysis.pattern import pattern
from parcelca.analysis.validation import Validation
from parcelca.engine.inputs import Land, Limits, Rule, Selection, equal_scores
from parcelca.engine.simulation import Changes, Simulation
from parcelca.factors.classes import ClassScheme
from parcelca.space.cellspace import CellSpace
from parcelca.space.neighbourhood import Neighbourhood

NEED_AN_OBSERVED_MAP = (
    "kappa_simulation",
    "quantity_disagreement",
    "allocation_disagreement",
    "brier_skill",
    "roc_auc",
)
# Among few cells one draw is mostly luck, so a baseline is the mean of several.
MOST_DRAWS = 100
CELLS_TO_DRAW_OVER = 500_000


def unvalidated_scores(
    space: CellSpace, scheme: ClassScheme, ensemble: Ensemble, simulated: Changes
) -> dict[str, Any]:
    """Without an observed end year there is only the simulated map's pattern."""
    patterns = _patterns({"simulated": simulated.applied_to(ensemble.start)}, space, scheme)
    return dict.fromkeys(NEED_AN_OBSERVED_MAP) | {"pattern": patterns}


def validated_scores(
    space: CellSpace,
    validation: Validation,
    ensemble: Ensemble,
    simulated: Changes,
    is_open: np.ndarray,
    baselines: Callable[[], dict[str, dict[str, float]]],
) -> dict[str, Any]:
    """Frequencies are scored where a cell `is_open`: other land would be right for free."""
    scheme, end = validation.scheme, simulated.applied_to(validation.start)
    is_scored, unknown = validation.is_scored, np.uint8(scheme.unknown)
    start, observed, end = (
        np.where(is_scored, classes, unknown)
        for classes in (validation.start, validation.observed, end)
    )
    return {
        **validation.summary(simulated),
        "baselines": baselines(),
        **_frequency_scores(ensemble, is_open, validation),
        "fom_by_distance": _columns(figure_of_merit_by_distance(start, observed, end, space)),
        "pattern": _patterns({"simulated": end, "observed": observed}, space, scheme),
    }


def _frequency_scores(
    ensemble: Ensemble, is_open: np.ndarray, validation: Validation
) -> dict[str, Any]:
    table = frequencies.tabulate_frequencies(
        ensemble.frequency_of_change(),
        validation.observed != validation.start,
        areas=validation.areas,
        among=is_open & validation.is_scored,
    )
    return {
        "brier_skill": frequencies.brier_skill(table),
        "roc_auc": frequencies.roc_auc(table),
        "reliability": _columns(frequencies.reliability(table)),
        "roc": _columns(frequencies.roc_curve(table)),
    }


def _patterns(maps: dict[str, np.ndarray], space: CellSpace, scheme: ClassScheme) -> dict[str, Any]:
    borders = space.borders(scheme.visible[maps["simulated"]])
    classes, names = np.flatnonzero(scheme.visible).tolist(), dict(enumerate(scheme.names))
    return {
        name: pattern(land_use, space, classes=classes, borders=borders)
        .rename(index=names)
        .to_dict("index")
        for name, land_use in maps.items()
    }


def _columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    return table.astype(object).where(table.notna(), None).to_dict("list")


def baseline_scores(
    land: Land,
    limits: Limits,
    local: Neighbourhood,
    tabulate: Callable[[list[Changes]], np.ndarray],
    seed: int,
) -> dict[str, dict[str, float]]:
    """The headline scores of simple rules to beat, under the same demand, roles and zoning.

    `local` is what `neighbours` looks at, and `tabulate` compares runs with the observed map.
    """
    none = np.zeros(0, int)
    nothing = Changes(none, none, none, fallback_share=0)
    tables = {"persistence": tabulate([nothing])}
    for name, rule in _baseline_rules(land, local):
        simulation = Simulation(land.timeless(), rule, limits.at_once())
        draws = int(np.clip(CELLS_TO_DRAW_OVER // (len(simulation.cells) + 1), 1, MOST_DRAWS))
        tables[name] = tabulate([simulation.run(seed, draw) for draw in range(draws)])
        del simulation  # On a large grid, two at once would be the peak of memory.
    scores = {name: metrics.headline_scores(table) for name, table in tables.items()}
    return {name: {s: float(v.mean()) for s, v in own.items()} for name, own in scores.items()}


def _baseline_rules(land: Land, local: Neighbourhood) -> Iterator[tuple[str, Rule]]:
    yield "random", Rule(equal_scores, selection=Selection.ROULETTE)
    yield "neighbours", Rule(equal_scores, neighbourhood=local, effect=np.eye(land.classes)[None])
    if local.space.has_form:
        yield "smallest_first", Rule(lambda cells: 1 / land.areas[cells, None])
