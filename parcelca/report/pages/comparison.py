"""A comparison between spaces in words, tables and maps."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache, partial

import pandas as pd

from parcelca.errors import listed
from parcelca.io.writing.reportable import Reportable
from parcelca.report.charts import BLUE, ORANGE, interval_chart
from parcelca.report.maps import comparison
from parcelca.report.sections import Chart, Page, Section
from parcelca.report.wording import SCORES, beats, best_baseline, counted, credit, number

FORMATS = {"cells": ",.0f", "*_ha": ",.1f", "seconds*": ",.2f", "overlap": ".0%", "*_share": ".1%"}
FORMATS |= {"fom_change": "+.3f", "fom*": ".3f"}
PATTERN = {
    "patch_count": ("Patches", ",.0f"),
    "mean_patch_ha": ("Mean ha", ",.1f"),
    "edge_density_m_per_ha": ("Edge m/ha", ",.1f"),
    "nearest_patch_m": ("Nearest m", ",.0f"),
}


def comparison_page(
    results: Mapping[str, Reportable],
    table: pd.DataFrame,
    lost_drivers: list[str],
    borrowed_drivers: list[str],
    notes: list[str],
) -> Page:
    """`results` has the study's own cells first, and `table` is as in comparison.csv."""
    own, table = next(iter(results.values())), table.set_axis(list(results))
    sections = [
        _maps(own, table, results),
        _scores(own, table),
        _disagreement(own, table, results),
        _rasterising(own, table),
        _drivers(own, lost_drivers, borrowed_drivers),
        _pattern(own, table),
        _run_time(table),
    ]
    title, finding = f"{own.study.title}: spaces compared", _finding(own, table, lost_drivers)
    return Page(title, finding, _what_was_run(own), list(filter(None, sections)), notes)


def _what_was_run(own: Reportable) -> str:
    study, (first, last) = own.study, own.study.run.simulate
    demand = "no demand" if study.demand.kind == "none" else "the same demand in hectares"
    standing = {
        "out_of_time": f"All are scored out of time, against the {_cells(own)} of {last}.",
        "in_sample": f"All are scored in-sample, so flatteringly, against the {_cells(own)}.",
        "not_validated": f"There is no map of {last}, so none can be called more accurate.",
    }
    text = (
        f"{counted(study.run.runs, 'run')} of the model '{study.model.name}' from {first} to "
        f"{last}, fitted anew in each space, with {demand}. {standing[own.standing]}"
    )
    if own.inputs.space.has_form and study.model.radius is None:
        text += " The model's radius is not set, so its default may differ between the spaces."
    return text


def _finding(own: Reportable, table: pd.DataFrame, lost_drivers: list[str]) -> str:
    grids = table.iloc[1:]
    if grids["fom"].isna().all():
        if grids["overlap"].isna().all():
            return "Nothing changed in any space."
        text = (
            f"The {grids['overlap'].idxmax().lower()} and the {_cells(own)} agree on "
            f"{grids['overlap'].max():.0%} of the land that either of them changes."
        )
        return f"{text} No other grid agrees more." if len(grids) > 1 else text
    best = grids.loc[grids["fom"].idxmax()]
    verdict = "The difference is not clear: its 95% interval includes 0."
    if best["fom_change_high"] < 0:
        verdict = f"The lead of the {_cells(own)} is clear."
    elif best["fom_change_low"] > 0:
        verdict = "The lead of this grid is clear."
    if lost_drivers:
        verdict += f" The grids run without {listed(lost_drivers)}."
    rule, score = best_baseline(own.metrics)
    if not beats(table["fom"].max(), score):
        verdict += f" No space beats the best simple rule, {rule} ({score:.3f})."
    grid = "best grid" if len(grids) > 1 else "grid"
    return (
        f"Figure of merit on the same ground: {number(table['fom'].iloc[0])} on the {_cells(own)}, "
        f"and {best['fom']:.3f} on the {grid}, of {best['cell_size']:g} m. {verdict}"
    )


def _maps(own: Reportable, table: pd.DataFrame, results: Mapping[str, Reportable]) -> Section:
    text = (
        "How often each cell changes. A grid cell changes as a whole, but part of it may be "
        f"land that the {_cells(own)} show cannot change that way, such as a street or a lot "
        f"that is built on already. Only the rest counts on the ground. {credit(own)}"
    )
    areas = {"changed_ha": "Changed ha", "changed_on_ground_ha": "Of that, on the ground"}
    section = Section("Side by side", text, _as_text(table, cells="Cells", **areas))
    count = len(results) + ("observed" in own.columns)
    return _with_maps(section, partial(comparison.frequency_panels, results), own, count)


def _with_maps(
    section: Section, make: Callable[[], comparison.Panels], own: Reportable, count: int
) -> Section:
    panels, inches = cache(make), comparison.inches_for_maps(own, count)
    chart = Chart(lambda figure: comparison.draw_panels(figure, panels()), inches)
    return replace(section, chart=chart, maps=lambda: comparison.pack_panels(panels()))


