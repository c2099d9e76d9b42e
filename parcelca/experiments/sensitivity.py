"""Sensitivity analysis: change one thing at a time, over several seeds, and score it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from parcelca.analysis.validation import Validation
from parcelca.config.schema import StudyFile
from parcelca.engine.inputs import Rule
from parcelca.errors import InputError, listed, prefix_errors
from parcelca.experiments.periods import after_training, over_training_years
from parcelca.experiments.regrid import CommonGround, on_grid
from parcelca.experiments.variants import EXPERIMENTS, REFERENCE, Fitting, Running, Variant
from parcelca.experiments.versions import (
    Scores,
    map_tasks,
    mean_with_interval,
    model_with,
    scores_of,
)
from parcelca.fitted import evidence_of, rule_of, simulation_of, validation_of
from parcelca.io.demand import requested_change
from parcelca.io.inputs import Inputs
from parcelca.models.evidence import Conditions, Evidence
from parcelca.runtime.stages import Stages

Means = dict[str, float] | str
"""By name, a score's mean over one seed's runs. Or why the variant cannot run."""


@dataclass(frozen=True)
class Sensitivities:
    """What a sensitivity analysis found."""

    study: StudyFile
    """Over the years that were scored."""
    table: pd.DataFrame
    """As in sensitivity.csv."""
    seeds: pd.DataFrame
    """A row for each variant and seed."""
    notes: list[str]


@dataclass(frozen=True)
class _Task:
    """One fit, and the rules to be run from it."""

    fitting: Fitting
    seed: int
    runnings: tuple[Running, ...]


@dataclass(frozen=True)
class _Cells:
    """The study's own cells, or a grid in their place."""

    inputs: Inputs
    evidence: Evidence
    validation: Validation
    common: CommonGround | None = None


def sensitivity(study: StudyFile, inputs: Inputs, folder: Path, stages: Stages) -> Sensitivities:
    """Score on the period after training if one was observed, and else on the training period."""
    if later := after_training(study):
        study = later
    else:
        study, inputs = over_training_years(study, inputs)
    table, notes = study.sensitivity, list(inputs.notes)
    variants = [REFERENCE]
    for name in dict.fromkeys(table.experiments or EXPERIMENTS):
        own = list(dict.fromkeys(EXPERIMENTS[name](study, inputs)))
        variants += own
        if not own:
            notes.append(f"The experiment '{name}' has nothing to vary in this study.")
    with stages.stage("prepare"):
        bench = _Bench(study, inputs, folder, variants, notes)
    runnings: dict[Fitting, dict[Running, None]] = defaultdict(dict)
    for variant in variants:
        runnings[variant.fitting][variant.running] = None
    seeds = range(study.run.seed, study.run.seed + table.seeds)
    tasks = [_Task(f, seed, tuple(each)) for f, each in runnings.items() for seed in seeds]
    found: dict[tuple[Fitting, Running], list[Means]] = defaultdict(list)
    with stages.stage("simulate", sum(len(task.runnings) for task in tasks)):
        for task, answers in zip(tasks, map_tasks(bench.score, tasks), strict=True):
            for running, means in zip(task.runnings, answers, strict=True):
                if isinstance(means, str) and (task.fitting, running) == (Fitting(), Running()):
                    raise InputError(means)
                found[task.fitting, running].append(means)
            stages.advance(len(answers))
    by_seed = _by_seed({v: found[v.fitting, v.running] for v in variants}, seeds, notes)
    if stalled := [v.name for v, frame in by_seed.items() if frame["fallback_share"].mean() > 0.1]:
        notes.append(f"The rule stalled in {listed(stalled)}: see their fallback_share.")
    each = [frame.assign(experiment=v.experiment, variant=v.name) for v, frame in by_seed.items()]
    joined = pd.concat(each).set_index(["experiment", "variant"], append=True)
    seed_table = joined.reorder_levels([1, 2, 0]).reset_index()
    return Sensitivities(study, _table(by_seed, table.score), seed_table, notes)


class _Bench:
    """All that the tasks have in common: the demand, and the cells of each size."""

    def __init__(
        self,
        study: StudyFile,
        inputs: Inputs,
        folder: Path,
        variants: list[Variant],
        notes: list[str],
    ) -> None:
        self._study = study
        with prefix_errors("demand"):
            self._request = requested_change(study, inputs, notes)
        own = self._cells_of(inputs)
        models = [model_with(study, dict(variant.fitting.settings)) for variant in variants]
        if radii := [model.radius for model in models if model.radius is not None]:
            own.evidence.neighbourhood(max(radii))  # Every smaller one is cut from it.
        self._cells: dict[float | None, _Cells | str] = {None: own}
        lost: list[str] = []
        for size in filter(None, (variant.fitting.cell_size for variant in variants)):
            try:
                grid = on_grid(study, inputs, folder, size)
            except InputError as error:
                self._cells[size] = str(error)
                continue
            common = CommonGround(own.validation, grid.transfer)
            self._cells[size], lost = self._cells_of(grid.inputs, common), grid.lost_drivers
        if lost:
            notes.append(f"The grids run without {listed(lost)}: their cells all have one shape.")

    def score(self, task: _Task) -> list[Means]:
        fitting, cells = task.fitting, self._cells[task.fitting.cell_size]
        if isinstance(cells, str):
            return [cells] * len(task.runnings)
        inputs = _without(fitting.without_driver, cells.inputs)
        evidence = replace(cells.evidence, conditions=inputs.conditions, seed=task.seed)
        try:
            with prefix_errors("model"):
                fit = model_with(self._study, dict(fitting.settings)).fit(evidence)
        except InputError as error:
            return [str(error)] * len(task.runnings)
        rule, answers = rule_of(fit, inputs), list[Means]()
        for running in task.runnings:
            try:
                changed = running.applied(rule, cells.inputs, task.seed)
                scores = self._scores(cells, changed, task.seed)
                answers.append({name: float(by_run.mean()) for name, by_run in scores.items()})
            except InputError as error:
                answers.append(str(error))
        return answers

    def _scores(self, cells: _Cells, rule: Rule, seed: int) -> Scores:
        simulation = simulation_of(self._study, cells.inputs, rule, self._request)
        runs = [simulation.run(seed, number) for number in range(self._study.sensitivity.runs)]
        on_own_cells = scores_of(cells.validation.tables(runs), cells.inputs.scheme)
        stalled = {"fallback_share": np.array([changes.fallback_share for changes in runs])}
        if cells.common is None:
            return on_own_cells | stalled
        flattered = {f"{name}_on_own_cells": on_own_cells[name] for name in ("fom", "kappa")}
        return scores_of(cells.common.tables(runs), cells.inputs.scheme) | flattered | stalled

    def _cells_of(self, inputs: Inputs, common: CommonGround | None = None) -> _Cells:
        validation = validation_of(self._study, inputs)
        assert validation is not None
        return _Cells(inputs, evidence_of(self._study, inputs, self._request), validation, common)


def _without(driver: str | None, inputs: Inputs) -> Inputs:
    def rest(conditions: Conditions) -> Conditions:
        drivers = {name: values for name, values in conditions.drivers.items() if name != driver}
        return conditions if driver is None else replace(conditions, drivers=drivers)

    later = {year: (rest(then), zoning) for year, (then, zoning) in inputs.later.items()}
    return replace(inputs, conditions=rest(inputs.conditions), later=later)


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
        if variant.against in by_seed:
            assert variant.against is not None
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
