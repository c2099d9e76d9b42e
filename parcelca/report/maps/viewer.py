"""All that the page's script needs to draw the maps, as JSON with compressed arrays."""

import base64
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from parcelca.io.writing import palette
from parcelca.report import wording
from parcelca.report.maps import layers
from parcelca.report.maps.factor_layers import REASONS, Factor, factor_layer, list_factors
from parcelca.report.maps.geometry import MapGeometry, Outlines
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.space.cellspace import CellSpace
from parcelca.space.parcels import ParcelSpace
from parcelca.space.pieces import PieceSpace

STEPS_ACROSS = 2**18
"""Coordinates are whole steps, of which the map's longer side has so many."""
MOST_PANES = 6

Pane = tuple[int, str, Layer]
"""The study whose backdrop it has (0 for the base, then the scenarios), its caption and layer."""


def viewer_data(base: ResultMap) -> dict[str, Any]:
    result, geometry, factors = base.result, base.geometry, list_factors(base)
    scenarios = {name: ResultMap(other, geometry) for name, other in result.scenarios.items()}
    studies = [base, *scenarios.values()]
    return {
        "geometry": _pack_geometry(geometry),
        "unit": wording.unit(result).capitalize(),
        "ids": _parcel_ids(result.inputs.space) if isinstance(geometry.shapes, Outlines) else None,
        "first": base.first,
        "last": base.last,
        "studies": [
            {"backdrop": _pack_layer(s.backdrop), "years": _pack(s.years)} for s in studies
        ],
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
    base, first = studies[0], panes[0][2]
    amounts = [""] * len(first.categories)
    if len(panes) == 1 and not base.geometry.coarsened:
        sums = np.bincount(first.codes + 1, base.hectares, len(amounts) + 1)[1:]
        amounts = [f"{wording.hectares(area)} ha" for area in sums]
    quiet = {kind: "" for study, _, layer in panes for kind in studies[study].backdrop_under(layer)}
    legends = [
        (first.legend_title, zip(first.categories, amounts, strict=True)),
        (base.backdrop.legend_title, quiet.items()),
    ]
    return {
        "group": group,
        "name": name,
        "title": first.title,
        "sentence": first.sentence,
        "isTimed": first.is_timed,
        "legends": [
            [title, [[*category, amount] for category, amount in rows if category[0]]]
            for title, rows in legends
        ],
        "panes": [{"study": s, "caption": text, **_pack_layer(layer)} for s, text, layer in panes],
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
    return {"heading": heading, "name": name, "codes": _pack(codes + 1), "texts": texts}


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


def _pack_geometry(geometry: MapGeometry) -> dict[str, Any]:
    size, step, shapes = geometry.size, max(geometry.size) / STEPS_ACROSS, geometry.shapes

    def pack_path(xy: np.ndarray) -> dict[str, Any]:
        """Each point as its way from the one before; odd numbers stand for negative ones."""
        moves = np.diff((xy / step).round().astype(np.int32), axis=0, prepend=0).ravel()
        return _pack(np.where(moves < 0, -2 * moves - 1, 2 * moves))

    roads = pack_path(geometry.roads.reshape(-1, 2).clip(-max(size), 2 * max(size)))
    common = {"size": size, "step": step, "north": geometry.north, "roads": roads}
    if isinstance(shapes, Outlines):
        return common | {
            "points": pack_path(shapes.xy),
            "ringSizes": _pack(shapes.ring_sizes),
            "ringCounts": _pack(np.bincount(shapes.ring_cells, minlength=len(geometry.cells))),
        }
    filled = _pack(shapes.filled.ravel())
    return common | {"shape": shapes.filled.shape, "filled": filled, "onGrid": shapes.on_grid}


def _pack_layer(layer: Layer) -> dict[str, Any]:
    """Code 0 is no colour."""
    return {"codes": _pack(layer.codes + 1), "colours": [c for _, c in layer.categories]}


def _pack(values: np.ndarray) -> dict[str, Any]:
    """Whole numbers from 0: all lowest bytes, then all second bytes, which deflate better so."""
    width = np.min_scalar_type(int(values.max(initial=0))).itemsize
    planes = values.astype(f"<u{width}").view(np.uint8).reshape(-1, width).T
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = deflater.compress(planes.tobytes()) + deflater.flush()
    return {"width": width, "deflated": base64.b64encode(deflated).decode("ascii")}
