"""From the study's demand table to the change asked of each class, and how much of it was met."""

import numpy as np
import pandas as pd

from parcelca.errors import InputError
from parcelca.factors.demand import observed_change, within_roles
from parcelca.factors.legend import Legend
from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.study.inputs import Inputs
from parcelca.study.schema import StudyFile


def requested_change(study: StudyFile, inputs: Inputs, notes: list[str]) -> np.ndarray | None:
    """Net square metres for each class; NaN for one that gives whatever is needed."""
    legend = inputs.legend
    if study.demand.source == "none":
        return None
    if study.demand.gain_ha is not None:
        return _stated(study.demand.gain_ha, legend)
    start, end = (inputs.maps[year] for year in study.run.simulate)
    change = observed_change(start, end, inputs.space.areas, legend)
    for k in np.flatnonzero(_against_role(change, legend)):
        notes.append(
            f"'{legend.names[k]}' changed by {change[k] / SQUARE_METRES_PER_HA:+,.2f} ha, which "
            f"its role '{legend.classes[k].role}' does not allow. That is left out of the demand."
        )
    return within_roles(change, legend)


def demand_table(
    request: np.ndarray | None, allocated: np.ndarray, mean_flows: np.ndarray, legend: Legend
) -> pd.DataFrame:
    """Hectares of net change for each class that has a demand or, without one, changed.

    Losses are negative.
    """
    asked = np.flatnonzero(allocated if request is None else np.nan_to_num(request))
    request = np.full(legend.size, np.nan) if request is None else request
    hectares = {
        "requested_ha": request,
        "allocated_ha": allocated,
        "missing_ha": (np.sign(request) * (request - allocated)).clip(0),
        "mean_of_runs_ha": mean_flows.sum(axis=0) - mean_flows.sum(axis=1),
    }
    table = (pd.DataFrame(hectares).iloc[asked] / SQUARE_METRES_PER_HA).round(4)
    table.insert(0, "class", [legend.names[k] for k in asked])
    return table.reset_index(drop=True)


def _stated(gain_ha: dict[str, float], legend: Legend) -> np.ndarray:
    request = legend.by_class(gain_ha, np.nan) * SQUARE_METRES_PER_HA
    for k in np.flatnonzero(_against_role(request, legend)):
        raise InputError(
            f"'{legend.names[k]}' cannot {'gain' if request[k] > 0 else 'lose'} land, as its role "
            f"is '{legend.classes[k].role}'. Change the role or the demand."
        )
    return np.where(np.isnan(request) & ~legend.gives, 0, request)


def _against_role(change: np.ndarray, legend: Legend) -> np.ndarray:
    return ((change > 0) & ~legend.takes) | ((change < 0) & ~legend.gives)
