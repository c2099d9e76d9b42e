"""A sensitivity analysis in words, tables and charts."""

import pandas as pd

from parcelca.config.schema import StudyFile
from parcelca.report.charts import BLUE, GREY, interval_chart
from parcelca.report.sections import Page, Section
from parcelca.report.wording import SCORES, counted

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


def sensitivity_page(
    study: StudyFile, table: pd.DataFrame, notes: list[str], *, competes_freely: bool
) -> Page:
    """`table` is as in sensitivity.csv, whose first row is the study itself."""
    (first, last), score = study.run.simulate, study.sensitivity.score
    in_sample = study.train is not None and study.train[1] > first
    what = (
        f"{len(table):,} variants of {study.model.name}, each with {study.sensitivity.seeds:,} "
        f"seeds of {counted(study.sensitivity.runs, 'run')}, scored "
        f"{'in-sample' if in_sample else 'out of time'} on {first} to {last}. The 95% intervals "
        "are over the seeds: they cover the model's chance, and not another town or period."
    )
    sections = []
    for experiment in table["experiment"].unique()[1:]:
        (title, text), rows = EXPERIMENTS[experiment], table[table["experiment"] == experiment]
        if experiment not in OF_THE_RULE:
            rows = pd.concat([table.head(1), rows])
        elif competes_freely:
            text += FREELY
        heading = "Without" if experiment == "drivers" else "Variant"
        series = score, [GREY if pd.isna(other) else BLUE for other in rows["against"]], None
        labels = SCORES[score], "Change from the nearest grey row above"
        chart = interval_chart(rows.set_index("variant"), [series], f"{score}_change", labels)
        sections.append(Section(title, text, _table(rows, heading, score), chart))
    return Page(f"{study.title}: sensitivity", _finding(table, score), what, sections, notes)


def _finding(table: pd.DataFrame, score: str) -> str:
    own = f"{SCORES[score]} as in the study: {table[score].iloc[0]:.3f}."
    drivers = table[table["experiment"] == "drivers"]
    missed = drivers[drivers[f"{score}_change_high"] < 0]
    if drivers.empty:
        return own
    if missed.empty:
        return f"{own} Dropping any one driver does not clearly lower it."
    name, change = missed[["variant", f"{score}_change"]].iloc[0]
    return f"{own} Of the drivers that clearly matter, '{name}' does most ({change:+.3f} without)."


def _table(rows: pd.DataFrame, heading: str, score: str) -> pd.DataFrame:
    change = rows[[f"{score}_change", f"{score}_change_high"]].to_numpy()
    columns = {
        heading: rows["variant"],
        SCORES[score]: rows[score].map("{:.3f}".format),
        "Change, 95%": [
            "" if pd.isna(mean) else f"{mean:+.3f} ±{high - mean:.3f}" for mean, high in change
        ],
        SCORES["kappa"]: rows["kappa"].map("{:.3f}".format),
        "Changed ha": rows["changed_ha"].map("{:,.0f}".format),
    }
    return pd.DataFrame(columns)
