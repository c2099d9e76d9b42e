"""The maps to choose from in a report, for templates/viewer.js."""

from collections.abc import Iterator
from typing import Any

from parcelca.report import wording
from parcelca.report.maps import layers
from parcelca.report.maps.details import list_facts, parcel_ids, texts_by_cell
from parcelca.report.maps.factor_layers import Factor, factor_layer, list_factors
from parcelca.report.maps.geometry import Outlines
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.report.maps.packing import pack_frames, pack_geometry, pack_layer, pack_legends

MOST_PANES = 6

Pane = tuple[int, str, Layer]
"""The study whose backdrop it has (0 for the base, then the scenarios), its caption and layer."""


def viewer_data(base: ResultMap) -> dict[str, Any]:
    result, geometry, factors = base.result, base.geometry, list_factors(base)
    scenarios = {name: ResultMap(other, geometry) for name, other in result.scenarios.items()}
    studies = [base, *scenarios.values()]
    packed: dict[str, Any] = {}
    views = []
    for group, name, panes in _menu(base, scenarios, factors):
        views.append(view := _view(studies, group, name, panes))
        for pane, (_, _, layer) in zip(view["panes"], panes, strict=True):
            if pane["layer"] not in packed:
                packed[pane["layer"]] = pack_layer(layer) | pack_frames(layer)
    space, addresses = result.inputs.space, result.inputs.basemap.addresses
    has_ids = isinstance(geometry.shapes, Outlines)
    return {
        "geometry": pack_geometry(geometry),
        "unit": wording.unit(result).capitalize(),
        "ids": parcel_ids(space) if has_ids else None,
        "addresses": texts_by_cell(space, addresses) if has_ids and addresses is not None else None,
        "years": [year for year in base.stops if all(year in s.stops for s in studies)],
        "studies": [{"backdrop": pack_layer(s.backdrop), "totals": s.totals} for s in studies],
        "layers": packed,
        "views": views,
        "facts": list(list_facts(base, scenarios, factors)),
    }


def _menu(
    base: ResultMap, scenarios: dict[str, ResultMap], factors: list[Factor]
) -> Iterator[tuple[str, str, list[Pane]]]:
    """The group, name and panes of each map to choose from."""
    own = layers.frequency(base)
    yield "How often", "All change", [(0, "", own)]
    for k in base.growing if len(base.growing) > 1 else ():
        name = f"To {wording.spaced(base.scheme.names[k])}"
        yield "How often", name, [(0, "", layers.frequency(base, k))]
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
        "study": panes[-1][0] if len(panes) <= 2 else 0,
        "legends": pack_legends([(studies[study], layer) for study, _, layer in panes]),
        "panes": [
            {
                "study": study,
                "caption": text,
                "layer": f"{study} {layer.title} {layer.legend_title}",
            }
            for study, text, layer in panes
        ],
    }
