"""What each map of results shows: a category for every cell, with its label and colour."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from parcelca.errors import InputError, suggestion
from parcelca.io.writing import palette
from parcelca.report import wording
from parcelca.report.maps.excerpt import Excerpt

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
MOST_NAMES = 3


@dataclass(frozen=True)
class Layer:
    title: str
    sentence: str
    legend_title: str
    codes: np.ndarray
    """For each cell, its position in `categories`, or -1 to let the backdrop show."""
    categories: Categories
    is_timed: bool = False
    """Whether a cell's colour may be held back until its likely year."""

    @cached_property
    def is_coloured(self) -> np.ndarray:
        return self.codes >= 0

    def over(self, backdrop: "Layer") -> tuple[np.ndarray, Categories]:
        """Codes and categories of both. What is hidden of the backdrop loses its label."""
        codes = np.where(self.is_coloured, self.codes, backdrop.codes + len(self.categories))
        seen = np.bincount(backdrop.codes[~self.is_coloured], minlength=len(backdrop.categories))
        quiet = [
            (label if count else "", colour)
            for (label, colour), count in zip(backdrop.categories, seen, strict=True)
        ]
        return codes, self.categories + quiet


def layer_named(name: str, shown: Excerpt) -> Layer:
    layers = {"frequency": frequency, "simulated": consensus, "agreement": agreement}
    if name not in layers:
        raise InputError(f"there is no map '{name}'. {suggestion(name, layers)}")
    return layers[name](shown)


def frequency(shown: Excerpt, k: int | None = None) -> Layer:
    """Of any change, or of change to class k."""
    values = shown.frequency if k is None else shown.frequency_of_becoming(k)
    does = "changes" if k is None else f"becomes {shown.scheme.names[k]}"
    unit = wording.unit(shown.result)
    sentence = (
        f"In {shown.runs:,} simulated futures, a pale yellow {unit} {does} in few, and a dark red "
        "one in most."
    )
    if shown.runs == 1:
        sentence = f"A {unit} is dark red if it {does} in the one simulated future."
    return Layer(
        f"How often each {unit} {does}, {shown.first} to {shown.last}",
        sentence,
        f"Share of {wording.counted(shown.runs, 'run')}",
        palette.frequency_class(values),
        list(palette.FREQUENCY_CLASSES),
        is_timed=True,
    )


def consensus(shown: Excerpt) -> Layer:
    code_of_class = np.full(shown.scheme.size, -1, np.int16)
    code_of_class[shown.growing] = np.arange(len(shown.growing))
    colours = [NEW_WATER if c == palette.WATER else c for c in palette.class_colours(shown.scheme)]
    return Layer(
        f"The consensus for {shown.last}",
        f"One future that meets the demand with the {wording.unit(shown.result)}s that changed "
        "most often.",
        "Changes to",
        np.where(shown.simulated != shown.start, code_of_class[shown.simulated], -1),
        [(shown.scheme.names[k], colours[k]) for k in shown.growing],
        is_timed=True,
    )


def agreement(shown: Excerpt) -> Layer:
    if shown.result.validation is None:
        raise InputError(f"there is no observed map of {shown.last} to agree with.")
    return Layer(
        f"The consensus against what happened by {shown.last}",
        "Dark green is change that the model put in the right place. Blue is change that it "
        "missed, and orange is change that never came.",
        "Change",
        shown.agreement.astype(np.int8) - 1,
        list(palette.AGREEMENT_CLASSES.values()),
    )


def land_use(shown: Excerpt, year: int) -> Layer:
    legend = shown.scheme
    classes = shown.result.inputs.maps[year][shown.cells].astype(np.int16)
    return Layer(
        f"Land use in {year}",
        "The observed map" + (" that every run starts from." if year == shown.first else "."),
        "Class",
        np.where(classes == legend.unknown, -1, classes),
        list(zip(legend.names, palette.class_colours(legend), strict=True)),
    )


def difference(base: Excerpt, scenario: Excerpt, name: str) -> Layer:
    change = (scenario.frequency - base.frequency).round(9)
    size = np.searchsorted(DIFFERENCE_BORDERS, abs(change))
    return Layer(
        f"Where growth moves under “{name}”",
        "Orange land changes more often than in the base study, and purple land less often. Both "
        "use the same model and the same random numbers.",
        "Share of runs",
        np.select([size == 0, change < 0], [-1, 3 - size], 2 + size).astype(np.int8),
        DIFFERENCE_CLASSES,
    )


def backdrop(shown: Excerpt) -> Layer:
    """Quiet colours that say what was there at the start."""
    legend, start, flows = shown.scheme, shown.start, shown.result.ensemble.flows
    water = np.array([*map(palette.is_water, legend.classes), False])
    fixed, established = legend.having("fixed") & ~water, legend.having("urban")
    net_gain = (flows.sum(axis=0) - flows.sum(axis=1)) * ~water
    if not established.any() and net_gain.max() > 0:
        established = net_gain == net_gain.max()

    def named(classes: np.ndarray) -> str:
        names = [legend.names[k] for k in np.flatnonzero(classes)]
        return ", ".join(names[:MOST_NAMES]) + ", ..." * (len(names) > MOST_NAMES)

    kinds = [
        (water[start], "Water", palette.WATER),
        (~legend.visible[start], "", "#ffffff"),
        (fixed[start], f"Fixed: {named(fixed)}", "#e1e2ea"),
        (established[start], f"Already {named(established)}", "#cdcbc7"),
        (shown.is_protected, "Protected", "#d3e5cd"),
        (np.ones(len(start), bool), "Other land, unchanged", palette.UNCHANGED),
    ]
    codes = np.select([where for where, _, _ in kinds], np.arange(len(kinds), dtype=np.int16))
    return Layer("", "", f"In {shown.first}", codes, [kind[1:] for kind in kinds])
