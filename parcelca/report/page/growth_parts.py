"""How much land changes and where: the demand, the districts and the scenarios."""

import numpy as np
import pandas as pd

from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.page.charts import Part, as_text
from parcelca.space.cellspace import SQUARE_METRES_PER_HA


def growth_parts(result: Reportable) -> list[Part]:
    if result.demand.empty:
        return [Part("Nothing changed", "The notes say why.")]
    parts = [_demand(result)]
    if "year" in result.demand:
        parts.append(Part("Demand by year", table=as_text(result.demand), is_folded=True))
    return parts + _districts(result)


def scenario_parts(result: Reportable) -> list[Part]:
    if not result.scenarios:
        return []
    base = _mean_gains(result)
    rows = [["Base study", wording.hectares(base.sum()), "", ""]]
    parts = []
    for key, scenario in result.scenarios.items():
        name, gains, (fewer, more) = (
            wording.plain(key),
            _mean_gains(scenario),
            _moved(result, scenario),
        )
        rows.append([name, *map(wording.hectares, (gains.sum(), fewer, more))])
        parts.append(_where_it_moved(name, base, gains, scenario, result))
    text = (
        "All scenarios use one fitted model and the same random numbers, so what differs comes "
        "from the scenario. Hectares are means over the runs. Each scenario has a full report of "
        "its own in the folder “scenarios”."
    )
    columns = ["Scenario", "Land that changes, ha", "Spared, ha", "Taken in addition, ha"]
    table = pd.DataFrame(rows, columns=columns)
    return [Part("The scenarios side by side", text, table=table, view="Side by side"), *parts]


def _demand(result: Reportable) -> Part:
    table = wording.demand_table(result)
    if result.study.demand.kind == "none":
        return Part("How much changed?", "No demand was set: the rule alone decided.", table=table)
    demand = result.demand_by_class
    asked, missing = demand["requested_ha"].abs().sum(), demand["missing_ha"].sum()
    text = (
        f"The consensus places {1 - missing / (asked or 1):.1%} of the change that was asked for."
    )
    if (share := result.simulated.fallback_share) >= 0.001:
        text += f" Where the rule had stalled, {share:.1%} of the change was drawn by score alone."
    return Part("Was the demand met?", text, table=table)


def _districts(result: Reportable) -> list[Part]:
    districts = result.districts
    if districts["district"].nunique() < 2:
        return []
    gaining = districts[districts["most_ha"] > 0].sort_values("mean_ha", ascending=False)
    text = gaining.filter(like="_ha").map(wording.hectares)
    columns = {
        "District": gaining["district"],
        "Becomes": gaining["class"],
        "Mean, ha": text["mean_ha"],
        "Range over the runs, ha": text["least_ha"] + " to " + text["most_ha"],
        "Consensus, ha": text["consensus_ha"],
    }
    about = "The land that each class takes in each zone or district, the largest first."
    return [Part("Where does it go?", about, table=pd.DataFrame(columns))]


def _mean_gains(result: Reportable) -> pd.Series:
    return result.districts.groupby("district")["mean_ha"].sum()


def _moved(base: Reportable, scenario: Reportable) -> tuple[float, float]:
    """Mean hectares, over the cells that change less often and over those that change more."""
    change = scenario.ensemble.frequency_of_change()
    change -= base.ensemble.frequency_of_change()
    change *= base.inputs.space.areas / SQUARE_METRES_PER_HA
    return abs(change.sum(where=change < 0)), change.sum(where=change > 0)


def _where_it_moved(
    name: str, base: pd.Series, gains: pd.Series, scenario: Reportable, result: Reportable
) -> Part:
    table = pd.DataFrame({"Base, ha": base, "Scenario, ha": gains}).fillna(0)
    change = (table["Scenario, ha"] - table["Base, ha"]).round(2)
    order = change[table.any(axis=1)].sort_values(key=np.abs, ascending=False, kind="stable").index
    table = table.map(wording.hectares)
    table["Difference, ha"] = [wording.hectares(area, "+") for area in change]
    told = [
        f"Growth {verb} most in {district}, by {wording.hectares(abs(change[district]))} ha."
        for verb, part in (("falls", -change), ("rises", change))
        if len(change) > 1 and part.max() > 0 and (district := part.idxmax()) is not None
    ]
    told += [note for note in scenario.notes if note not in result.notes]
    table = table.loc[order].reset_index(names="District")
    title = f"Where growth moves under “{name}”"
    return Part(title, " ".join(told), table=table, view=f"{name}: difference")
