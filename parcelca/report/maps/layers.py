"""What each map of results shows: a category for every cell, with its label and colour."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from parcelca.analysis.indicators import REDEVELOPED
from parcelca.engine.simulation import Changes
from parcelca.errors import InputError
from parcelca.io.writing import palette
from parcelca.io.writing.reportable import Reportable
from parcelca.report import wording
from parcelca.report.differences import describe_changes, describe_move
from parcelca.report.maps.geometry import MapGeometry, Outlines, lay_out
from parcelca.report.maps.plan_lines import (
    HATCH,
    NEW_ROAD,
    ROAD,
    find_new_roads,
    name_constraints,
    outline_constraints,
)
from parcelca.space.cellspace import SQUARE_METRES_PER_HA

Categories = list[tuple[str, str]]
"""Labels and colours. Those without a label are left out of the legend."""

DIFFERENCE_BORDERS = (0.05, 0.2, 0.5)
DIFFERENCE_CLASSES = [
    ("Over 50 points less", "#3a1070"),
    ("20 to 50 less", "#7a4fb8"),
    ("5 to 20 less", "#b59be0"),
    ("5 to 20 more", "#fdc57d"),
    ("20 to 50 more", "#e67e0c"),
    ("Over 50 points more", "#8c3a04"),
]
NEW_WATER = "#0b3d91"
FIXED, ESTABLISHED, PROTECTED, UNSCORED = "#e3dbe6", "#cdcbc7", "#cfe4c8", "#7d7d7d"
MOST_NAMES = 3


class Layer(NamedTuple):
    codes: np.ndarray
    """For each cell, its position in `categories`, or -1 to let the backdrop show."""
    categories: Categories
    legend_title: str
    title: str = ""
    sentence: str = ""
    frames: Callable[[], Iterator[tuple[int, np.ndarray]]] | None = None
    """Gives earlier years, each with the codes then of the cells that have a colour in the end."""
    amounts: np.ndarray | None = None
    """What the legend adds up over the cells, if not their whole hectares."""
    amount_title: str = "ha"
    undrawn: tuple[str, str] | None = None
    """Of a difference, the labels of the falls and the rises that are too small to draw."""
    is_one_run: bool = False
    """Then the mean totals of the runs do not describe it."""


class ResultMap:
    """A result laid out on a page. Its arrays have a value for each cell that is drawn."""

    def __init__(self, result: Reportable, geometry: MapGeometry | None = None) -> None:
        self.result, self.geometry = result, geometry or lay_out(result.inputs)
        self.scheme, self.runs = result.inputs.scheme, len(result.ensemble.runs)
        self.first, self.last = result.study.run.simulate
        self.cells = cells = self.geometry.cells
        self.column = cache(lambda name: result.columns[name][cells])
        self.start, self.zone = self.column("start").codes, result.inputs.zoning.zone[cells]
        taken = result.ensemble.flows.sum(axis=0)
        self.growing = [k for k in np.argsort(-taken, kind="stable").tolist() if taken[k] > 0]
        """The classes that take land in any run, the largest taker first."""

    @cached_property
    def hectares(self) -> np.ndarray:
        return self.result.inputs.space.areas[self.cells] / SQUARE_METRES_PER_HA

    @property
    def stops(self) -> list[int]:
        """The years for which a map can be drawn."""
        return [self.first, *self.result.ensemble.interim_years.tolist(), self.last]

    @property
    def has_homes(self) -> bool:
        return "homes_new" in self.result.columns

    @cached_property
    def totals(self) -> dict[int, str]:
        """By year, how much has come since the start, as a mean over the runs."""
        table = self.result.by_year.set_index("year").loc[self.stops]
        texts = table["changed_ha"].map(wording.hectares) + f" ha {wording.built(self.result)}"
        if self.has_homes:
            texts = table["homes_new"].map(wording.homes) + " new homes, " + texts
        return texts.to_dict()

    @cached_property
    def hatched(self) -> Outlines | None:
        return outline_constraints(self.result.inputs, self.geometry.frame)

    @cached_property
    def new_roads(self) -> np.ndarray:
        return find_new_roads(self.result.inputs, self.geometry)

    def frequency_of_becoming(self, k: int) -> np.ndarray:
        ends_so = self.result.columns[f"freq_{self.scheme.names[k]}"][self.cells]
        return np.where(self.start == k, 0, ends_so)

    @cached_property
    def backdrop(self) -> Layer:
        """Quiet colours that say what was there at the start."""
        scheme, start, flows = self.scheme, self.start, self.result.ensemble.flows
        water = np.array([*map(palette.is_water, scheme.classes), False])
        fixed, established = scheme.having("fixed") & ~water, scheme.having("urban")
        net_gain = np.where(water, 0, flows.sum(axis=0) - flows.sum(axis=1))
        if not established.any() and net_gain.max() > 0:
            established = net_gain == net_gain.max()

        def named(classes: np.ndarray) -> str:
            names = [wording.spaced(scheme.names[k]) for k in np.flatnonzero(classes)]
            return ", ".join([*names[:MOST_NAMES], "..."][: len(names)])

        inputs = self.result.inputs
        closed = "No room to build" if inputs.constraints else "Wholly protected"
        kinds = [
            (water[start], "Water", palette.WATER),
            (~scheme.visible[start], "", "#ffffff"),
            (fixed[start], f"Fixed: {named(fixed)}", FIXED),
            (established[start], f"Already {named(established)}", ESTABLISHED),
            (inputs.buildable.is_closed[self.cells], closed, PROTECTED),
            (np.ones(len(start), bool), "Other land", palette.UNCHANGED),
        ]
        codes = np.select([where for where, _, _ in kinds], np.arange(len(kinds), dtype=np.int16))
        return Layer(codes, [kind[1:] for kind in kinds], f"In {self.first}")

    def backdrop_under(self, layer: Layer) -> Categories:
        """The backdrop's categories. One that the layer hides entirely loses its label."""
        codes, categories, *_ = self.backdrop
        seen = np.bincount(codes[layer.codes < 0], minlength=len(categories))
        return [(label if n else "", c) for (label, c), n in zip(categories, seen, strict=True)]


