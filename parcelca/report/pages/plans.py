"""The planner's questions: how many homes and by when, how much room is left, and at what cost."""

import pandas as pd

from parcelca.analysis.indicators import BASE
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.charts import Lines, line_chart
from parcelca.report.sections import Section
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

BUILD_OUT = {
    "open_ha": "Open land, ha",
    "homes_now": "Homes now",
    "capacity_available": "Room for",
    "homes_new": "New homes",
}


def indicator_section(result: Reportable) -> Section:
    """One table of the study and all its scenarios, an indicator at a time."""
    table = result.indicators
    table = table.iloc[
        table.groupby(["indicator", "unit"], sort=False).ngroup().argsort(kind="stable")
    ]
    rows = []
    for row in table.to_dict("records"):
        word = wording.homes if row["unit"] == "homes" else wording.hectares
        is_compared = row["scenario"] != BASE and pd.notna(row["difference"])
        low, high, difference = (
            word(row[f"difference{end}"], "+") for end in ("_low", "_high", "")
        )
        rows.append(
            {
                "Indicator": wording.name_indicator(
                    row["indicator"], row["unit"], table["indicator"]
                ),
                "Scenario": _name_scenario(row["scenario"]),
                "Mean": word(row["mean"]),
                "Range": _range(word(row["low"]), word(row["high"])),
                "Against the base": difference if is_compared else "",
                "Its range": _range(low, high) if is_compared else "",
            }
        )
    text, shown = "A range holds 90% of the runs.", pd.DataFrame(rows)
    if not result.scenarios:
        shown = shown.drop(columns="Scenario")
        is_alone = (table["scenario"] == BASE).all()
        return Section("The totals", text, shown.iloc[:, :3] if is_alone else shown)
    text += (
        " All scenarios use one fitted model and the same random numbers, and differences go run "
        "against run. Where the range of a difference holds 0, it may go either way. Each scenario "
        "has a full report of its own in the folder “scenarios”."
    )
    return Section("The scenarios side by side", text, shown, view="Scenarios: Side by side")


def _name_scenario(name: str) -> str:
    return wording.BASE_STUDY if name == BASE else wording.plain(name)


def _range(low: str, high: str) -> str:
    return low if low == high else f"{low} to {high}"


def by_year_section(result: Reportable) -> Section:
    cases = {BASE: result, **result.scenarios}
    tables = {
        _name_scenario(name) if result.scenarios else "": c.by_year for name, c in cases.items()
    }
    measures = {
        "homes_new": ("New homes", wording.homes),
        "changed_ha": (f"Hectares {wording.built(result)}", wording.hectares),
    }
    panels, columns = [], {"Year": result.by_year["year"].astype(str)}
    for column, (title, word) in measures.items():
        curves = {name: (t["year"], t[column]) for name, t in tables.items() if column in t}
        if curves:
            panels.append(Lines(title, curves, ("Year", ".0f"), ("", "")))
        for name, (_, values) in curves.items():
            columns[f"{title}: {name}" if name else title] = values.map(word)
    numbers = Section("The numbers by year", table=pd.DataFrame(columns)[1:], is_folded=True)
    text = "All that has come by each year, as a mean over the runs."
    return Section("By when?", text, chart=line_chart(panels), subsections=[numbers])


def build_out_section(result: Reportable) -> Section | None:
    if (zones := result.capacity) is None:
        return None
    zones = zones.sort_values("capacity_available", ascending=False, kind="stable")
    total = zones.select_dtypes(float).sum()
    summed = pd.concat([total.to_frame().T, zones], ignore_index=True) if len(zones) > 1 else zones
    table = pd.DataFrame({"Zone": summed["zone"].fillna("All zones").map(wording.spaced)})
    for column, heading in BUILD_OUT.items():
        table[heading] = summed[column].map(wording.hectares if "_ha" in column else wording.homes)
    table["Full in"] = summed["year_full"].astype("string").fillna("")
    table["Rule"] = summed["rule"].fillna("")
    room, new, allowed, landlocked = (
        wording.homes(total[name])
        for name in ("capacity_available", "homes_new", "capacity", "capacity_landlocked")
    )
    text = (
        f"There is room for {room} more homes on open land and on parcels that may be redeveloped, "
        f"and {new} are built by {result.study.run.simulate[1]}. Counting all lots that are built "
        f"on already, the rules allow {allowed}. A zone is full when 95% of its room is used."
    )
    if total["capacity_landlocked"]:
        text += f" Parcels that no street reaches could hold another {landlocked}."
    return Section("How much room is left?", text, table, view="Homes and land: Room for homes")


def constraint_section(result: Reportable) -> Section | None:
    inputs = result.inputs
    if not inputs.constraints:
        return None
    hectares, is_open = inputs.space.areas / SQUARE_METRES_PER_HA, inputs.scheme.gives[inputs.start]
    rows = []
    for name, cover in inputs.constraints.items():
        under = hectares[cover.cells] * cover.shares
        rows.append([wording.plain(name), under.sum(), under.sum(where=is_open[cover.cells])])
    lost = hectares - result.columns["buildable_ha"]
    together = "All, with protected zones" if inputs.zoning.protection else "All"
    rows.append([together, lost.sum(), lost.sum(where=is_open)])
    table = pd.DataFrame(rows, columns=["Constraint", "Covers, ha", "Of that open land, ha"])
    table = table.set_index("Constraint").map(wording.hectares).reset_index()
    text = "Nothing is built under a constraint. The last row counts land under several only once."
    return Section("What cannot be built on?", text, table, view="Homes and land: Constraints")
