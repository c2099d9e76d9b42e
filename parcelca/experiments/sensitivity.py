"""Sensitivity analysis: change one thing at a time, over several seeds, and score it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis.ensemble import Scores, score_runs
from parcelca.engine.simulation import Changes
from parcelca.errors import InputError, listed
from parcelca.experiments.experiment import Experiment
from parcelca.experiments.regrid import OverlayValidation, on_grid
from parcelca.experiments.variants import (
    EXPERIMENTS,
    REFERENCE,
    Fitting,
    Running,
    Variant,
    competes_freely,
)
from parcelca.experiments.versions import (
    after_training,
    map_tasks,
    mean_with_interval,
    model_with,
    over_training_years,
    scores_with_change,
    with_homes_in_hectares,
)
from parcelca.fitted import FittedStudy
from parcelca.io.loading import update_inputs
from parcelca.report.pages.sensitivity import sensitivity_page
from parcelca.runtime.stages import Stages

Means = dict[str, float] | str
"""By name, a score's mean over one seed's runs. Or why the variant cannot run."""


@dataclass(frozen=True)
class _Task:
    """One fit, and the rules to be run from it."""

    fitting: Fitting
    seed: int
    runnings: tuple[Running, ...]


class Sensitivity(Experiment):
    """How the scores move when one thing is varied at a time. `Study.sensitivity` gives one.

    It scores the period after training if one was observed, and else the training period.

    Attributes
    ----------
    table, seeds : pandas.DataFrame
        As in sensitivity.csv, a row for each variant; and a row for each variant and seed.
    notes : list of str
    """

    FILES = ("sensitivity.csv", "seeds.csv", "report.html")

    def __init__(self, fitted: FittedStudy, stages: Stages) -> None:
        paths, fitted = fitted.inputs.paths, after_training(fitted) or over_training_years(fitted)
        study, notes, variants = fitted.settings, fitted.inputs.notes, [REFERENCE]
        for name in dict.fromkeys(study.sensitivity.experiments or EXPERIMENTS):
            variants += (own := list(dict.fromkeys(EXPERIMENTS[name](study, fitted.inputs))))
            if not own:
                notes.append(f"The experiment '{name}' has nothing to vary in this study.")
        seeds = range(study.run.seed, study.run.seed + study.sensitivity.seeds)
        by_seed = _by_seed(_score_all(fitted, variants, seeds, stages, notes), seeds, notes)
        stalled = [v.name for v, rows in by_seed.items() if rows["fallback_share"].mean() > 0.1]
        if stalled:
            notes.append(f"The rule stalled in {listed(stalled)}: see their fallback_share.")
        each = [rows.assign(experiment=v.experiment, variant=v.name) for v, rows in by_seed.items()]
        joined = pd.concat(each).set_index(["experiment", "variant"], append=True)
        self.seeds = joined.reorder_levels([1, 2, 0]).reset_index()
        table = _table(by_seed, study.sensitivity.score)
        page = sensitivity_page(study, table, notes, competes_freely=competes_freely(study))
        super().__init__({"sensitivity.csv": table, "seeds.csv": self.seeds}, page, paths)


Spaces = dict[float | None, tuple[FittedStudy, OverlayValidation | None] | str]
"""By cell size, the study on that grid and what scores it on the study's own cells; or why not."""


def _score_all(
    fitted: FittedStudy, variants: list[Variant], seeds: range, stages: Stages, notes: list[str]
) -> dict[Variant, list[Means]]:
    with stages.stage("prepare"):
        spaces = _spaces(fitted, variants, notes)
    runnings: dict[Fitting, dict[Running, None]] = defaultdict(dict)
    for variant in variants:
        runnings[variant.fitting][variant.running] = None
    tasks = [_Task(f, seed, tuple(each)) for f, each in runnings.items() for seed in seeds]
    found: dict[tuple[Fitting, Running], list[Means]] = defaultdict(list)
    with stages.stage("simulate", sum(len(task.runnings) for task in tasks)):
        for task, answers in zip(tasks, map_tasks(partial(_score, spaces), tasks), strict=True):
            for running, means in zip(task.runnings, answers, strict=True):
                if isinstance(means, str) and (task.fitting, running) == (Fitting(), Running()):
                    raise InputError(means)
                found[task.fitting, running].append(means)
            stages.advance(len(answers))
    return {variant: found[variant.fitting, variant.running] for variant in variants}


