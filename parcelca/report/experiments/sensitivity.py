"""A sensitivity analysis in words, tables and charts."""

from functools import partial

import pandas as pd

from parcelca.experiments.sensitivity import Sensitivities
from parcelca.experiments.variants import REFERENCE, competes_freely
from parcelca.report.experiments.charts import intervals
from parcelca.report.experiments.sheet import Chart, Section, Sheet
from parcelca.report.wording import SCORES

EXPERIMENTS = {
    "drivers": (
        "Dropping each driver",
        "The model is fitted again without the driver. The one that it misses most comes first. "
        "Drivers that can stand in for each other all seem to matter little.",
    ),
    "neighbourhood": ("Neighbourhood size", "The model is fitted again at each size."),
    "cell_size": (
        "Cell size",
        "The data are put on each grid, and the model is fitted again under the same demand. "
        "Its change is scored on the study's own cells, by the area that they have in common.",
    ),
    "schedule": (
        "Schedule",
        "Alpha is the chance that a cell is active in a step. Under CA and ACA a cell sees its "
        "neighbours as they are, and under ACCA as it last heard of them.",
    ),
    "selection": (
        "Roulette against highest",
        "A cell draws its next class in proportion to the potentials, or takes the highest.",
    ),
    "surface": (
        "The fitted surface",
        "What the model learnt about each cell is replaced by a constant, or by noise.",
    ),
}
OF_THE_RULE = ("schedule", "selection", "surface")
FREELY = " Classes compete freely, as in the ACCA paper, so the area that changes differs."


def sensitivity_sheet(found: Sensitivities) -> Sheet:
    study, table = found.study, found.table
    first, last = study.run.simulate
    in_sample = study.train is not None and study.train[1] > first
    what = (
        f"{len(table):,} variants of {study.model.name}, each with {study.sensitivity.seeds:,} "
        f"seeds of {study.sensitivity.runs:,} run{'s' * (study.sensitivity.runs > 1)}, scored "
        f"{'in-sample' if in_sample else 'out of time'} on {first} to {last}. The 95% intervals "
        "are over the seeds: they cover the model's chance, and not another town or period."
    )
    sections = [_section(found, name) for name in table["experiment"].unique()[1:]]
    return Sheet(f"{study.title}: sensitivity", what, _finding(found), sections, found.notes)


def _finding(found: Sensitivities) -> str:
    table, score = found.table, found.study.sensitivity.score
    own = f"{SCORES[score]} as in the study: {table[score].iloc[0]:.3f}."
    drivers = table[table["experiment"] == "drivers"]
    missed = drivers[drivers[f"{score}_change_high"] < 0]
    if drivers.empty:
        return own
    if missed.empty:
        return f"{own} Dropping any one driver does not clearly lower it."
    name, change = missed[["variant", f"{score}_change"]].iloc[0]
    return f"{own} Of the drivers that clearly matter, '{name}' does most ({change:+.3f} without)."


def _section(found: Sensitivities, experiment: str) -> Section:
    table, score = found.table, found.study.sensitivity.score
    title, text = EXPERIMENTS[experiment]
    rows = table[table["experiment"] == experiment]
    if experiment not in OF_THE_RULE:
        rows = pd.concat([table[table["experiment"] == REFERENCE.experiment], rows])
    elif competes_freely(found.study):
        text += FREELY
    change = rows[[f"{score}_change", f"{score}_change_high"]].to_numpy()
    shown = {
        "Without" if experiment == "drivers" else "Variant": rows["variant"],
        SCORES[score]: rows[score].map("{:.3f}".format),
        "Change, 95%": [
            "" if pd.isna(mean) else f"{mean:+.3f} ±{high - mean:.3f}" for mean, high in change
        ],
        SCORES["kappa"]: rows["kappa"].map("{:.3f}".format),
        "Changed ha": rows["changed_ha"].map("{:,.0f}".format),
    }
    chart = Chart(partial(intervals, rows=rows, score=score), 0.9 + 0.28 * len(rows))
    return Section(title, text, pd.DataFrame(shown), chart)