def _scores(own: Reportable, table: pd.DataFrame) -> Section | None:
    if table["fom"].isna().all():
        return None
    text = (
        "The figure of merit is the land that changed as simulated, as a share of the land that "
        "changed in reality or in the simulation. The 95% intervals of the consensus come from "
        "drawing blocks of the study area anew, the same blocks for every space. The range of "
        "single runs holds 95% of them, and shows the model's own chance."
    )
    scores = _as_text(table, fom=SCORES["fom"], fom_change="Difference", fom_of_runs="Single runs")
    scores.loc[0, "Difference"] = ""
    series = ("fom", BLUE, "Consensus"), ("fom_of_runs", ORANGE, "Single runs")
    labels = SCORES["fom"], f"Difference of the consensus from {table.index[0].lower()}"
    rule, score = best_baseline(own.metrics)
    baseline = f"Best simple rule on the {_cells(own)}: {rule}", score
    chart = interval_chart(table, series, "fom_change", labels, baseline)
    return Section("Scores", text, scores, chart)


def _disagreement(own: Reportable, table: pd.DataFrame, maps: Mapping[str, Reportable]) -> Section:
    text = (
        f"Each grid's consensus over that of the {_cells(own)}, in hectares on the ground. The "
        "overlap is the land that both change alike, as a share of the land that either changes."
    )
    shared = {"same_change_ha": "Both", "other_class_ha": "Classes differ"}
    alone = {"only_own_ha": f"Only {_cells(own)}", "only_grid_ha": "Only this grid"}
    areas = _as_text(table.iloc[1:], **shared, **alone, overlap="Overlap")
    section = Section("Where they disagree", text, areas)
    return _with_maps(section, partial(comparison.disagreement_panels, maps), own, len(areas))


def _rasterising(own: Reportable, table: pd.DataFrame) -> Section:
    text = (
        "A grid cell takes the class that covers most of it, so some land is in the wrong class, "
        "or off the grid, before anything is simulated."
    )
    headings = {"misclassified_share": "Wrong at the start"}
    if "observed" in own.columns:
        text += (
            " The round trip puts the observed maps on the grid and scores their change on the "
            "ground: it is the figure of merit of a model that gets every cell right. The last "
            "column is the model's score against the grid's own maps, as a raster study would "
            "report it. That is another task in each row, and ranks nothing."
        )
        headings |= {"observed_change_ha": "Observed change, ha", "fom_round_trip": "Round trip"}
        headings |= {"fom_on_own_cells": "Model on its own cells"}
    return Section("What rasterising alone costs", text, _as_text(table, **headings))


def _drivers(own: Reportable, lost: list[str], borrowed: list[str]) -> Section | None:
    drivers, measures_form = own.inputs.conditions.drivers, own.study.model.measures_form
    if not own.inputs.space.has_form or not (drivers or measures_form):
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
    fate = dict.fromkeys(drivers, "Read from its own layer")
    fate |= dict.fromkeys(borrowed, "Borrowed from the parcels") | dict.fromkeys(lost, "Left out")
    return Section("Drivers", text, pd.DataFrame(fate.items(), columns=["Driver", "On a grid"]))


def _pattern(own: Reportable, table: pd.DataFrame) -> Section | None:
    rows = []
    for name in (n for n in own.inputs.scheme.names if f"simulated_patch_count_{n}" in table):
        for space, row in table.iterrows():
            rows.append({"Space": space, "Class": name})
            for measure, (heading, form) in PATTERN.items():
                real = row.get(f"observed_{measure}_{name}")
                beside = "" if real is None else f" ({number(real, form)})"
                rows[-1][heading] = number(row[f"simulated_{measure}_{name}"], form) + beside
    text = (
        "The patches of each growing class in the consensus, on each space's own cells. Cell size "
        "alone changes these measures: a street parts two patches of parcels, and vanishes from a "
        "coarse grid."
    )
    if "observed" in own.columns:
        text += " So read each against the observed map in the same space, in brackets."
    return Section("Pattern", text, pd.DataFrame(rows)) if rows else None


def _run_time(table: pd.DataFrame) -> Section:
    text = (
        "Seconds on the clock, measured once, without reading and rasterising. Neighbours are "
        "found during the fit. The first time after installing, they include some compiling."
    )
    times = _as_text(table, seconds_to_fit="Fit", seconds_to_simulate="All runs", seconds="Total")
    return Section("Run time", text, times)


def _cells(own: Reportable) -> str:
    return "parcels" if own.inputs.space.has_form else "study's own cells"


def _as_text(table: pd.DataFrame, **headings: str) -> pd.DataFrame:
    """Some columns under their headings. A value stands with its interval if it has one."""

    def word(row: pd.Series, column: str) -> str:
        form = next(form for pattern, form in FORMATS.items() if fnmatchcase(column, pattern))
        low, high = row.get(f"{column}_low"), row.get(f"{column}_high")
        interval = "" if pd.isna(low) else f" ({low:{form}} to {high:{form}})"
        return number(row[column], form) + interval

    return pd.DataFrame(
        {"Space": space} | {heading: word(row, column) for column, heading in headings.items()}
        for space, row in table.iterrows()
    )
