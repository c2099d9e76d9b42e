"""Tables of hectares: what was asked against what was placed, and where it went."""

import numpy as np
import pandas as pd

from parcelca.analysis.ensemble import Ensemble
from parcelca.analysis.tally import area_by
from parcelca.config.schema import StudyFile
from parcelca.engine.chance import demand_draw
from parcelca.engine.simulation import Changes
from parcelca.engine.steps import TOLERANCE
from parcelca.errors import listed
from parcelca.io.inputs import Inputs
from parcelca.planning.demand import Request
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

ELSEWHERE = "(none)"


def demand_table(
    study: StudyFile,
    inputs: Inputs,
    request: Request | None,
    ensemble: Ensemble,
    simulated: Changes,
) -> pd.DataFrame:
    """Net change for each class with a demand or, without one, that changed. Losses are negative.

    A demand table gives a row for each of its years and regions. What is missing is counted from
    the start, since a parcel that overshoots one year is made up for in the next.
    """
    scheme, (first, last) = inputs.scheme, study.run.simulate
    names, region = inputs.demand_regions()
    region = np.zeros(len(simulated.cells), int) if region is None else region[simulated.cells]
    areas, shape = inputs.space.areas[simulated.cells], ensemble.gains.shape
    gained, lost = (
        area_by((simulated.years - first, region, classes), shape, areas)
        for classes in (simulated.classes, ensemble.start[simulated.cells])
    )
    is_by_year = request is not None and study.demand.kind == "file"
    years = request.years if request is not None and is_by_year else np.array([first, last])
    allocated, mean = (
        np.add.reduceat(by_year, years[:-1] - first + 1)
        for by_year in (gained - lost, ensemble.gains - ensemble.losses)
    )
    asked = np.full((2, *allocated.shape), np.nan)
    if request is not None:
        asked = np.array([request.low, request.high])
        asked = asked if is_by_year else asked.sum(axis=1, keepdims=True)
    is_range = request is not None and request.is_range
    draws = [demand_draw(study.run.seed, run) for run in range(study.run.runs)] if is_range else 0
    requested = asked[0] + np.mean(draws) * (asked[1] - asked[0])
    due = requested.cumsum(axis=0)
    hectares = {
        "requested_ha": requested,
        "allocated_ha": allocated,
        "missing_ha": (np.sign(due) * (due - allocated.cumsum(axis=0))).clip(0),
        "mean_of_runs_ha": mean,
        **(
            {"requested_low_ha": asked.min(axis=0), "requested_high_ha": asked.max(axis=0)}
            if is_range
            else {}
        ),
    }
    is_shown = allocated != 0 if request is None else np.nan_to_num(asked).any(axis=(0, 1))
    span, r, k = np.nonzero(np.broadcast_to(is_shown, allocated.shape))
    table = pd.DataFrame({name: _hectares(values[span, r, k]) for name, values in hectares.items()})
    table.insert(0, "class", np.array(scheme.names)[k])
    if is_by_year:
        table["year"] = years[1:][span]
    if names:
        table["region"] = np.array(names)[r]
    return table


def by_class(demand: pd.DataFrame) -> pd.DataFrame:
    """A demand table summed over its years and regions."""
    if "year" not in demand:
        return demand
    still_missing = demand["missing_ha"].where(demand["year"] == demand["year"].max(), 0)
    hectares = demand.assign(missing_ha=still_missing).filter(like="_ha")
    return hectares.groupby(demand["class"], sort=False).sum().reset_index()


def district_table(inputs: Inputs, ensemble: Ensemble, simulated: Changes) -> pd.DataFrame:
    """What each class gains in each district: in the consensus, and its range over the runs."""
    names, district = inputs.districts()
    least, mean, most = ensemble.district_gains
    areas = inputs.space.areas[simulated.cells]
    agreed = area_by((district[simulated.cells], simulated.classes), mean.shape, areas)
    is_present = np.bincount(district) > 0
    d, k = np.nonzero(np.outer(is_present, most.any(axis=0)))
    hectares = {"consensus_ha": agreed, "mean_ha": mean, "least_ha": least, "most_ha": most}
    return pd.DataFrame(
        {
            "district": np.array([*names, ELSEWHERE if names else "all"])[d],
            "class": np.array(inputs.scheme.names)[k],
            **{name: _hectares(values[d, k]) for name, values in hectares.items()},
        }
    )


def _hectares(square_metres: np.ndarray) -> np.ndarray:
    return (square_metres / SQUARE_METRES_PER_HA).round(4) + 0.0


def protected_hectares(inputs: Inputs, ensemble: Ensemble) -> float:
    movable = ensemble.cells
    enclosed = inputs.zoning.protected_part[movable] * ~inputs.zoning.is_protected[movable]
    return float(enclosed @ inputs.space.areas[movable] / SQUARE_METRES_PER_HA)


def all_notes(
    study: StudyFile,
    inputs: Inputs,
    request: Request | None,
    ensemble: Ensemble,
    simulated: Changes,
    demand: pd.DataFrame,
    remarks: list[str],
) -> list[str]:
    notes = list(dict.fromkeys(remarks))
    if (enclosed := protected_hectares(inputs, ensemble)) >= 0.05:
        notes.append(f"Protected land inside cells that can change: {enclosed:,.1f} ha.")
    why = "the rule did not get there in its steps"
    if not study.model.compete_freely:
        why = "no more cells are both allowed to change and small enough"
    for name, requested, allocated, missing in by_class(demand).iloc[:, :4].to_numpy():
        if missing > TOLERANCE * abs(requested):
            notes.append(f"'{name}' is {missing:,.2f} ha short of {requested:+,.2f} ha: {why}.")
        elif abs(allocated - requested) > TOLERANCE * abs(requested):
            notes.append(f"'{name}' changes by {allocated:+,.2f} ha, not {requested:+,.2f} ha.")
    if unused := [year for year in study.changes if year > study.run.simulate[1]]:
        notes.append(f"The changes of {listed(unused)} come after the last year, and do nothing.")
    if request is not None and demand.empty:
        notes.append("The demand asks no class to gain land, so nothing had to change.")
    elif request is None and not ensemble.flows.any():
        notes.append("Nothing changed: there is no demand, and the rule proposed no change.")
    if (share := simulated.fallback_share) >= 0.1:
        notes.append(f"The rule stalled, and {share:.0%} of the change was drawn by score alone.")
    return notes
