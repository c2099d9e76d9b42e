"""From the study's demand to the change that is asked of each class."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from parcelca.analysis.ensemble import area_by
from parcelca.config.demand import DemandTable
from parcelca.config.schema import StudyFile
from parcelca.errors import InputError, listed
from parcelca.factors.classes import ClassScheme
from parcelca.io.reading.demand_rows import DemandRows
from parcelca.planning.demand import (
    Demand,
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


@dataclass(frozen=True)
class DemandReader:
    """Works out a study's demand from its table and its maps."""

    study: StudyFile
    scheme: ClassScheme
    maps: dict[int, np.ndarray]
    areas: np.ndarray
    notes: list[str]

    def read(
        self,
        rows: DemandRows | None,
        regions: tuple[list[str], np.ndarray] | None,
        of_study: Demand | None = None,
    ) -> Demand | None:
        """None if the model decides. A scenario's table keeps the other gains `of_study`."""
        table, scheme = self.study.demand, self.scheme
        if table.kind == "none":
            return None
        stated = _least_first(_stated(table, scheme))
        if table.kind == "stated":
            return Demand.whole(self.study.run.simulate, *_checked(stated, scheme))
        demand = self._from_rows(rows, regions) if rows else self._from_maps()
        if rows and of_study:
            others = (of_study.total > 0) & np.isnan(stated[0])
            others[rows.rows["k"].to_numpy()] = False
            if others.any() and of_study.regions != demand.regions:
                raise InputError(
                    f"its table leaves out {listed(np.array(scheme.names)[others[:-1]])}, and only "
                    "one of it and the study's demand is by region. Give these classes a column."
                )
            demand = demand.with_gains_of(of_study, others, scheme) if others.any() else demand
        if not np.isnan(stated).all():
            demand = demand.with_totals(stated, scheme)
            _checked(np.array([demand.low, demand.high]), scheme)
        return demand

    def training_flows(self, is_protected: np.ndarray) -> np.ndarray:
        """[m, k]: the flows of the training period, carried on over the simulated years."""
        years = self.study.run.simulate
        periods = np.ptp(years) / np.ptp(self._training_years)
        totals = self.scheme.totals(self.maps[years[0]], self.areas * ~is_protected)
        return markov_flows(self._transitions(), periods, totals)

    @property
    def _training_years(self) -> tuple[int, int]:
        assert self.study.train is not None  # The study file's own check sees to that.
        return self.study.train

    def _transitions(self) -> np.ndarray:
        before, after = (self.maps[year] for year in self._training_years)
        return transition_matrix(before, after, self.areas, self.scheme)

    def _from_maps(self) -> Demand:
        kind, years, scheme = self.study.demand.kind, self.study.run.simulate, self.scheme
        first, last = years if kind == "observed" else self._training_years
        if kind == "markov":
            totals = scheme.totals(self.maps[years[0]], self.areas)
            demand = markov_change(self._transitions(), last - first, totals, years)
        else:
            change = observed_change(self.maps[first], self.maps[last], self.areas, scheme)
            for k in np.flatnonzero(_against_role(change, scheme)):
                self.notes.append(
                    f"'{scheme.names[k]}' changed by {change[k] / SQUARE_METRES_PER_HA:+,.2f} ha, "
                    f"which its role '{scheme.classes[k].role}' does not allow. That is left out "
                    "of the demand."
                )
            scaled = within_roles(change, scheme) * (np.ptp(years) / (last - first))
            demand = Demand.whole(years, scaled)
        # Maps from a year built put all losses on one of these classes, whichever really gave.
        alike = [k for k in scheme.indistinct if scheme.gives[k] and not demand.total[k] > 0]
        if len(alike) > 1:
            demand.low[..., alike] = demand.high[..., alike] = np.nan
        return demand

    def _from_rows(self, given: DemandRows, regions: tuple[list[str], np.ndarray] | None) -> Demand:
        study, notes = self.study, self.notes
        (first, last), scheme, rows = study.run.simulate, self.scheme, given.rows
        names, region = regions or ([], np.zeros(len(self.areas), np.uint8))
        shape, hectares = (len(names) + 1, scheme.size), self.areas / SQUARE_METRES_PER_HA
        present = area_by((region, self.maps[first]), shape, hectares)
        holds = given.holds or _plainly_gains(given, present, first, study.demand)
        if rows["year"].max() <= first:
            raise InputError(f"its table has no year after {first}, when the simulation starts.")
        rows = rows[rows["year"] > first] if holds == "total_ha" else rows
        listed_years = np.unique([min(first, rows["year"].min()), *rows["year"]])
        if listed_years[-1] < last:
            notes.append(
                f"The demand table ends in {listed_years[-1]}, so nothing changes after that."
            )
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
            is_rounding = abs(change) <= TYPED_TOTALS * present + 0.5
            change[_against_role(change, scheme) & is_rounding] = 0
        elif holds == "population_gain":
            change = _land_for(change, study.demand, scheme)
        low, high = _checked(_least_first(change) * SQUARE_METRES_PER_HA, scheme)
        return Demand(years, low, high, tuple(names), is_table=True)


def _stated(table: DemandTable, scheme: ClassScheme) -> np.ndarray:
    """[low or high, k] in square metres; NaN for a class that is not named."""
    hectares, people = _ends(table.gain_ha, scheme), _ends(table.population_gain, scheme)
    for k in np.flatnonzero(~np.isnan(hectares[0] + people[0])):
        raise InputError(f"'{scheme.names[k]}' has both gain_ha and population_gain. Keep one.")
    hectares = np.where(np.isnan(people), hectares, _land_for(people, table, scheme))
    return hectares * SQUARE_METRES_PER_HA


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


def _least_first(change: np.ndarray) -> np.ndarray:
    """Put the ends of ranges, along the first axis, in the order of least and most change."""
    return np.where((change <= 0).all(axis=0), change[::-1], change)


def _checked(change: np.ndarray, scheme: ClassScheme) -> np.ndarray:
    """Refuse what roles or arithmetic forbid. An unnamed class gives as needed, if it may."""
    for *place, k in np.argwhere(_against_role(change, scheme)):
        raise InputError(
            f"'{scheme.names[k]}' cannot {'gain' if change[*place, k] > 0 else 'lose'} land, as "
            f"its role is '{scheme.classes[k].role}'. Change the role or the demand."
        )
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
