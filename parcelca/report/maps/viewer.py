"""The maps to choose from in a report, for templates/viewer.js."""

from collections.abc import Iterator
from typing import Any

from parcelca.report import wording
from parcelca.report.maps import layers, plan_layers
from parcelca.report.maps.details import list_facts, parcel_ids, texts_by_cell
from parcelca.report.maps.factor_layers import Factor, factor_layer, list_factors
from parcelca.report.maps.geometry import Outlines
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.report.maps.packing import (
    pack_frames,
    pack_geometry,
    pack_hatch,
    pack_layer,
    pack_legends,
)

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
    hatches = [pack_hatch(study) for study in studies]
    has_ids = isinstance(geometry.shapes, Outlines)
    return {
        "geometry": pack_geometry(geometry),
        "unit": wording.unit(result).capitalize(),
        "ids": parcel_ids(space) if has_ids else None,
        "addresses": texts_by_cell(space, addresses) if has_ids and addresses is not None else None,
        "years": [year for year in base.stops if all(year in s.stops for s in studies)],
        "studies": [
            {
                "backdrop": pack_layer(s.backdrop),
                "totals": s.totals,
                "hatch": hatches.index(hatch),
                "newRoads": s.new_roads.round().tolist(),
            }
            for s, hatch in zip(studies, hatches, strict=True)
        ],
        "hatches": [
            hatch if hatches.index(hatch) == at else None for at, hatch in enumerate(hatches)
        ],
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
    if base.has_homes:
        yield "Homes and land", "New homes", [(0, "", plan_layers.new_homes(base))]
        yield "Homes and land", "Room for homes", [(0, "", plan_layers.capacity(base))]
    if base.result.inputs.constraints or base.hatched:
        yield "Homes and land", "Constraints", [(0, "", plan_layers.constraints(base))]
    yield "Land use", f"Observed in {base.first}", [(0, "", layers.land_use(base, "start"))]
    agreed, example = layers.consensus(base), layers.example(base)
    yield "Land use", f"Consensus for {base.last}", [(0, "", agreed)]
    yield "Land use", "One possible future", [(0, "", example)]
    panes = [(0, "Run 1", example), (0, "Consensus: the likeliest changes", agreed)]
    yield "Land use", "Run beside consensus", panes
    if "observed" in base.result.columns:
        yield "Land use", f"Observed in {base.last}", [(0, "", layers.land_use(base, "observed"))]
        yield "Land use", "Hits and misses", [(0, "", layers.agreement(base))]
    for name, panes in _scenario_views(base, scenarios):
        yield "Scenarios", name, panes
    for factor in factors:
        yield "Factors", factor.name, [(0, "", factor_layer(base, factor))]


def _scenario_views(
    base: ResultMap, scenarios: dict[str, ResultMap]
) -> Iterator[tuple[str, list[Pane]]]:
    cases = [(n, wording.plain(name), case) for n, (name, case) in enumerate(scenarios.items(), 1)]
    own = 0, wording.BASE_STUDY, layers.frequency(base)
    others = [(study, name, layers.frequency(case)) for study, name, case in cases]
    yield from _side_by_side("Side by side", own, others)
    if base.has_homes:
        homes = [(study, name, plan_layers.new_homes(case)) for study, name, case in cases]
        yield from _side_by_side(
            "Homes side by side", (0, own[1], plan_layers.new_homes(base)), homes
        )
    for (study, name, case), pane in zip(cases, others, strict=True):
        if len(others) > 1:  # Two maps alone are much larger.
            yield f"{name}: beside the base", [own, pane]
        yield f"{name}: difference", [(study, "", layers.difference(base, case, name))]
        if base.has_homes:
            yield (
                f"{name}: homes moved",
                [(study, "", plan_layers.homes_difference(base, case, name))],
            )
        elif case.has_homes:
            yield f"{name}: new homes", [(study, "", plan_layers.new_homes(case))]


def _side_by_side(name: str, own: Pane, others: list[Pane]) -> Iterator[tuple[str, list[Pane]]]:
    for number, first in enumerate(range(0, len(others), MOST_PANES - 1), start=1):
        yield f"{name}, {number}" if first else name, [own, *others[first : first + MOST_PANES - 1]]


def _view(studies: list[ResultMap], group: str, name: str, panes: list[Pane]) -> dict[str, Any]:
    first, has_plans = panes[0][2], group not in ("Land use", "Factors")
    return {
        "group": group,
        "name": name,
        "title": first.title,
        "sentence": first.sentence,
        "study": panes[-1][0] if len(panes) <= 2 else 0,
        "hasPlans": has_plans,
        "hasTotals": not first.is_one_run,
        "legends": pack_legends([(studies[s], layer) for s, _, layer in panes], plans=has_plans),
        "panes": [
            {
                "study": study,
                "caption": text,
                "layer": f"{study} {layer.title} {layer.legend_title}",
            }
            for study, text, layer in panes
        ],
    }