def _spaces(fitted: FittedStudy, variants: list[Variant], notes: list[str]) -> Spaces:
    models = [model_with(fitted.settings, dict(variant.fitting.settings)) for variant in variants]
    if radii := [model.radius for model in models if model.radius is not None]:
        fitted.adapter.evidence.neighbourhood(max(radii))  # Every smaller one is cut from it.
    assert fitted.validation is not None
    spaces: Spaces = {None: (fitted, None)}
    lost: list[str] = []
    sizes = [size for variant in variants if (size := variant.fitting.cell_size)]
    inputs = with_homes_in_hectares(fitted, notes) if sizes else fitted.inputs
    for size in sizes:
        try:
            grid = on_grid(inputs, size)
            overlay = OverlayValidation(fitted.validation, grid.transfer)
            spaces[size], lost = (FittedStudy.of(grid.inputs), overlay), grid.lost_drivers
        except InputError as error:
            spaces[size] = str(error)
    if lost:
        notes.append(f"The grids run without {listed(lost)}: their cells all have one shape.")
    return spaces


def _score(spaces: Spaces, task: _Task) -> list[Means]:
    if isinstance(space := spaces[task.fitting.cell_size], str):
        return [space] * len(task.runnings)
    try:
        fitted = _varied(space[0], task.fitting, task.seed)
        rule = fitted.bind(None, []).rule
    except InputError as error:
        return [str(error)] * len(task.runnings)
    (cells, members), answers = fitted.on_past_lines, list[Means]()
    score = members.scoring(partial(_scores_of_runs, fitted, space[1]))
    for running in task.runnings:
        try:
            simulation = fitted.simulation(running.applied(rule, cells, task.seed))
            by_run = score_runs(simulation, fitted.settings.sensitivity.runs, task.seed, score)
            answers.append({name: float(v.mean()) for name, v in by_run.items() if name != "run"})
        except InputError as error:
            answers.append(str(error))
    return answers


def _varied(fitted: FittedStudy, fitting: Fitting, seed: int) -> FittedStudy:
    """The study with a seed of its own for both its fit and its runs."""
    study, dropped = fitted.settings, fitting.without_driver
    settings = dict(fitting.settings) | {"seed": study.model.seed + seed - study.run.seed}
    drivers = {name: entry for name, entry in study.drivers.items() if name != dropped}
    run = study.run.model_copy(update={"seed": seed})
    tables = {"model": model_with(study, settings), "drivers": drivers, "run": run}
    inputs = update_inputs(fitted.inputs, study.model_copy(update=tables))
    # What one fit measures serves the next. On a grid, keeping it would take too much memory.
    shares_work = dropped is None and inputs.space.has_form
    return fitted.with_inputs(inputs) if shares_work else FittedStudy.of(inputs)


def _scores_of_runs(
    fitted: FittedStudy, overlay: OverlayValidation | None, runs: Sequence[Changes]
) -> Scores:
    assert fitted.validation is not None
    on_own_cells = scores_with_change(fitted.validation.tables(runs), fitted.inputs.scheme)
    if overlay is None:
        return on_own_cells
    flattered = {f"{name}_on_own_cells": on_own_cells[name] for name in ("fom", "kappa")}
    return scores_with_change(overlay.tables(runs), fitted.inputs.scheme) | flattered


def _by_seed(
    found: dict[Variant, list[Means]], seeds: range, notes: list[str]
) -> dict[Variant, pd.DataFrame]:
    """The scores of the variants that ran with every seed."""
    frames, refused = {}, defaultdict(list)
    for variant, answers in found.items():
        if why := next((answer for answer in answers if isinstance(answer, str)), None):
            refused[variant.experiment, why].append(variant.name)
        else:
            frames[variant] = pd.DataFrame(answers, pd.Index(seeds, name="seed"))
    for (experiment, why), names in refused.items():
        notes.append(f"Left out of the experiment '{experiment}': {listed(names)}, as {why}")
    return frames


def _table(by_seed: dict[Variant, pd.DataFrame], score: str) -> pd.DataFrame:
    """Means over the seeds. A change is taken seed by seed, so that shared luck cancels."""
    rows = []
    for variant, scores in by_seed.items():
        row: dict[str, Any] = {"experiment": variant.experiment, "variant": variant.name}
        row |= {"value": variant.value, "against": None}
        base = np.nan
        if variant.against and variant.against in by_seed:
            row["against"], base = variant.against.name, by_seed[variant.against]
        for name in dict.fromkeys([score, "fom", "gsa", "kappa", "overall_accuracy", "changed_ha"]):
            row |= mean_with_interval(name, scores[name].to_numpy())
            row |= mean_with_interval(f"{name}_change", (scores - base)[name].to_numpy())
        rows.append(row | {name: scores[name].mean() for name in scores if name not in row})
    table = pd.DataFrame(rows)
    losses = table.loc[table["experiment"] == "drivers", f"{score}_change"]
    table.insert(3, "rank", losses.rank(method="min").reindex(table.index).astype("Int64"))
    order = np.lexsort((table["rank"].fillna(0), pd.factorize(table["experiment"])[0]))
    return table.iloc[order].reset_index(drop=True)
