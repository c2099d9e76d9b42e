"""A comparison between spaces in words, tables and maps."""

from functools import partial

import pandas as pd

from parcelca.errors import listed
from parcelca.experiments.comparison import Compared
from parcelca.report.experiments import comparison_charts as charts
from parcelca.report.experiments.sheet import Chart, Section, Sheet
from parcelca.report.wording import BASELINES, SCORES, counted, credit

PATTERN = {
    "patch_count": ("Patches", ",.0f"),
    "mean_patch_ha": ("Mean ha", ",.1f"),
    "edge_density_m_per_ha": ("Edge m/ha", ",.1f"),
    "nearest_patch_m": ("Nearest m", ",.0f"),
}


def comparison_sheet(found: Compared) -> Sheet:
    parts = _maps, _scores, _disagreement, _rasterising, _drivers, _pattern, _run_time
    sections = [section for part in parts if (section := part(found))]
    title = f"{found.own.study.title}: spaces compared"
    return Sheet(title, _what_was_run(found), _finding(found), sections, found.notes)


def _what_was_run(found: Compared) -> str:
    own, study = found.own, found.own.study
    first, last = study.run.simulate
    demand = (
        "with no demand" if own.study.demand.kind == "none" else "with the same demand in hectares"
    )
    standing = {
        "out_of_time": f"All are scored out of time, against the {_own(found)} of {last}.",
        "in_sample": f"All are scored in-sample, so flatteringly, against the {_own(found)}.",
        "not_validated": f"There is no map of {last}, so none can be called more accurate.",
    }
    text = (
        f"{counted(study.run.runs, 'run')} of the model '{study.model.name}' from {first} to "
        f"{last}, fitted anew in each space, {demand}. {standing[own.standing]}"
    )
    if own.inputs.space.has_form and study.model.radius is None:
        text += " The model's radius is not set, so its default may differ between the spaces."
    return text


def _finding(found: Compared) -> str:
    grids, own = found.table.iloc[1:], found.table.iloc[0]
    if grids["fom"].isna().all():
        if grids["overlap"].isna().all():
            return "Nothing changed in any space."
        closest = grids["overlap"].idxmax()
        return (
            f"The {found.sides[closest].name.lower()} and the {_own(found)} agree on "
            f"{grids['overlap'][closest]:.0%} of the land that either of them changes."
            + " No other grid agrees more."
            * (len(grids) > 1)
        )
    best = grids.loc[grids["fom"].idxmax()]
    verdict = "The difference is not clear: its 95% interval includes 0."
    if best["fom_change_high"] < 0:
        verdict = f"The lead of the {_own(found)} is clear."
    elif best["fom_change_low"] > 0:
        verdict = "The lead of this grid is clear."
    if found.lost_drivers:
        verdict += f" The grids run without {listed(found.lost_drivers)}."
    rule, score = _best_rule(found)
    if not (found.table["fom"] > score).any():
        verdict += f" No space beats the best simple rule, {rule} ({score:.3f})."
    return (
        f"Figure of merit on the same ground: {_text(own['fom'])} on the {_own(found)}, and "
        f"{best['fom']:.3f} on the {'best ' * (len(grids) > 1)}grid, of {best['cell_size']:g} m. "
        f"{verdict}"
    )


def _best_rule(found: Compared) -> tuple[str, float]:
    scores = {name: rule["fom"] or 0 for name, rule in found.own.metrics["baselines"].items()}
    best = max(scores, key=scores.__getitem__)
    return BASELINES[best].lower(), scores[best]


def _maps(found: Compared) -> Section:
    text = (
        "How often each cell changes. A grid cell changes as a whole, but part of it may be "
        f"land that the {_own(found)} show cannot change that way, such as a street or a lot "
        "that is built on already. Only the rest counts on the ground. " + credit(found.own)
    )
    table = _table(
        found,
        {
            "Cells": ("cells", ",.0f"),
            "Changed ha": ("changed_ha", ",.1f"),
            "Of that, on the ground": ("changed_on_ground_ha", ",.1f"),
        },
    )
    inches = charts.maps_inches(found, len(found.sides) + bool(found.own.validation))
    chart = Chart(partial(charts.frequency_maps, found=found), inches)
    return Section("Side by side", text, table, chart)


def _scores(found: Compared) -> Section | None:
    if found.table["fom"].isna().all():
        return None
    text = (
        "The figure of merit is the land that changed as simulated, as a share of the land that "
        "changed in reality or in the simulation. The 95% intervals of the consensus come from "
        "drawing blocks of the study area anew, the same blocks for every space. The range of "
        "single runs holds 95% of them, and shows the model's own chance."
    )
    table = _table(
        found,
        {
            SCORES["fom"]: ("fom", ".3f"),
            "Difference": ("fom_change", "+.3f"),
            "Single runs": ("fom_of_runs", ".3f"),
        },
    )
    table.loc[0, "Difference"] = ""
    rule, score = _best_rule(found)
    baseline = f"Best simple rule on the {_own(found)}: {rule}", score
    names = list(table["Space"])
    draw = partial(charts.score_intervals, table=found.table, names=names, baseline=baseline)
    return Section("Scores", text, table, Chart(draw, 1.2 + 0.45 * len(table)))


