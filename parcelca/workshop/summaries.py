"""What the page and the prints say of an idea: its drawings, its indicators and what it moves."""

from collections.abc import Sequence
from typing import NamedTuple

import geopandas as gpd
import numpy as np

from parcelca.analysis.indicators import indicator_table
from parcelca.io.writing.palette import INK
from parcelca.report import verdict, wording
from parcelca.report.differences import describe_move
from parcelca.report.maps import layers, plan_layers
from parcelca.report.maps.geometry import MapGeometry
from parcelca.report.maps.layers import Layer, ResultMap
from parcelca.report.maps.plan_lines import NEW_ROAD
from parcelca.result import Result
from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.workshop.ideas import Draw, Idea, Purpose
from parcelca.workshop.runs import Outcome
from parcelca.workshop.scenarios import zone_of

BASE = "Base"
COLOURS = {
    "protect": "#0a7a3d",
    "zone": INK,
    "density": INK,
    "road": NEW_ROAD,
    "centre": "#c2007a",
}
STANDARD_ERRORS = 2
NOTE_BEGINS = 20
"""Notes that share so many first letters are on the same matter."""
WHOLE_HECTARES = 30
"""An indicator that reaches so many has no decimals."""


class Listed(NamedTuple):
    """A line in the list of an idea's drawings. The parcels that were picked share one."""

    text: str
    kind: str
    drawings: list[int]


class Figure(NamedTuple):
    mean: str
    range: str
    """It holds 90% of the runs. Empty if they agree."""


def list_drawings(idea: Idea, unit: str) -> list[Listed]:
    picked = {n: drawing.size for n, drawing in idea.drawings.items() if drawing.is_picked}
    text = f"Protect {wording.counted(len(picked), unit)}, {_area(sum(picked.values()))}"
    return [
        *([Listed(text, "protect", [*picked])] if picked else []),
        *(
            Listed(_in_words(drawing), drawing.purpose.kind, [number])
            for number, drawing in idea.drawings.items()
            if not drawing.is_picked
        ),
    ]


def describe_idea(idea: Idea, result: Result) -> str:
    lines = [line.text for line in list_drawings(idea, wording.unit(result))]
    demand = [] if idea.growth == 1 else [f"{idea.growth:.0%} of the base's demand"]
    return ". ".join([*demand, *lines] or ["The study as it stands"]) + "."


def shapes_on_page(idea: Idea, geometry: MapGeometry) -> np.ndarray:
    shapes = [drawing.shape for drawing in idea.drawings.values()]
    crs = geometry.frame.projection.crs
    return geometry.frame.to_page(gpd.GeoSeries.from_wkt(shapes, crs=crs))


def label_on_map(purpose: Purpose) -> str:
    if purpose.kind == "density":
        return f"{purpose.per_ha:g} per ha"
    return purpose.zone or ""


def _in_words(drawing: Draw) -> str:
    match drawing.purpose.kind:
        case "protect":
            return f"Protect {_area(drawing.size)}"
        case "road":
            return f"A road of {drawing.size / 1000:,.2f} km"
        case "centre":
            return "A new centre"
    return f"Rezone {_area(drawing.size)} to {zone_of(drawing.purpose)}"


def _area(square_metres: float) -> str:
    return f"{wording.hectares(square_metres / SQUARE_METRES_PER_HA)} ha"


def compare_indicators(base: Result, results: Sequence[Result]) -> dict[str, list[Figure]]:
    """By indicator, the figure of each result, and then the last one's difference from the base."""
    # Only an idea that lets parcels be redeveloped has that indicator. For the others it is 0.
    keys = max((result.ensemble.totals.columns for result in results), key=len)
    totals = {
        str(n): result.ensemble.totals.reindex(columns=keys, fill_value=0)
        for n, result in enumerate(results)
    }
    rows = {}
    table = indicator_table(totals, base.ensemble.totals)
    for (name, unit), own in table.groupby(["indicator", "unit"], sort=False):
        values = own[["mean", "low", "high"]].to_numpy()
        decimals = 1 if unit == "ha" and values.max() < WHOLE_HECTARES else 0
        change = _figure(decimals, *own.iloc[-1, -3:], sign="+")
        rows[wording.name_indicator(name, unit, table["indicator"])] = [
            *(_figure(decimals, *row) for row in values),
            change,
        ]
    if base.capacity is not None:
        room = [r.capacity["capacity_available"].sum() for r in results if r.capacity is not None]
        more = room[-1] - base.capacity["capacity_available"].sum()
        figures = [*(_figure(0, homes) for homes in room), _figure(0, more, sign="+")]
        first, *rest = rows.items()
        rows = dict([first, ("Room for homes", figures), *rest])
    return rows


def _figure(decimals: int, mean: float, *ends: float, sign: str = "") -> Figure:
    def text(value: float) -> str:
        return f"{value:{sign},.{decimals}f}" if round(value, decimals) else "0"

    texts = [*map(text, ends)]
    return Figure(text(mean), " to ".join(texts) if len({*texts}) > 1 else "")


def offered_maps(result: Result) -> list[str]:
    """The first is shown unless another is chosen."""
    return ["frequency"] if result.capacity is None else ["homes", "frequency", "capacity"]


def what_moved(base: Outcome, idea: Outcome, mapped: ResultMap, name: str) -> Layer:
    """The difference in frequency, or else in new homes, where it is beyond the noise of the runs.

    Runs come in pairs that share their luck. By chance alone, each pair's difference would as
    likely have the other sign, so the variance of their sum is the sum of their squares.
    """
    before = ResultMap(base.result, mapped.geometry)
    if name == "frequency":
        layer, pairs = layers.difference(before, mapped, ""), idea.changed - base.changed
        built = wording.built(idea.result)
        told = (
            f"{describe_move(base.result, idea.result)} Purple is {built} less often, orange more."
        )
    else:
        layer, pairs = plan_layers.homes_difference(before, mapped, ""), idea.homes - base.homes
        told = plan_layers.describe_homes_moved(before, mapped)
    noise = STANDARD_ERRORS * np.sqrt(pairs.power(2).sum(axis=0))
    is_noise = (abs(pairs.sum(axis=0)) <= noise) & (noise > 0)
    sentence = f"{told} Differences within chance are not drawn."
    if idea is base:
        sentence = "Nothing has moved yet: this idea is the base."
    elif not noise.any() and idea.result.ensemble.totals.equals(base.result.ensemble.totals):
        sentence = "Nothing moves: under this idea every run is as in the base."
    codes = np.where(is_noise[mapped.cells], -1, layer.codes)
    return Layer(codes, layer.categories, "What moved", "What moved against the base", sentence)


def notes_on(base: Result, idea: Result) -> list[str]:
    """What is said of an idea and not of the base, be it with other numbers."""
    of_base = {note[:NOTE_BEGINS] for note in base.notes}
    notes = [note for note in idea.notes if note[:NOTE_BEGINS] not in of_base or " short " in note]
    notes = [verdict.warning(idea), *notes]
    return [note.replace("The scenario", "The idea") for note in notes if note]
