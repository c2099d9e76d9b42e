"""From the study's demand to the change that is asked of each class."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from parcelca.analysis.ensemble import area_by
from parcelca.config.demand import DemandTable
from parcelca.config.schema import StudyFile
from parcelca.errors import InputError, listed
from parcelca.factors.classes import ClassScheme
from parcelca.io.reading.demand_rows import DemandRows
from parcelca.io.reading.homes import Homes
from parcelca.planning.constraints import Buildable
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
    homes: Homes | None = None
    buildable: Buildable | None = None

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
        stated, homes = _least_first(_stated(table, scheme)), self._stated_homes()
        if table.kind == "stated":
            demand = Demand.whole(self.study.run.simulate, *_checked(stated, scheme))
        else:
            demand = (
                self._from_table(rows, regions, of_study, stated) if rows else self._from_maps()
            )
            if not np.isnan(stated).all():
                demand = demand.with_totals(stated, scheme)
                _checked(np.array([demand.low, demand.high]), scheme)
        if self.homes is None:
            return demand
        k = self.homes.k
        if not np.isnan(stated[0, k]):
            if table.homes:
                raise InputError(f"'{scheme.names[k]}' has both homes and hectares. Keep one.")
            return replace(demand, homes_class=-1)
        if homes is None and demand.homes_class < 0:
            return demand
        if table.flows or (stated < 0).any() or (rows and (rows.rows["low"] < 0).any()):
            raise InputError(
                "the land that homes take is not known beforehand, so neither losses nor flows "
                "can be stated beside them."
            )
        if homes is not None:
            totals = np.full((2, scheme.size), np.nan)
            totals[:, k] = homes
            demand = demand.with_totals(totals, scheme)
        return demand.in_homes(k, scheme)

    def _stated_homes(self) -> tuple[float, float] | None:
        """The least and the most, as typed or as the trend of the training period has them."""
        table, years = self.study.demand, self.study.run.simulate
        if table.homes or table.kind != "trend" or self.homes is None:
            return table.homes
        before, after = (self.maps[year] for year in self._training_years)
        is_new = self.scheme.convertible[before, after] & (after == self.homes.k)
        homes = self.homes.counts.sum(where=is_new) * np.ptp(years) / np.ptp(self._training_years)
        return (float(homes.round()),) * 2

    def _from_table(
        self,
        given: DemandRows,
        regions: tuple[list[str], np.ndarray] | None,
        of_study: Demand | None,
        stated: np.ndarray,
    ) -> Demand:
        scheme, named = self.scheme, given.rows["k"].tolist()
        demand = self._from_rows(given, regions) if named else None
        if given.homes:
            assert self.homes is not None
            if (k := self.homes.k) in named:
                raise InputError(f"its table has both homes and '{scheme.names[k]}'. Keep one.")
            homes = self._from_rows(
                replace(given.homes, rows=given.homes.rows.assign(k=k)), regions, k
            )
            demand = (
                demand.with_gains_of(homes, np.arange(scheme.size) == k, scheme)
                if demand
                else homes
            )
            demand, named = replace(demand, homes_class=k), [*named, k]
        assert demand is not None
        if of_study is None:
            return demand
        others = (of_study.total > 0) & np.isnan(stated[0])
        others[named] = False
        if not others.any():
            return demand
        if of_study.regions != demand.regions:
            raise InputError(
                f"its table leaves out {listed(np.array(scheme.names)[others[:-1]])}, and only "
                "one of it and the study's demand is by region. Give these classes a column."
            )
        if of_study.homes_class >= 0 and others[of_study.homes_class]:
            demand = replace(demand, homes_class=of_study.homes_class)
        return demand.with_gains_of(of_study, others, scheme)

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
            areas = self.areas
            if kind == "observed" and self.buildable and self.buildable.areas is not areas:
                # As simulated cells count. Change on closed land is still asked for, elsewhere.
                areas = np.where(self.buildable.is_closed, areas, self.buildable.areas)
            change = observed_change(self.maps[first], self.maps[last], areas, scheme)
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

    def _from_rows(
        self, given: DemandRows, regions: tuple[list[str], np.ndarray] | None, homes_class: int = -1
    ) -> Demand:
        study, notes = self.study, self.notes
        (first, last), scheme, rows = study.run.simulate, self.scheme, given.rows
        names, region = regions or ([], np.zeros(len(self.areas), np.uint8))
        amounts, unit = self.areas / SQUARE_METRES_PER_HA, SQUARE_METRES_PER_HA
        classes = self.maps[first]
        if self.homes and homes_class >= 0:
            amounts, unit = self.homes.standing(classes), 1
            classes = np.full_like(classes, homes_class)  # Some stand on other uses.
        present = area_by((region, classes), (len(names) + 1, scheme.size), amounts)
        holds = given.holds or _plainly_gains(given, present, first, study.demand, homes_class >= 0)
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
        low, high = _checked(_least_first(change) * unit, scheme)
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


def _plainly_gains(
    given: DemandRows, present: np.ndarray, first: int, table: DemandTable, are_homes: bool
) -> str:
    """Unlabelled numbers are gains, unless they could as well be each class's whole area."""
    if table.people_per_ha and not are_homes:
        raise InputError(
            "the table's numbers may be people or hectares. Say which, with "
            'holds = "population_gain" or holds = "gain_ha".'
        )
    rows = given.rows
    now = present[rows["region"], rows["k"]]
    like_totals = (rows["low"] >= now / 2).all() and now.any()
    has_start = rows["high"][rows["year"] == first].any()
    if are_homes and (has_start or (like_totals and (rows["low"] >= now).all())):
        raise InputError(
            "its homes may be the new ones or all that stand. Call the column 'new_homes' or "
            "'total_homes'."
        )
    if not are_homes and (like_totals or has_start):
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
