"""In words, whether there is land for the demand, and how it was met."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from parcelca.analysis.allocation import missing_homes, scarce_land, shortfalls
from parcelca.engine.simulation import Changes
from parcelca.errors import listed
from parcelca.io.inputs import Inputs
from parcelca.report.wording import counted, hectares, percent
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

MOST_SCARCITIES = 3


def scarcity(inputs: Inputs) -> str:
    """A warning where the demand takes most of the land that is open to it, or else nothing."""
    if inputs.demand is None:
        return ""
    last = inputs.study.run.simulate[1]
    cases = [case for year, case in ({0: inputs} | inputs.later).items() if year <= last]
    plans = [case.zoning for case in cases], [case.buildable for case in cases]
    region = inputs.districts()[1] if inputs.demand.regions else None
    found = scarce_land(inputs.demand, inputs.scheme, inputs.start, *plans, region)
    told = []
    for case in found[:MOST_SCARCITIES]:
        whose = f" for {listed(case.classes)}" if case.classes else ""
        where = f" in '{case.region}'" if case.region else ""
        asked, land = hectares(case.asked_ha), hectares(case.open_ha)
        told.append(
            f"The demand{whose}{where} asks for {asked} ha, and only {land} ha are open to it."
            if case.asked_ha > case.open_ha
            else f"The demand{whose}{where} takes {percent(case.asked_ha / case.open_ha)} of the "
            f"land that is open to it: {asked} of {land} ha."
        )
    if rest := found[MOST_SCARCITIES:]:
        told.append(f"Land is scarce in {counted(len(rest), 'more case')}.")
    meaning = "High frequencies there show that land runs out, more than where growth is drawn."
    if inputs.study.demand.kind == "trend" and inputs.lot_lines.built is not None:
        meaning += (
            " A trend from years built counts rebuilt houses as growth, so it is too high in a "
            "town that is nearly full: state the demand instead."
        )
    return " ".join([*told, meaning]) if told else ""


def allocation_notes(inputs: Inputs, demand: pd.DataFrame, simulated: Changes) -> Iterator[str]:
    """What the user should know of how the demand was met."""
    yield from missing_homes(demand)
    why = "no more cells are both allowed to change and small enough"
    if inputs.study.model.compete_freely:
        why = "the rule did not get there in its steps"
    yield from shortfalls(demand, inputs.study.run.simulate[1], why)
    if demand.empty and inputs.demand:
        yield "The demand asks no class to gain land, so nothing had to change."
    elif demand.empty:
        yield "Nothing changed: there is no demand, and the rule proposed no change."
    if (share := simulated.fallback_share) >= 0.1:
        yield f"The rule stalled, and {share:.0%} of the change was drawn by score alone."


def swap_notes(inputs: Inputs, flows: np.ndarray) -> Iterator[str]:
    """If a model's own flows change much more land than a stated demand would suggest."""
    table, demand = inputs.study.demand, inputs.demand
    if table.flows is not None or table.kind == "observed" or not demand or demand.regions:
        return
    changed = flows.sum() / SQUARE_METRES_PER_HA
    net = (flows.sum(axis=0) - flows.sum(axis=1)).clip(0).sum() / SQUARE_METRES_PER_HA
    if changed > 1.1 * net:
        yield (
            f"Classes also swap land, so {hectares(changed)} ha change for net gains of "
            f"{hectares(net)} ha. With demand.flows = false, each class only gains or only loses."
        )
