"""All that the page's script needs to draw the maps, as JSON with compressed arrays."""

import base64
import zlib
from typing import Any

import numpy as np

from parcelca.report import wording
from parcelca.report.maps import layers
from parcelca.report.maps.excerpt import Excerpt
from parcelca.report.maps.factor_layers import factor_layer, factors
from parcelca.report.maps.ground import Ground, Outlines
from parcelca.report.maps.layers import Layer
from parcelca.report.page.facts import facts, parcel_ids
from parcelca.space.parcels import ParcelSpace

STEPS_ACROSS = 2**18
"""Coordinates are whole steps, of which the map's longer side has so many."""
MOST_PANES = 6


def viewer_data(shown: Excerpt, ground: Ground, scenarios: dict[str, Excerpt]) -> dict[str, Any]:
    space = shown.result.inputs.space
    has_ids = isinstance(space, ParcelSpace) and isinstance(ground.shapes, Outlines)
    excerpts = [shown, *scenarios.values()]
    menu = _Menu(excerpts, with_hectares=not ground.coarsened)
    _add_results(menu, shown)
    if scenarios:
        _add_scenarios(menu, shown, scenarios)
    for factor in factors(shown):
        menu.add("Factors", factor[0], factor_layer(shown, *factor))
    return {
        "ground": _ground(ground),
        "unit": wording.unit(shown.result).capitalize(),
        "ids": parcel_ids(space) if has_ids and isinstance(space, ParcelSpace) else None,
        "first": shown.first,
        "last": shown.last,
        "studies": [
            {"backdrop": _colouring(backdrop), "years": _packed(excerpt.years)}
            for excerpt, backdrop in zip(excerpts, menu.backdrops, strict=True)
        ],
        "views": menu.views,
        "facts": [
            fact._asdict() | {"codes": _packed(fact.codes)} for fact in facts(shown, scenarios)
        ],
    }


class _Menu:
    """The maps to choose from. A pane is a layer over the backdrop of the base or a scenario."""

    def __init__(self, excerpts: list[Excerpt], *, with_hectares: bool) -> None:
        self.backdrops = [layers.backdrop(excerpt) for excerpt in excerpts]
        self.hectares = excerpts[0].hectares if with_hectares else None
        self.views: list[dict[str, Any]] = []

    def add(self, group: str, name: str, layer: Layer, study: int = 0) -> None:
        self.add_panes(group, name, layer, {study: ("", layer)})

    def add_panes(
        self, group: str, name: str, about: Layer, panes: dict[int, tuple[str, Layer]]
    ) -> None:
        amounts = [""] * len(about.categories)
        if self.hectares is not None and len(panes) == 1:
            sums = np.bincount(about.codes + 1, self.hectares, len(amounts) + 1)[1:]
            amounts = [f"{wording.hectares(area)} ha" for area in sums]
        quiet = {
            category: ""
            for study, (_, layer) in panes.items()
            for category in layer.over(self.backdrops[study])[1][len(amounts) :]
        }
        legends = {
            about.legend_title: zip(about.categories, amounts, strict=True),
            self.backdrops[0].legend_title: quiet.items(),
        }
        self.views.append(
            {
                "group": group,
                "name": name,
                "title": about.title,
                "sentence": about.sentence,
                "isTimed": about.is_timed,
                "legends": [
                    [title, [[*category, amount] for category, amount in rows if category[0]]]
                    for title, rows in legends.items()
                ],
                "panes": [
                    {"caption": caption, "study": study, **_colouring(layer)}
                    for study, (caption, layer) in panes.items()
                ],
            }
        )


def _add_results(menu: _Menu, shown: Excerpt) -> None:
    menu.add("How often", "All change", layers.frequency(shown))
    for k in shown.growing if len(shown.growing) > 1 else ():
        menu.add("How often", f"To {shown.scheme.names[k]}", layers.frequency(shown, k))
    menu.add("Land use", f"Observed in {shown.first}", layers.land_use(shown, shown.first))
    menu.add("Land use", f"Consensus for {shown.last}", layers.consensus(shown))
    if shown.result.validation:
        menu.add("Land use", f"Observed in {shown.last}", layers.land_use(shown, shown.last))
        menu.add("Land use", "Hits and misses", layers.agreement(shown))


def _add_scenarios(menu: _Menu, base: Excerpt, scenarios: dict[str, Excerpt]) -> None:
    own = layers.frequency(base)
    names = [wording.plain(name) for name in scenarios]
    others = [
        (study, (name, layers.frequency(scenario)))
        for study, (name, scenario) in enumerate(zip(names, scenarios.values(), strict=True), 1)
    ]
    for first in range(0, len(others), MOST_PANES - 1):
        name = "Side by side" + (f", {first // (MOST_PANES - 1) + 1}" if first else "")
        panes = {0: ("Base study", own), **dict(others[first : first + MOST_PANES - 1])}
        menu.add_panes("Scenarios", name, own, panes)
    for (study, (name, layer)), scenario in zip(others, scenarios.values(), strict=True):
        if len(others) > 1:  # Two maps alone are much larger.
            pair = {0: ("Base study", own), study: (name, layer)}
            menu.add_panes("Scenarios", f"{name}: beside the base", own, pair)
        menu.add("Scenarios", f"{name}: difference", layers.difference(base, scenario, name), study)


def _ground(ground: Ground) -> dict[str, Any]:
    step, shapes = max(ground.size) / STEPS_ACROSS, ground.shapes
    roads = ground.roads.reshape(-1, 2).clip(-STEPS_ACROSS * step, 2 * STEPS_ACROSS * step)
    common = {"size": ground.size, "step": step, "north": ground.north, "roads": _path(roads, step)}
    if isinstance(shapes, Outlines):
        return common | {
            "points": _path(shapes.xy, step),
            "ringSizes": _packed(shapes.ring_sizes),
            "ringCounts": _packed(np.bincount(shapes.ring_cells, minlength=len(ground.cells))),
        }
    on_grid = [[axis.start, axis.step] for axis in (shapes.rows, shapes.columns) if axis]
    return common | {
        "shape": shapes.filled.shape,
        "filled": _packed(shapes.filled.ravel()),
        "onGrid": on_grid or None,
    }


def _colouring(layer: Layer) -> dict[str, Any]:
    """Code 0 is no colour."""
    return {"codes": _packed(layer.codes + 1), "colours": [c for _, c in layer.categories]}


def _path(xy: np.ndarray, step: float) -> dict[str, Any]:
    """Each point as its way from the one before; odd numbers stand for negative ones."""
    moves = np.diff((xy / step).round().astype(np.int32), axis=0, prepend=0).ravel()
    return _packed(np.where(moves < 0, -2 * moves - 1, 2 * moves))


def _packed(values: np.ndarray) -> dict[str, Any]:
    """Whole numbers from 0: all lowest bytes, then all second bytes, which deflate better so."""
    width = np.min_scalar_type(int(values.max(initial=0))).itemsize
    planes = values.astype(f"<u{width}").view(np.uint8).reshape(-1, width).T
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    deflated = deflater.compress(planes.tobytes()) + deflater.flush()
    return {"width": width, "deflated": base64.b64encode(deflated).decode("ascii")}
