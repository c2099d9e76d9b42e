"""All that a page shows of a workshop, as JSON."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from parcelca.io.inputs import Inputs
from parcelca.report.maps import plan_layers
from parcelca.report.maps.details import texts_by_cell
from parcelca.report.maps.geometry import MapGeometry
from parcelca.report.maps.layers import ResultMap
from parcelca.report.maps.packing import IN_CSS, pack_geometry, pack_hatch, pack_layer, pack_legends
from parcelca.report.maps.plan_lines import HATCH, name_constraints
from parcelca.workshop import summaries
from parcelca.workshop.ideas import Board, Idea
from parcelca.workshop.runs import Outcome
from parcelca.workshop.scenarios import demand_times, why_not
from parcelca.workshop.session import MOST_YEARS, Session
from parcelca.workshop.summaries import BASE, COLOURS


class Asked(BaseModel):
    """What one page wants to see."""

    idea: int = 1
    beside: int | Literal["moved", "nothing"] = "moved"
    map: str = ""
    after: int | None = None
    """The version that it has, if it is waiting for a later one."""

    @property
    def numbers(self) -> list[int]:
        return [self.idea, self.beside] if isinstance(self.beside, int) else [self.idea]

    def on(self, board: Board) -> Asked:
        """Another page may have deleted an idea."""
        idea = self.idea if self.idea in board.ideas else max(board.ideas)
        is_valid = isinstance(self.beside, str) or self.beside in {0, *board.ideas} - {idea}
        return Asked(idea=idea, beside=self.beside if is_valid else "moved", map=self.map)


def describe_town(session: Session) -> dict[str, Any]:
    """What no edit changes."""
    space, addresses = session.inputs.space, session.inputs.basemap.addresses
    has_addresses = addresses is not None and not session.geometry.coarsened
    return {
        "geometry": pack_geometry(session.geometry),
        "hatch": pack_hatch(ResultMap(session.base, session.geometry)),
        "addresses": texts_by_cell(space, addresses) if has_addresses else [],
    }


def describe_view(session: Session, asked: Asked) -> dict[str, Any]:
    # An edit that comes in between makes this version stale, so the page will ask again.
    runner, version, history = session.runner, session.runner.version, session.history
    board, asked = history.board, asked.on(history.board)
    idea, base = board.ideas[asked.idea], runner.base_under(board.terms).inputs
    progress = {n: runner.progress(board.case(n)) for n in (0, *asked.numbers)}
    known = {number: own.outcomes for number, own in progress.items()}
    runs = max(set.intersection(*map(set, known.values())), default=0)
    unit = "parcel" if base.space.has_form else "cell"
    return {
        "version": version,
        "asked": asked.model_dump(exclude={"after"}),
        "study": _describe_study(base) | {"unit": unit, "verdict": session.verdict},
        "addsHomes": base.homes is not None and session.inputs.homes is None,
        "ideas": [[number, own.name] for number, own in board.ideas.items()],
        "canUndo": bool(history.done),
        "canRedo": bool(history.undone),
        "growth": idea.growth,
        "drawings": [line._asdict() for line in summaries.list_drawings(idea, unit)],
        "overlays": [*_overlays(board, asked, session.geometry)],
        "colours": COLOURS,
        "fault": next((own.fault for own in progress.values() if own.fault), ""),
        "runs": [runs, runner.steps[-1]],
        "results": runs
        and _describe_results(
            {number: own[runs] for number, own in known.items()}, board, asked, session.geometry
        ),
    }


def _describe_study(base: Inputs) -> dict[str, Any]:
    first, last = base.study.run.simulate
    kinds = "road", "centre", "density", "zone", "growth"
    return {
        "title": base.study.title,
        "years": [first + 1, last, first + MOST_YEARS],
        "zones": base.zoning.labels,
        "whyNot": {kind: why_not(kind, base) for kind in kinds},
        "countsHomes": base.homes is not None,
        "canRedevelop": _can_redevelop(base),
        "demand": _leading_demand(base),
    }


def _can_redevelop(base: Inputs) -> bool:
    """That takes a demand in homes, which a trend becomes once homes are counted."""
    if base.homes is None:
        return base.study.demand.kind == "trend"
    return bool(base.demand and base.demand.homes_class >= 0)


def _leading_demand(base: Inputs) -> tuple[float, str] | None:
    """The amount by which a planner knows the base's demand, and its unit."""
    demand = demand_times(base, 1) if base.demand else {}
    if "homes" in demand:
        return float(np.mean(demand["homes"])), "homes"
    gains = [max(float(np.mean(ends)), 0) for ends in demand.get("gain_ha", {}).values()]
    return (sum(gains), "ha") if any(gains) else None


def _overlays(board: Board, asked: Asked, geometry: MapGeometry) -> Iterator[dict[str, Any]]:
    for pane, number in enumerate(asked.numbers):
        idea = board.ideas.get(number, Idea(BASE))
        where = {} if asked.beside == "moved" else {"pane": pane}
        shapes = summaries.shapes_on_page(idea, geometry)
        for drawing, shape in zip(idea.drawings.values(), shapes, strict=True):
            kind, label = drawing.purpose.kind, summaries.label_on_map(drawing.purpose)
            yield {"kind": kind, "geometry": shape.__geo_interface__, "label": label, **where}


def _describe_results(
    outcomes: dict[int, Outcome], board: Board, asked: Asked, geometry: MapGeometry
) -> dict[str, Any]:
    """Of the same number of runs each."""
    base, idea = outcomes[0], outcomes[asked.idea]
    names = {0: BASE} | {number: own.name for number, own in board.ideas.items()}
    maps = summaries.offered_maps(base.result)
    chosen = asked.map if asked.map in maps else maps[0]
    mapped = [ResultMap(outcomes[number].result, geometry) for number in asked.numbers]
    panes = [(own, plan_layers.layer_named(chosen, own)) for own in mapped]
    captions, legends = (
        [names[number] for number in asked.numbers],
        pack_legends(panes, amounts=False),
    )
    if asked.beside == "moved":
        panes.append((mapped[0], moved := summaries.what_moved(base, idea, mapped[0], chosen)))
        captions.append(moved.title)
        legends.insert(1, pack_legends(panes[1:], amounts=False)[0])
    if hatched := name_constraints(*(own.result.inputs for own in mapped)):
        legends[-1][1].append((hatched, IN_CSS[HATCH]))
    figures = summaries.compare_indicators(base.result, [own.result for own in outcomes.values()])
    columns = [BASE, "This idea", names[[*outcomes][2]] if len(outcomes) > 2 else "Change"]
    return {
        "maps": maps,
        "map": chosen,
        "title": panes[0][1].title,
        "sentence": panes[-1][1].sentence,
        "panes": [
            {"caption": caption, **pack_layer(layer), "backdrop": pack_layer(own.backdrop)}
            for caption, (own, layer) in zip(captions, panes, strict=True)
        ],
        "legends": legends,
        "columns": columns,
        "indicators": [[label, row[:3]] for label, row in figures.items()],
        "notes": summaries.notes_on(base.result, idea.result),
    }
