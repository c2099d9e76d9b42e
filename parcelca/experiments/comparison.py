"""One model and one demand on a study's own cells and on grids, scored on the same ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from parcelca.analysis import metrics
from parcelca.analysis.validation import (
    Validation,
    blocks_of,
    middle_95,
    resampled_figures_of_merit,
)
from parcelca.engine.simulation import Changes
from parcelca.errors import prefix_errors
from parcelca.experiments.experiment import Experiment
from parcelca.experiments.regrid import OverlayValidation, Regridded, on_grid
from parcelca.experiments.versions import with_homes_in_hectares
from parcelca.fitted import FittedStudy
from parcelca.report.pages.comparison import comparison_page
from parcelca.result import Result
from parcelca.runtime.memory import check_fits
from parcelca.runtime.stages import Stages
from parcelca.space.cellspace import SQUARE_METRES_PER_HA, CellSpace
from parcelca.space.grid import GridSpace
from parcelca.space.transfer import Transfer

FITTING, SIMULATING = ("fit",), ("prepare", "simulate", "consensus")
BYTES_PER_CELL = 250
"""Roughly, for a grid's overlap, inputs and results."""


@dataclass(frozen=True)
class Side:
    """The study in one space."""

    name: str
    cell_size: float
    """Metres; NaN for parcels."""
    result: Result
    transfer: Transfer
    """From the study's own cells to this space."""


class Comparison(Experiment):
    """A study on its own cells and on grids, scored on the same land. `Study.compare` gives one.

    Attributes
    ----------
    table : pandas.DataFrame
        As in comparison.csv: a row for the study's own cells, then the grids from fine to coarse.
    own : Result
        The result on the study's own cells.
    grids : dict of Result
        By cell size in metres. Their `metrics` are against each grid's own maps.
    notes : list of str
    """

    FILES = ("comparison.csv", "report.html")

    def __init__(self, fitted: FittedStudy, cell_sizes: list[float], stages: Stages) -> None:
        inputs, space = fitted.inputs, fitted.inputs.space
        in_place = Transfer(space, space, sparse.diags_array(space.areas, format="csr"))
        spaces = [(*_name_and_size(space), Regridded(inputs, in_place, [], []))]
        notes = inputs.notes
        with stages.stage("rasterise"):
            for_grids = with_homes_in_hectares(fitted, notes)
            for size in cell_sizes:
                with prefix_errors(name := f"Grid of {size:g} m"):
                    cells = space.areas.sum() / size / size
                    check_fits(cells * BYTES_PER_CELL, "it", "Choose larger cells.")
                    spaces.append((name, size, on_grid(for_grids, size)))
        # Or else the first space would be charged for loading the libraries and the engine.
        with stages.stage("load"), prefix_errors(spaces[-1][0]):
            FittedStudy.of(spaces[-1][2].inputs).simulation().run(0)
        sides = []
        for name, size, moved in spaces:
            with prefix_errors(name):
                result = _run(moved, fitted.validation, _Timed(stages, name))
            sides.append(Side(name, size, result, moved.transfer))
        if inputs.scenarios:
            notes.append("The scenarios were not run: the comparison is of the study itself.")
        self.own, table = sides[0].result, _table(sides)
        self.grids = {side.cell_size: side.result for side in sides[1:]}
        results = {side.name: side.result for side in sides}
        drivers = moved.lost_drivers, moved.borrowed_drivers
        page = comparison_page(results, table, *drivers, _notes(sides, notes))
        super().__init__({"comparison.csv": table}, page, inputs.paths)


class _Timed(Stages):
    """Keeps the seconds of one space, and shows its progress with that of the whole."""

    def __init__(self, whole: Stages, space: str) -> None:
        super().__init__()
        self._whole, self._space = whole, space

    def begin(self, name: str, steps: int | None) -> None:
        self._whole.begin(f"{self._space}: {name}", steps)

    def advance(self, steps: int) -> None:
        self._whole.advance(steps)


def _name_and_size(space: CellSpace) -> tuple[str, float]:
    if not isinstance(space, GridSpace):
        return "Parcels", math.nan
    side = round(math.sqrt(space.cell_width * space.cell_height), 2)
    return f"Own grid of {side:g} m", side


def _run(moved: Regridded, own: Validation | None, stages: Stages) -> Result:
    fitted, score = FittedStudy.of(moved.inputs).fit_now(stages), None
    if own and fitted.validation:
        score = partial(_scores_of_runs, fitted.validation, OverlayValidation(own, moved.transfer))
    return fitted.simulate(stages, score)


def _scores_of_runs(
    validation: Validation, overlay: OverlayValidation, runs: Sequence[Changes]
) -> dict[str, np.ndarray]:
    on_ground = metrics.figure_of_merit(overlay.tables(runs))
    return validation.scores(runs) | {"fom_on_common_ground": on_ground}