def line_categories(*maps: ResultMap, plans: bool = True) -> Categories:
    """What is drawn over the cells of some maps, for their legend."""
    planned = maps if plans else ()
    names = {
        HATCH: name_constraints(*(mapped.result.inputs for mapped in planned if mapped.hatched)),
        ROAD: "Road" if len(maps[0].geometry.roads) else "",
        NEW_ROAD: "New road" if any(len(mapped.new_roads) for mapped in planned) else "",
    }
    return [(name, colour) for colour, name in names.items() if name]


def with_amounts(mapped: ResultMap, layer: Layer) -> list[tuple[str, str, str]]:
    """The label, colour and amount of each category."""
    amounts = mapped.hectares if layer.amounts is None else layer.amounts
    sums = np.bincount(layer.codes + 1, amounts, len(layer.categories) + 1)[1:]
    rows = [(*kind, amount) for kind, amount in zip(layer.categories, sums, strict=True)]
    if layer.undrawn:  # So that the rows add up to all that moves.
        rest, (less, more) = amounts[layer.codes < 0], layer.undrawn
        rows[3:3] = [
            (f"{label}, not drawn", "#ffffff", rest.sum(where=side))
            for label, side in ((less, rest < 0), (more, rest > 0))
        ]
    word = wording.homes if layer.amount_title == "homes" else wording.hectares
    return [(label, colour, word(abs(amount))) for label, colour, amount in rows]


def frequency(mapped: ResultMap, k: int | None = None) -> Layer:
    """Of any change, or of change to class k."""
    values = mapped.column("freq_change") if k is None else mapped.frequency_of_becoming(k)
    does = "changes" if k is None else f"becomes {wording.spaced(mapped.scheme.names[k])}"
    unit = wording.unit(mapped.result)
    sentence = (
        f"In {mapped.runs:,} simulated futures, a pale yellow {unit} {does} in few, and a dark red "
        "one in most."
    )
    if mapped.runs == 1:
        sentence = f"A {unit} is dark red if it {does} in the one simulated future."
    if REDEVELOPED in mapped.result.ensemble.totals:
        sentence += " Redevelopment shows only on the map of new homes."

    def frames() -> Iterator[tuple[int, np.ndarray]]:
        ensemble = mapped.result.ensemble
        slots = _positions(mapped.cells[values > 0], ensemble.cells)
        for year, shares in zip(
            mapped.stops[1:], ensemble.interim_frequencies(slots), strict=False
        ):
            yield year, palette.frequency_class(shares)

    return Layer(
        palette.frequency_class(values),
        list(palette.FREQUENCY_CLASSES.values()),
        f"Share of {wording.counted(mapped.runs, 'run')}",
        f"How often each {unit} {does}, {mapped.first} to {mapped.last}",
        sentence,
        frames if k is None else None,
        values * mapped.column("buildable_ha"),
        f"mean ha {wording.built(mapped.result)}",
    )


