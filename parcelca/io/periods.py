"""A study on the lot lines of its start, and the past periods on those of theirs."""

from dataclasses import replace
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from parcelca.analysis.members import Members
from parcelca.errors import prefix_errors
from parcelca.io.inputs import Inputs
from parcelca.io.reading.drivers import read_drivers
from parcelca.io.reading.layers import Findings, LayerReader
from parcelca.models.evidence import Conditions, Evidence, Period, Training
from parcelca.planning.constraints import Buildable
from parcelca.planning.zoning import Zoning
from parcelca.space.graphs import distinct_pairs
from parcelca.space.neighbourhood import Neighbourhood
from parcelca.space.tracts import TractSpace

FEWEST_YEARS = 5
"""Between maps that are turned back by the year built."""

_MEASURED = WeakKeyDictionary[Conditions, dict[TractSpace, Conditions]]()
"""For as long as some conditions on today's lots are in use, the same on the tracts."""


def on_lines_of_start(inputs: Inputs) -> tuple[Inputs, Members]:
    """The inputs on the cells that are simulated, and the way from these back to today's lots."""
    if (tracts := inputs.tracts_in(inputs.study.run.simulate[0])) is None:
        return inputs, Members()
    tract, follows, regions = tracts.tract, np.ones(inputs.space.size, bool), inputs.regions
    if regions is not None:
        codes = tracts.largest(regions.codes.astype(int) + 1) - 1
        if inputs.demand and inputs.demand.regions:
            follows &= codes[tract] == regions.codes
        regions = pd.Categorical.from_codes(codes, regions.categories)
    reader, cases = _reader_on(tracts, inputs), {}
    maps = {year: tracts.largest(land_use) for year, land_use in inputs.maps.items()}
    plans = {
        year: (case, _zoning_on(tracts, case))
        for year, case in ({0: inputs} | inputs.later).items()
    }
    for case, zoning in plans.values():
        own, is_open = case.zoning, ~case.buildable.is_closed
        follows &= (own.admits[own.zone] >= zoning.admits[zoning.zone[tract]]).all(axis=1)
        follows &= is_open | (np.bincount(tract, is_open)[tract] == 0)
    for year, (case, zoning) in plans.items():
        buildable = _buildable_on(tracts, case.buildable, follows)
        case = replace(case, conditions=_conditions_on(tracts, case), zoning=zoning)
        cases[year] = replace(case, reader=reader, maps=maps, regions=regions, buildable=buildable)
    return replace(cases.pop(0), later=cases), Members(tract, follows)


def evidence_in(
    inputs: Inputs, year: int, training: tuple[int, int] | None, graph: Any
) -> Evidence:
    """The study area on the lot lines of a year. `graph` is the user's own, on today's lots."""
    tracts, built = inputs.tracts_in(year), inputs.lot_lines.built
    space, conditions, was_protected = inputs.space, inputs.conditions, inputs.zoning.was_protected
    ages = None if built is None else np.where(built <= year, year - built, np.nan)
    own = _on_lots(graph, inputs)
    if tracts is not None:
        space, conditions = tracts, _conditions_on(tracts, inputs)
        was_protected = tracts.largest(was_protected.astype(np.uint8)) > 0
        if ages is not None:  # Only open lots are merged, and these have no age.
            ages = ages[np.unique(tracts.tract, return_index=True)[1]]
        if own is not None:
            cell, other, _ = own.pairs()
            pairs = distinct_pairs(tracts, tracts.tract[cell], tracts.tract[other])
            own = Neighbourhood.from_pairs(tracts, *pairs)

    def map_in(year: int) -> np.ndarray:
        return inputs.map_in(year) if tracts is None else tracts.largest(inputs.map_in(year))

    return Evidence(
        space=space,
        scheme=inputs.scheme,
        start=map_in(year),
        training=training
        and Training(map_in(training[0]), map_in(training[1]), training[1] - training[0]),
        conditions=conditions,
        was_protected=was_protected,
        ages=ages,
        own_neighbourhood=own,
        shape_drivers={name: d.shape for name, d in inputs.study.drivers.items() if d.shape},
        graphs=inputs.lot_lines.graphs.setdefault(space, {}),
    )