def _table(sides: list[Side]) -> pd.DataFrame:
    own = sides[0].result
    growing = [own.inputs.scheme.names[k] for k in np.flatnonzero(own.ensemble.flows.any(axis=0))]
    rows = [
        {
            "space": "parcels" if side.result.inputs.space.has_form else "grid",
            "cell_size": side.cell_size,
            **scores,
            "cells": side.result.inputs.space.size,
            **_against_own_consensus(side, own),
            "misclassified_share": _misclassified_share(side, own),
            **_pattern(side.result, growing),
            **_seconds(side.result),
        }
        for side, scores in zip(sides, _scores(sides), strict=True)
    ]
    return pd.DataFrame(rows)


def _scores(sides: list[Side]) -> list[dict[str, float]]:
    """Those of each side's consensus and runs, against the maps of the study's own cells."""
    own = sides[0].result
    if own.validation is None:
        return [{"fom": math.nan} for _ in sides]
    blocks, rows, draws = blocks_of(own.inputs.space), [], []
    for side in sides:
        result, overlay = side.result, OverlayValidation(own.validation, side.transfer)
        real = _observed_changes(result)
        table, round_trip = overlay.tables([result.simulated, real])
        by_block = overlay.agreement_by(blocks, result.simulated)
        draws.append(resampled_figures_of_merit(by_block, own.study.run.seed))
        scores = {name: float(score) for name, score in metrics.headline_scores(table).items()}
        fom, by_run = scores.pop("fom"), result.ensemble.runs["fom_on_common_ground"]
        rows.append({"fom": fom, **middle_95("fom", draws[-1])})
        rows[-1] |= {
            "fom_change": fom - rows[0]["fom"],
            **middle_95("fom_change", draws[-1] - draws[0]),
            "fom_of_runs": by_run.mean(),
            **middle_95("fom_of_runs", by_run.to_numpy()),
            **scores,
            "fom_on_own_cells": result.metrics["fom"],
            "fom_round_trip": float(metrics.figure_of_merit(round_trip)),
            "observed_change_ha": _hectares(real, result),
        }
    return rows


def _observed_changes(result: Result) -> Changes:
    """What a model would simulate that got every cell of its space right."""
    maps = result.validation
    assert maps is not None
    cells = np.flatnonzero((maps.observed != maps.start) & maps.is_scored)
    return Changes(cells, maps.observed[cells], np.zeros(len(cells), np.int16), 0)


def _against_own_consensus(side: Side, own: Result) -> dict[str, float]:
    """The own cells' consensus stands in for an observed map, so a forecast has these too."""
    space, end = own.inputs.space, own.simulated.applied_to(own.start)
    as_observed = Validation(own.start, end, space.areas, own.inputs.scheme)
    overlay = OverlayValidation(as_observed, side.transfer)
    table = overlay.tables([side.result.simulated])[0].round(3) / SQUARE_METRES_PER_HA
    _, alike, unlike, only_own, only_here = metrics.agreement_areas(table)
    return {
        "changed_ha": _hectares(side.result.simulated, side.result),
        "changed_on_ground_ha": alike + unlike + only_here,
        "overlap": float(metrics.figure_of_merit(table)),
        "same_change_ha": alike,
        "other_class_ha": unlike,
        "only_own_ha": only_own,
        "only_grid_ha": only_here,
    }


def _misclassified_share(side: Side, own: Result) -> float:
    """Of the land that takes part, the share that starts in another class or off the grid."""
    pieces, takes_part = side.transfer.overlap.tocoo(), own.inputs.scheme.visible[own.start]
    is_kept = (side.result.start[pieces.row] == own.start[pieces.col]) & takes_part[pieces.col]
    kept = metrics.ratio(pieces.data @ is_kept, own.inputs.space.areas @ takes_part)
    return float(np.round(1 - kept, 9).clip(0))


def _pattern(result: Result, classes: list[str]) -> dict[str, float]:
    return {
        f"{which}_{measure}_{name}": value
        for name in classes
        for which, by_class in result.metrics["pattern"].items()
        for measure, value in by_class[name].items()
    }


def _seconds(result: Result) -> dict[str, float]:
    fitting, simulating = (
        round(sum(result.seconds[name] for name in names), 3) for names in (FITTING, SIMULATING)
    )
    whole = round(fitting + simulating, 3)
    return {"seconds": whole, "seconds_to_fit": fitting, "seconds_to_simulate": simulating}


def _hectares(changes: Changes, result: Result) -> float:
    return float(result.inputs.space.areas[changes.cells].sum() / SQUARE_METRES_PER_HA)


def _notes(sides: list[Side], of_inputs: list[str]) -> list[str]:
    """A note that does not hold for all spaces names those that it holds for."""
    names_of: dict[str, list[str]] = {}
    for side in sides:
        for note in dict.fromkeys(side.result.notes):
            if note not in of_inputs:
                names_of.setdefault(note, []).append(side.name)
    return of_inputs + [
        note if len(names) == len(sides) else f"{', '.join(names)}: {note}"
        for note, names in names_of.items()
    ]