def consensus(mapped: ResultMap) -> Layer:
    return _changes(mapped, mapped.result.simulated)._replace(
        title=f"The consensus for {mapped.last}",
        sentence=f"The demand, met with the likeliest {wording.unit(mapped.result)}s.",
        amounts=mapped.column("buildable_ha"),
    )


def example(mapped: ResultMap) -> Layer:
    run, unit = mapped.result.ensemble.first_runs[0], wording.unit(mapped.result)
    sentence = (
        f"This is one possible future, not a prediction: run 1 of {mapped.runs:,}. It shows what "
        f"growth could look like. Another run may change quite other {unit}s."
    )
    amounts = mapped.column("buildable_ha")
    if run.areas is not None:
        sentence += f" A {unit} is coloured even if only a part of it is built on."
        areas = np.bincount(run.cells, run.areas, mapped.result.inputs.space.size)
        amounts = areas[mapped.cells] / SQUARE_METRES_PER_HA
    title = f"One possible future for {mapped.last}"
    return _changes(mapped, run)._replace(
        title=title, sentence=sentence, amounts=amounts, is_one_run=True
    )


def _changes(mapped: ResultMap, changes: Changes) -> Layer:
    scheme = mapped.scheme
    code_of_class = np.full(scheme.size, -1, np.int16)
    code_of_class[mapped.growing] = np.arange(len(mapped.growing))
    colours = [NEW_WATER if c == palette.WATER else c for c in palette.class_colours(scheme)]

    def drawn(values: np.ndarray) -> np.ndarray:
        of_all = np.full(mapped.result.inputs.space.size, -1, np.int16)
        of_all[changes.cells] = values
        return of_all[mapped.cells]

    codes = drawn(code_of_class[changes.classes])

    def frames() -> Iterator[tuple[int, np.ndarray]]:
        years, last = drawn(changes.years)[codes >= 0], codes[codes >= 0]
        for year in mapped.stops[1:-1]:
            yield year, np.where(years <= year, last, -1)

    categories = [(wording.spaced(scheme.names[k]), colours[k]) for k in mapped.growing]
    return Layer(codes, categories, "Changes to", frames=frames)


def agreement(mapped: ResultMap) -> Layer:
    if "agreement" not in mapped.result.columns:
        raise InputError(f"there is no observed map of {mapped.last} to agree with.")
    kinds, categories = mapped.column("agreement").codes, [*palette.AGREEMENT_CLASSES.values()]
    is_unscored = (kinds < 0) & mapped.scheme.visible[mapped.start]
    return Layer(
        np.where(is_unscored, len(categories), kinds.clip(0) - 1),
        [*categories, ("Not scored" if is_unscored.any() else "", UNSCORED)],
        "Change",
        f"The consensus against what happened by {mapped.last}",
        "Dark green is change that the model put in the right place. Blue is change that it "
        "missed, and orange is change that never came.",
    )


def land_use(mapped: ResultMap, column: str) -> Layer:
    """The column `start` or `observed`."""
    return Layer(
        mapped.column(column).codes.astype(np.int16),
        list(
            zip(
                map(wording.spaced, mapped.scheme.names),
                palette.class_colours(mapped.scheme),
                strict=True,
            )
        ),
        "Class",
        f"Land use in {mapped.first if column == 'start' else mapped.last}",
        "The observed map" + (" that every run starts from." if column == "start" else "."),
    )


def difference(base: ResultMap, scenario: ResultMap, name: str) -> Layer:
    before, after = (m.column("freq_change") * m.column("buildable_ha") for m in (base, scenario))
    change = (scenario.column("freq_change") - base.column("freq_change")).round(9)
    return Layer(
        signed_classes(change, DIFFERENCE_BORDERS),
        DIFFERENCE_CLASSES,
        "Share of runs",
        f"Where growth moves under “{name}”",
        f"{describe_changes(base.result, scenario.result)} "
        f"{describe_move(base.result, scenario.result)} Purple land changes in fewer runs than in "
        "the base study, and orange land in more. A point is one run in a hundred.".strip(),
        amounts=after - before,
        amount_title="mean ha moved",
        undrawn=("Up to 5 less", "Up to 5 more"),
    )


def signed_classes(change: np.ndarray, borders: tuple[float, float, float]) -> np.ndarray:
    """Three classes of falls and three of rises, and -1 up to the first border."""
    size = np.searchsorted(borders, abs(change))
    return np.select([size == 0, change < 0], [-1, 3 - size], 2 + size).astype(np.int8)


def _positions(some: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Where `some` stand among `cells`, which hold them all."""
    order = np.argsort(cells, kind="stable")
    return order[np.searchsorted(cells, some, sorter=order)]