def past_years(inputs: Inputs, most: int) -> list[tuple[int, int]]:
    """The years of the training period and of up to so many in all before it, the latest first."""
    if (train := inputs.study.train) is None:
        return []
    years = [*sorted(year for year in inputs.maps if year < train[0]), *train]
    years[:0] = years_before_maps(inputs, most, train[1] - train[0])
    return list(pairwise(years))[::-1][:most]


def years_before_maps(inputs: Inputs, count: int, step: int) -> range:
    """So many years before the first map, if a year built can turn that map back."""
    first, step = min(inputs.study.land_use), max(step, FEWEST_YEARS)
    can_turn_back = inputs.study.land_use[first].year_built and inputs.lot_lines.built is not None
    return range(first - count * step, first, step) if can_turn_back else range(0)


def years_learnt_from(inputs: Inputs) -> tuple[int, int]:
    """As the study's `fitted_years`, but from the earliest period that the model learns from."""
    model, (first, last) = inputs.study.model, inputs.study.fitted_years
    if model.most_periods and first < last and not model.saved_years:
        first = past_years(inputs, model.most_periods)[-1][0]
    return first, last


def past_periods(inputs: Inputs, most: int, graph: Any) -> list[Period]:
    graph = _on_lots(graph, inputs)
    periods, spans = [], past_years(inputs, most + 1)
    for (first, last), before in zip(spans[:most], [*spans[1:], None], strict=False):
        evidence = evidence_in(inputs, first, before, graph)
        after, share = inputs.map_in(last), None
        if isinstance(tracts := evidence.space, TractSpace):
            has_changed = inputs.scheme.convertible[inputs.map_in(first), after]
            share = np.bincount(tracts.tract, has_changed * tracts.lots.areas) / tracts.areas
            after = tracts.largest(after, among=has_changed)
        periods.append(Period(evidence, after, share, last - first))
    return periods


def _on_lots(graph: Any, inputs: Inputs) -> Neighbourhood | None:
    with prefix_errors("neighbourhood"):
        return None if graph is None else Neighbourhood.from_any(graph, inputs.space)


def _reader_on(tracts: TractSpace, inputs: Inputs) -> LayerReader:
    """It has the lots' joined columns, and the first map, which tells the streets."""
    reader, first = inputs.reader, min(inputs.maps)
    findings = Findings(scheme=inputs.scheme, maps={first: tracts.largest(inputs.maps[first])})
    return LayerReader(tracts, reader.files, reader.cells, findings, reader.codes)


def _conditions_on(tracts: TractSpace, inputs: Inputs) -> Conditions:
    """Drivers are measured anew, since those of today's lots would tell how these were cut."""
    known = _MEASURED.setdefault(inputs.conditions, {})
    if tracts not in known:
        drivers = read_drivers(inputs.study.drivers, _reader_on(tracts, inputs), [])
        known[tracts] = replace(inputs.conditions, drivers=drivers)
    return known[tracts]


def _zoning_on(tracts: TractSpace, inputs: Inputs) -> Zoning:
    zoning, is_open = inputs.zoning, ~inputs.buildable.is_closed
    zone, first = (tracts.largest(z, among=is_open) for z in (zoning.zone, zoning.first_zone))
    return replace(zoning, zone=zone, first_zone=first)


def _buildable_on(tracts: TractSpace, lots: Buildable, follows: np.ndarray) -> Buildable:
    def summed(areas: np.ndarray) -> np.ndarray:
        return np.bincount(tracts.tract, areas * follows)

    is_closed = summed(~lots.is_closed) == 0
    inside = {name: summed(areas) for name, areas in lots.inside.items()}
    return Buildable(summed(lots.areas), is_closed, summed(lots.unconstrained), inside)