def _disagreement(found: Compared) -> Section:
    text = (
        f"Each grid's consensus over that of the {_own(found)}, in hectares on the ground. The "
        "overlap is the land that both change alike, as a share of the land that either changes."
    )
    table = _table(
        found,
        {
            "Both": ("same_change_ha", ",.1f"),
            "Classes differ": ("other_class_ha", ",.1f"),
            f"Only {_own(found)}": ("only_own_ha", ",.1f"),
            "Only this grid": ("only_grid_ha", ",.1f"),
            "Overlap": ("overlap", ".0%"),
        },
    ).iloc[1:]
    draw = partial(charts.disagreement_maps, found=found)
    return Section(
        "Where they disagree", text, table, Chart(draw, charts.maps_inches(found, len(table)))
    )


def _rasterising(found: Compared) -> Section:
    text = (
        "A grid cell takes the class that covers most of it, so some land is in the wrong class, "
        "or off the grid, before anything is simulated."
    )
    columns = {"Wrong at the start": ("misclassified_share", ".1%")}
    if found.own.validation:
        text += (
            " The round trip puts the observed maps on the grid and scores their change on the "
            "ground: it is the figure of merit of a model that gets every cell right. The last "
            "column is the model's score against the grid's own maps, as a raster study would "
            "report it. That is another task in each row, and ranks nothing."
        )
        columns |= {
            "Observed change, ha": ("observed_change_ha", ",.1f"),
            "Round trip": ("fom_round_trip", ".3f"),
            "Model on its own cells": ("fom_on_own_cells", ".3f"),
        }
    return Section("What rasterising alone costs", text, _table(found, columns))


def _drivers(found: Compared) -> Section | None:
    own, lost = found.own, found.lost_drivers
    measures_form = own.study.model.measures_form
    if not own.inputs.space.has_form or not (own.inputs.conditions.drivers or measures_form):
        return None
    text = "The grids have every driver of the study."
    if lost:
        text = (
            f"A grid cannot have {listed(lost)} of its own, since all its cells have one size and "
            "shape. That loss is part of the difference between the spaces."
        )

    if measures_form:
        text += (
            " On parcels the model also uses lot size, shape, frontage and similar lots nearby, "
            "which a grid cannot have. To compare without them, set model.form = false."
        )

    def on_grid(name: str) -> str:
        if name in lost:
            return "Left out"
        is_borrowed = name in found.borrowed_drivers
        return "Borrowed from the parcels" if is_borrowed else "Read from its own layer"

    names = list(own.inputs.conditions.drivers)
    table = pd.DataFrame({"Driver": names, "On a grid": map(on_grid, names)})
    return Section("Drivers", text, table)


def _pattern(found: Compared) -> Section | None:
    names, rows = found.own.inputs.scheme.names, []
    for name in (name for name in names if f"simulated_patch_count_{name}" in found.table):
        for side, (_, row) in zip(found.sides, found.table.iterrows(), strict=True):
            rows.append({"Space": side.name, "Class": name})
            for measure, (heading, form) in PATTERN.items():
                real = row.get(f"observed_{measure}_{name}")
                beside = "" if real is None else f" ({_text(real, form)})"
                rows[-1][heading] = _text(row[f"simulated_{measure}_{name}"], form) + beside
    text = (
        "The patches of each growing class in the consensus, on each space's own cells. Cell size "
        "alone changes these measures: a street parts two patches of parcels, and vanishes from a "
        "coarse grid."
    )
    if found.own.validation:
        text += " So read each against the observed map in the same space, in brackets."
    return Section("Pattern", text, pd.DataFrame(rows)) if rows else None


def _run_time(found: Compared) -> Section:
    text = (
        "Seconds on the clock, measured once, without reading and rasterising. Neighbours are "
        "found during the fit. The first time after installing, they include some compiling."
    )
    columns = {"Fit": "seconds_to_fit", "All runs": "seconds_to_simulate", "Total": "seconds"}
    return Section("Run time", text, _table(found, {h: (c, ",.2f") for h, c in columns.items()}))


def _own(found: Compared) -> str:
    return "parcels" if found.own.inputs.space.has_form else "study's own cells"


def _table(found: Compared, columns: dict[str, tuple[str, str]]) -> pd.DataFrame:
    """From each heading's column and format. A value stands with its interval if it has one."""

    def entry(row: pd.Series, column: str, form: str) -> str:
        low, high = row.get(f"{column}_low"), row.get(f"{column}_high")
        return _text(row[column], form) + (
            "" if pd.isna(low) else f" ({low:{form}} to {high:{form}})"
        )

    return pd.DataFrame(
        {"Space": side.name} | {heading: entry(row, *how) for heading, how in columns.items()}
        for side, (_, row) in zip(found.sides, found.table.iterrows(), strict=True)
    )


def _text(value: float, form: str = ".3f") -> str:
    return "n/a" if pd.isna(value) else format(value, form)
