"""From the study's demand to the change that is asked of each class."""

from collections.abc import Mapping

import numpy as np

from parcelca.analysis.tally import area_by
from parcelca.config.demand import DemandTable
from parcelca.config.schema import StudyFile
from parcelca.engine.inputs import Rule
from parcelca.errors import InputError
from parcelca.factors.classes import ClassScheme
from parcelca.io.inputs import Inputs
from parcelca.io.reading.demand_rows import DemandRows
from parcelca.planning.demand import (
    Request,
    markov_change,
    markov_flows,
    observed_change,
    transition_matrix,
    within_roles,
)
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

# Totals are typed rounded, so a class that cannot change may seem to by this share of its area.
TYPED_TOTALS = 0.005
IMBALANCE = 0.05
"""Typed gains and losses may differ by this share; the losses are then scaled to match."""


def requested_change(study: StudyFile, inputs: Inputs, notes: list[str]) -> Request | None:
    """None if the model decides."""
    table, scheme, years = study.demand, inputs.scheme, study.run.simulate
    if table.kind == "none":
        return None
    if inputs.demand_rows is not None and table.kind == "file":
        return _from_rows(inputs.demand_rows, study, inputs, notes)
    if table.kind == "stated":
        return Request.whole(years, *_checked(_stated(table, scheme), scheme))
    first, last = years if table.kind == "observed" else _training_years(study)
    if table.kind == "markov":
        totals = scheme.totals(inputs.maps[years[0]], inputs.space.areas)
        return markov_change(_transitions(study, inputs), last - first, totals, years)
    change = observed_change(inputs.maps[first], inputs.maps[last], inputs.space.areas, scheme)
    for k in np.flatnonzero(_against_role(change, scheme)):
        notes.append(
            f"'{scheme.names[k]}' changed by {change[k] / SQUARE_METRES_PER_HA:+,.2f} ha, which "
            f"its role '{scheme.classes[k].role}' does not allow. That is left out of the demand."
        )
    return Request.whole(years, within_roles(change, scheme) * (np.ptp(years) / (last - first)))


def expected_flows(study: StudyFile, inputs: Inputs, rule: Rule) -> np.ndarray | None:
    """The flows to fit to the class totals: the model's own or, if asked, those of training."""
    if study.demand.flows is False:
        return None
    if not study.demand.flows or rule.expected_flows is not None:
        return rule.expected_flows
    start, is_free = inputs.maps[study.run.simulate[0]], ~inputs.zoning.is_protected
    periods = np.ptp(study.run.simulate) / np.ptp(_training_years(study))
    totals = inputs.scheme.totals(start, inputs.space.areas * is_free)
    return markov_flows(_transitions(study, inputs), periods, totals)


def _training_years(study: StudyFile) -> tuple[int, int]:
    assert study.train is not None  # The study file's own check sees to that.
    return study.train


def _transitions(study: StudyFile, inputs: Inputs) -> np.ndarray:
    before, after = (inputs.maps[year] for year in _training_years(study))
    return transition_matrix(before, after, inputs.space.areas, inputs.scheme)


def _stated(table: DemandTable, scheme: ClassScheme) -> np.ndarray:
    """[low or high, k] in square metres; NaN for a class that is not named."""
    hectares, people = _ends(table.gain_ha, scheme), _ends(table.population_gain, scheme)
    for k in np.flatnonzero(~np.isnan(hectares[0] + people[0])):
        raise InputError(f"'{scheme.names[k]}' has both gain_ha and population_gain. Keep one.")
    return (
        np.where(np.isnan(people), hectares, _land_for(people, table, scheme))
        * SQUARE_METRES_PER_HA
    )


def _ends(ranges: Mapping[str, tuple[float, float]] | None, scheme: ClassScheme) -> np.ndarray:
    by_end = ({name: ends[end] for name, ends in (ranges or {}).items()} for end in (0, 1))
    return np.array([scheme.by_class(values, np.nan) for values in by_end])


def _land_for(people: np.ndarray, table: DemandTable, scheme: ClassScheme) -> np.ndarray:
    """Hectares = people / density, for arrays [low or high, ..., k]."""
    density = _ends(table.people_per_ha, scheme)
    is_named = ~np.isnan(people).reshape(-1, scheme.size).all(axis=0)
    for k in np.flatnonzero(is_named & np.isnan(density[0])):
        raise InputError(f"give the density of '{scheme.names[k]}' in people_per_ha.")
    return np.array([people[0] / density[1], people[1] / density[0]])


