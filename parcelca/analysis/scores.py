"""All scores of a study's results, as metrics.json holds them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis import frequencies, metrics
from parcelca.analysis.ensemble import Ensemble, count_examples
from parcelca.analysis.near_misses import figure_of_merit_by_distance
from parcelca.analysis.pattern import pattern, summarise_patches
from parcelca.analysis.validation import Validation
from parcelca.engine.inputs import Land, Limits, Rule, Selection, equal_scores
from parcelca.engine.simulation import Changes, Simulation
from parcelca.factors.classes import ClassScheme
from parcelca.factors.patches import patch_areas
from parcelca.space.cellspace import CellSpace
from parcelca.space.neighbourhood import Adjacency, Borders, Neighbourhood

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
    space: CellSpace,
    scheme: ClassScheme,
    ensemble: Ensemble,
    simulated: Changes,
    training: dict[int, np.ndarray],
) -> dict[str, Any]:
    """Without an observed end year there are only patterns. `training` has two maps, or none."""
    end = simulated.applied_to(ensemble.start)
    borders = space.borders(scheme.visible[end])
    growth = _Growth(space, scheme, ensemble, borders.adjacency)
    in_training = growth.between(*training.values()) | {"years": [*training]} if training else None
    return dict.fromkeys(NEED_AN_OBSERVED_MAP) | {
        "pattern": _patterns({"simulated": end}, space, scheme, borders),
        "growth_patches": growth.compared(ensemble.start, simulated, training=in_training),
    }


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
    borders = space.borders(scheme.visible[end])
    growth = _Growth(space, scheme, ensemble, borders.adjacency)
    return {
        **validation.summary(simulated),
        "baselines": baselines(),
        **_frequency_scores(ensemble, is_open, validation),
        "fom_by_distance": _columns(figure_of_merit_by_distance(start, observed, end, space)),
        "pattern": _patterns({"simulated": end, "observed": observed}, space, scheme, borders),
        "growth_patches": growth.compared(
            start, simulated, observed=growth.between(start, observed)
        ),
    }


class _Growth:
    """Measures the patches of land that goes to the growing classes from the others."""

    def __init__(
        self, space: CellSpace, scheme: ClassScheme, ensemble: Ensemble, touching: Adjacency
    ) -> None:
        self.runs = ensemble.first_runs[: count_examples(space.size)]
        self.patch_areas = partial(patch_areas, space, touching)
        gained, lost = ensemble.flows.sum(axis=0), ensemble.flows.sum(axis=1)
        is_growing = scheme.having("urban")
        if gained.any() and not gained[is_growing].any():
            is_growing = gained > lost
        self.classes = [scheme.names[k] for k in np.flatnonzero(is_growing)]
        self.is_growth = np.outer(scheme.scored & ~is_growing, is_growing)

    def between(self, before: np.ndarray, after: np.ndarray) -> dict[str, Any]:
        changed = np.flatnonzero(before != after)
        grown = changed[self.is_growth[before[changed], after[changed]]]
        return summarise_patches(self.patch_areas(grown))

    def compared(
        self, start: np.ndarray, consensus: Changes, **real: dict[str, Any] | None
    ) -> dict[str, Any]:
        def of_run(run: Changes) -> dict[str, float]:
            grows = self.is_growth[start[run.cells], run.classes]
            parts = None if run.areas is None else run.areas[grows]
            return summarise_patches(self.patch_areas(run.cells[grows], parts))

        of_consensus, *of_runs = map(of_run, (consensus, *self.runs))
        return {
            "classes": self.classes,
            "runs": len(of_runs),
            "example": of_runs[0],
            "mean_of_runs": pd.DataFrame(of_runs).mean().to_dict(),
            "consensus": of_consensus,
            **dict.fromkeys(("observed", "training")),
            **real,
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


def _patterns(
    maps: dict[str, np.ndarray], space: CellSpace, scheme: ClassScheme, borders: Borders
) -> dict[str, Any]:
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
