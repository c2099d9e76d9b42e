"""A run's report.html, and the print maps beside it."""

from pathlib import Path

import numpy as np
import pandas as pd

from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.differences import describe_changes, describe_move
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.prints import write_prints
from parcelca.report.maps.viewer import viewer_data
from parcelca.report.pages import plans
from parcelca.report.pages.model import model_sections
from parcelca.report.pages.scores import score_sections
from parcelca.report.sections import Page, Section, write_page
from parcelca.report.verdict import judge, warning
from parcelca.settings import is_same


def write_report(result: Reportable, folder: Path) -> None:
    mapped, verdict = ResultMap(result), judge(result)
    trust = f"{verdict.text} {wording.frequency_or_probability(result)}"
    chapters = [
        Section("How far to trust it", trust, subsections=score_sections(result), link="Trust"),
        Section("How much, and where", subsections=_growth_sections(result), link="Growth"),
        Section("Scenarios", subsections=_scenario_sections(result), link="Scenarios"),
        Section("What the model learnt", subsections=model_sections(result.tables), link="Model"),
    ]
    page = Page(
        result.study.title,
        verdict.text,
        f"{wording.what_was_run(result)} {mapped.geometry.coarsened} {wording.credit(result)}",
        [chapter for chapter in chapters if chapter.subsections],
        result.notes,
    )
    viewer = {"data": viewer_data(mapped), "still": write_prints(mapped, folder)}
    warnings = {"trust": verdict.trust, "scarcity": warning(result)}
    write_page(page, folder / "report.html", viewer | warnings)


def _growth_sections(result: Reportable) -> list[Section]:
    if result.demand.empty:
        room = plans.build_out_section(result)
        return [Section("Nothing changed", "The notes say why."), *filter(None, [room])]
    totals = [] if result.scenarios else [plans.indicator_section(result)]
    sections, districts = [*totals, _demand(result)], result.districts
    if "year" in result.demand:
        table = wording.as_text(result.demand).replace({"Requested ha": {"": "as needed"}})
        sections.append(Section("Demand by year", table=table, is_folded=True))
    sections.append(plans.by_year_section(result))
    sections += filter(None, (plans.build_out_section(result), plans.constraint_section(result)))
    is_gaining = (districts["most_ha"] > 0) | (districts.get("mean_homes", 0) > 0)
    if districts["district"].nunique() > 1 and is_gaining.any():
        gaining = districts[is_gaining].sort_values("mean_ha", ascending=False)
        text = gaining.filter(like="_ha").map(wording.hectares)
        columns = {
            "District": gaining["district"].map(wording.spaced),
            "Becomes": gaining["class"].map(wording.spaced),
            "Mean, ha": text["mean_ha"],
            "Range over the runs, ha": text["least_ha"] + " to " + text["most_ha"],
            "Consensus, ha": text["consensus_ha"],
        }
        if "mean_homes" in gaining:
            homes = (
                gaining.filter(like="_homes")
                .map(wording.homes, na_action="ignore")
                .astype("string")
            )
            columns["New homes"] = homes["mean_homes"].fillna("")
            columns["In 90% of the runs"] = (
                homes["low_homes"] + " to " + homes["high_homes"]
            ).fillna("")
        about = "The land that each class takes in each zone or district, the largest first."
        sections.append(Section("Where does it go?", about, pd.DataFrame(columns)))
    return sections


def _demand(result: Reportable) -> Section:
    table, demand = wording.demand_table(result), result.demand
    if result.study.demand.kind == "none":
        return Section("How much changed?", "No demand was set: the rule alone decided.", table)
    placed = 1 - demand["missing_ha"].sum() / (demand["requested_ha"].clip(lower=0).sum() or 1)
    text = f"The consensus places {placed:.1%} of the growth that was asked for."
    if "requested_homes" in demand:
        built, asked = (
            wording.homes(demand[f"{n}_homes"].sum()) for n in ("allocated", "requested")
        )
        others = text.replace("growth", "other growth") if demand["requested_ha"].max() > 0 else ""
        text = f"On average the runs build {built} of the {asked} homes asked for. {others}".strip()
    if (share := result.metrics["fallback_share"]) >= 0.001:
        text += f" Where the rule had stalled, {share:.1%} of the change was drawn by score alone."
    return Section("Was the demand met?", text, table)


def _scenario_sections(result: Reportable) -> list[Section]:
    if not result.scenarios:
        return []
    moves = (_where_growth_moves(wording.plain(n), result, s) for n, s in result.scenarios.items())
    return [plans.indicator_section(result), *moves]


def _mean_gains(result: Reportable) -> pd.Series:
    return result.districts.groupby("district")["mean_ha"].sum()


def _where_growth_moves(name: str, base: Reportable, scenario: Reportable) -> Section:
    gains = {"Base, ha": _mean_gains(base), "Scenario, ha": _mean_gains(scenario)}
    table = pd.DataFrame(gains).fillna(0)
    change = (table["Scenario, ha"] - table["Base, ha"]).round(2)
    order = change[table.any(axis=1)].sort_values(key=np.abs, ascending=False, kind="stable").index
    table = table.map(wording.hectares)
    table["Difference, ha"] = [wording.hectares(area, "+") for area in change]
    # Growth that stays where it is would seem to move into a new zone.
    areas = (case.study.zoning.rezone if case.study.zoning else {} for case in (base, scenario))
    has_same_districts = is_same(*areas)
    told = [describe_changes(base, scenario), describe_move(base, scenario)]
    told += [
        f"Growth {verb} most in {part.idxmax()}, by {wording.hectares(part.max())} ha."
        for verb, part in (("falls", -change), ("rises", change))
        if len(change) > 1 and has_same_districts and part.max() > 0
    ]
    if (scarcity := warning(scenario)) != warning(base):
        told.append(scarcity)
    text = " ".join(told + [note for note in scenario.notes if note not in base.notes])
    if not has_same_districts:
        text += " The table goes by the zones that each has, so rezoned land changes its row."
    table = table.loc[order].rename(wording.spaced).reset_index(names="District")
    return Section(
        f"Where growth moves under “{name}”", text, table, view=f"Scenarios: {name}: difference"
    )