def _from_rows(given: DemandRows, study: StudyFile, inputs: Inputs, notes: list[str]) -> Request:
    (first, last), scheme, rows = study.run.simulate, inputs.scheme, given.rows
    names, region = inputs.demand_regions()
    region = np.zeros(inputs.space.size, int) if region is None else region
    shape, hectares = (len(names) + 1, scheme.size), inputs.space.areas / SQUARE_METRES_PER_HA
    present = area_by((region, inputs.maps[first]), shape, hectares)
    holds = given.holds or _plainly_gains(given, present, first, study.demand)
    if rows["year"].max() <= first:
        raise InputError(f"its table has no year after {first}, when the simulation starts.")
    rows = rows[rows["year"] > first] if holds == "total_ha" else rows
    listed_years = np.unique([min(first, rows["year"].min()), *rows["year"]])
    if listed_years[-1] < last:
        notes.append(f"The demand table ends in {listed_years[-1]}, so nothing changes after that.")
    years = np.unique([first, *listed_years.clip(first, last), last])
    change = np.full((2, len(years) - 1, *present.shape), np.nan)
    for (r, k), series in rows.sort_values("year").groupby(["region", "k"]):
        for end, column in enumerate(("low", "high")):
            if holds == "total_ha":
                knots, level = [first, *series["year"]], [present[r, k], *series[column]]
            else:
                by_year = series.set_index("year")[column].reindex(listed_years, fill_value=0)
                knots, level = list(listed_years), list(by_year.cumsum())
            change[end, :, r, k] = np.diff(np.interp(years, knots, level))
    # A class that the table names anywhere does not give land where it is not named.
    change[np.isnan(change) & np.isin(np.arange(scheme.size), rows["k"])] = 0
    if holds == "total_ha":
        change[_against_role(change, scheme) & (abs(change) <= TYPED_TOTALS * present + 0.5)] = 0
    elif holds == "population_gain":
        change = _land_for(change, study.demand, scheme)
    low, high = _checked(change * SQUARE_METRES_PER_HA, scheme)
    return Request(years, low, high, names)


def _plainly_gains(given: DemandRows, present: np.ndarray, first: int, table: DemandTable) -> str:
    """Unlabelled numbers are gains, unless they could as well be each class's whole area."""
    if table.people_per_ha:
        raise InputError(
            "the table's numbers may be people or hectares. Say which, with "
            'holds = "population_gain" or holds = "gain_ha".'
        )
    rows = given.rows
    now = present[rows["region"], rows["k"]]
    like_totals = (rows["low"] >= now / 2).all() and now.any()
    if like_totals or rows["high"][rows["year"] == first].any():
        raise InputError(
            "the table's numbers may be the hectares gained or each class's whole area. Say which, "
            'with holds = "gain_ha" or holds = "total_ha".'
        )
    return "gain_ha"


def _checked(change: np.ndarray, scheme: ClassScheme) -> np.ndarray:
    """Refuse what roles or arithmetic forbid. A class that is not named gives as needed, if it may.

    The ends of ranges, along the first axis, are put in the order of least and most change.
    """
    for *place, k in np.argwhere(_against_role(change, scheme)):
        raise InputError(
            f"'{scheme.names[k]}' cannot {'gain' if change[*place, k] > 0 else 'lose'} land, as "
            f"its role is '{scheme.classes[k].role}'. Change the role or the demand."
        )
    change = np.where((change <= 0).all(axis=0), change[::-1], change)
    change = np.where(np.isnan(change) & ~scheme.gives, 0, change)
    gains, losses = (np.nansum(side.clip(0), axis=-1) for side in (change, -change))
    if (losses > gains * (1 + IMBALANCE)).any():
        raise InputError("the classes lose more than others gain. Say which class gains the rest.")
    if ((gains > losses * (1 + IMBALANCE)) & ~np.isnan(change).any(axis=-1)).any():
        raise InputError(
            "the classes gain more than others lose, and no class is left to give the rest. Leave "
            "out one that may give land, or make the losses match."
        )
    return change


def _against_role(change: np.ndarray, scheme: ClassScheme) -> np.ndarray:
    return ((change > 0) & ~scheme.takes) | ((change < 0) & ~scheme.gives)
