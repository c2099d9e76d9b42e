"""The maps to choose from in a report, and what it says of each cell."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from parcelca.io.writing import palette
from parcelca.report import wording
from parcelca.report.maps import layers
from parcelca.report.maps.factor_layers import REASONS, Factor, factor_layer, list_factors
from parcelca.report.maps.geometry import Outlines
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.report.maps.packing import pack, pack_geometry, pack_layer, pack_legends
from parcelca.space.cellspace import CellSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace

MOST_PANES = 6

Pane = tuple[int, str, Layer]
"""The study whose backdrop it has (0 for the base, then the scenarios), its caption and layer."""


def viewer_data(base: ResultMap) -> dict[str, Any]:
    result, geometry, factors = base.result, base.geometry, list_factors(base)
    scenarios = {name: ResultMap(other, geometry) for name, other in result.scenarios.items()}
    studies = [base, *scenarios.values()]
    return {
        "geometry": pack_geometry(geometry),
        "unit": wording.unit(result).capitalize(),
        "ids": _parcel_ids(result.inputs.space) if isinstance(geometry.shapes, Outlines) else None,
        "first": base.first,
        "last": base.last,
        "studies": [{"backdrop": pack_layer(s.backdrop), "years": pack(s.years)} for s in studies],
        "views": [_view(studies, *entry) for entry in _menu(base, scenarios, factors)],
        "facts": list(_facts(base, scenarios, factors)),
    }


def _menu(
    base: ResultMap, scenarios: dict[str, ResultMap], factors: list[Factor]
) -> Iterator[tuple[str, str, list[Pane]]]:
    """The group, name and panes of each map to choose from."""
    own = layers.frequency(base)
    yield "How often", "All change", [(0, "", own)]
    for k in base.growing if len(base.growing) > 1 else ():
        yield "How often", f"To {base.scheme.names[k]}", [(0, "", layers.frequency(base, k))]
    yield "Land use", f"Observed in {base.first}", [(0, "", layers.land_use(base, "start"))]
    yield "Land use", f"Consensus for {base.last}", [(0, "", layers.consensus(base))]
    if "observed" in base.result.columns:
        yield "Land use", f"Observed in {base.last}", [(0, "", layers.land_use(base, "observed"))]
        yield "Land use", "Hits and misses", [(0, "", layers.agreement(base))]
    others = [
        (study, wording.plain(name), layers.frequency(scenario))
        for study, (name, scenario) in enumerate(scenarios.items(), start=1)
    ]
    for number, first in enumerate(range(0, len(others), MOST_PANES - 1), start=1):
        name = f"Side by side, {number}" if first else "Side by side"
        yield "Scenarios", name, [(0, "Base study", own), *others[first : first + MOST_PANES - 1]]
    for (study, name, layer), scenario in zip(others, scenarios.values(), strict=True):
        if len(others) > 1:  # Two maps alone are much larger.
            pair = [(0, "Base study", own), (study, name, layer)]
            yield "Scenarios", f"{name}: beside the base", pair
        difference = layers.difference(base, scenario, name)
        yield "Scenarios", f"{name}: difference", [(study, "", difference)]
    for factor in factors:
        yield "Factors", factor.name, [(0, "", factor_layer(base, factor))]


def _view(studies: list[ResultMap], group: str, name: str, panes: list[Pane]) -> dict[str, Any]:
    first = panes[0][2]
    return {
        "group": group,
        "name": name,
        "title": first.title,
        "sentence": first.sentence,
        "isTimed": first.is_timed,
        "legends": pack_legends([(studies[study], layer) for study, _, layer in panes]),
        "panes": [{"study": s, "caption": text, **pack_layer(layer)} for s, text, layer in panes],
    }


def _facts(
    base: ResultMap, scenarios: dict[str, ResultMap], factors: list[Factor]
) -> Iterator[dict[str, Any]]:
    """What the page says of a cell that is clicked."""
    names, column = base.scheme.names, base.column

    def in_runs(frequency: float) -> str:
        return f"{round(frequency * base.runs):,} of {base.runs:,} ({wording.percent(frequency)})"

    yield _fact("", "Area", wording.rounded(base.hectares), lambda ha: f"{wording.figure(ha)} ha")
    yield _fact("", f"Use in {base.first}", column("start"))
    yield _fact("", "Runs with change", column("freq_change"), in_runs)
    for k in base.growing if len(base.growing) > 1 else ():
        to_class = base.frequency_of_becoming(k)
        yield _fact("", f"… to {names[k]}", to_class, lambda f: in_runs(f) if f else "")
    yield _fact("", "Likely year", column("year"))
    yield _fact("", f"Consensus for {base.last}", column("simulated"))
    if "observed" in base.result.columns:
        yield _fact("", f"Observed in {base.last}", column("observed"))
        kinds = [label.partition(":")[0] for label, _ in palette.AGREEMENT_CLASSES.values()]
        yield _fact("", "Agreement", column("agreement").rename_categories(["", *kinds]))
    for name, scenario in scenarios.items():
        yield _fact(
            "Scenarios", wording.plain(name), scenario.column("freq_change"), wording.percent
        )
    yield _fact("Why", "Stays because", _obstacles(base))
    for name in REASONS:
        if name in base.result.columns:
            yield _fact("Why", f"{name.capitalize()} its chance", column(name))
    for name, _, values in factors:
        if isinstance(values, pd.Categorical):
            yield _fact("Factors", name, values)
        else:
            yield _fact("Factors", name, wording.rounded(values.astype(float)), wording.figure)


def _fact(heading: str, name: str, values: Any, word: Callable[[Any], str] = str) -> dict[str, Any]:
    """Each distinct value is worded once. An empty text is not shown."""
    is_coded = isinstance(values, pd.Categorical)
    codes, distinct = (values.codes, values.categories) if is_coded else pd.factorize(values, True)
    texts = ["", *map(word, distinct)]
    return {"heading": heading, "name": name, "codes": pack(codes + 1), "texts": texts}


def _obstacles(base: ResultMap) -> pd.Categorical:
    """Why a cell never changes, where its class or its zone is the reason."""
    zoning = base.result.inputs.zoning
    is_open = (base.scheme.convertible @ zoning.admits.T)[base.start, base.zone]
    reasons = {
        "": base.column("freq_change") > 0,
        "its use is not open to change": ~base.scheme.gives[base.start],
        "it is protected": zoning.protected[base.zone],
        "its zone admits no other use": ~is_open,
    }
    codes = np.select(list(reasons.values()), np.arange(len(reasons), dtype=np.int8))
    return pd.Categorical.from_codes(codes, list(reasons))


def _parcel_ids(space: CellSpace) -> list[list[str]]:
    """For each cell, the ids of the input's rows that lie on it; without ids, the rows' numbers."""
    if isinstance(space, PieceSpace):
        whole, count = _parcel_ids(space.parents), np.bincount(space.parent)
        return [
            [f"{id} (one of {count[p]:,} pieces)" if count[p] > 1 else id for id in whole[p]]
            for p in space.parent.tolist()
        ]
    assert isinstance(space, ParcelSpace)
    given = space.rows[space.id].tolist() if space.id else [None] * len(space.rows)
    ids: list[list[str]] = [[] for _ in range(space.size)]
    for row, (cell, id) in enumerate(zip(space.cell_of_row.tolist(), given, strict=True), start=1):
        if cell >= 0:
            ids[cell].append(f"row {row}" if pd.isna(id) else str(id))
    return ids
