"""The classes and colours that pages, print maps and GIS styles share.

They stay apart for colour-blind readers: ordered classes also run from light to dark, and the
others are Okabe and Ito's, or Paul Tol's.
"""

import re
from collections.abc import Iterable
from itertools import cycle

import numpy as np

from parcelca.analysis.metrics import Agreement
from parcelca.factors.classes import ClassScheme, LandClass, label_key

FREQUENCY_CLASSES = {
    0.05: ("Up to 5%", "#fdf0bd"),
    0.2: ("5 to 20%", "#fed976"),
    0.4: ("20 to 40%", "#fda03f"),
    0.6: ("40 to 60%", "#f2582b"),
    0.8: ("60 to 80%", "#c4141f"),
    1.0: ("Over 80%", "#6e0026"),
}
"""Each class reaches from above the top of the one before up to its own."""
AGREEMENT_CLASSES = {
    Agreement.HIT: ("Hit: real and simulated", "#00513c"),
    Agreement.WRONG_HIT: ("Hit, wrong class", "#cc79a7"),
    Agreement.MISS: ("Miss: real only", "#3f9be0"),
    Agreement.FALSE_ALARM: ("False alarm: model only", "#f0a000"),
}
DISTINCT = (
    *("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#f0e442", "#332288", "#882255", "#999933", "#44aa99", "#333333"),
)
SOFT = (
    *("#eedd88", "#ee8866", "#44bb99", "#77aadd", "#ffaabb", "#99ddff"),
    *("#aaaa00", "#882255", "#332288", "#117733", "#aa4499"),
)
"""For categories that fill the whole map."""
LIGHT_TO_DARK = ("#e2f59b", "#9bdb9f", "#52b9b9", "#2496c1", "#2456a4", "#0c1e5c")
WARM = [colour for _, colour in FREQUENCY_CLASSES.values()]
HOMES_CLASSES = {
    0.5: ("Up to 0.5", WARM[0]),
    2: ("0.5 to 2", WARM[1]),
    5: ("2 to 5", WARM[2]),
    20: ("5 to 20", WARM[3]),
    50: ("20 to 50", WARM[4]),
    1e9: ("Over 50", WARM[5]),
}
"""As `FREQUENCY_CLASSES`, for the homes on a cell. Green would read as protected land."""
INK, MUTED = "#1c2430", "#56606e"
UNCHANGED = "#f3f2ee"
QUIET_BY_ROLE = {
    "open": ("#efe9cf", "#d5e3c0", "#e2d3b8"),
    "fixed": ("#dcd6e6", "#bfb5d1", "#d9c9c4"),
    "ignored": ("#ffffff",),
}
WATER = "#b5d5ea"
BY_CONVENTION = {
    r"(open )?(water|lake|river|sea)s?( ?bod(y|ies))?$": WATER,
    r".*(urban|built|resid|hous)": "#d55e00",
    r".*(forest|wood|evergreen)": "#009e73",
    r".*(crop|farm|agri|arable)": "#f0e442",
}
"""Readers expect these colours of classes with such names."""


def frequency_class(frequency: np.ndarray) -> np.ndarray:
    """Positions in `FREQUENCY_CLASSES`, and -1 for never.

    >>> frequency_class(np.array([0, 0.001, 0.2, 0.21, 1])).tolist()
    [-1, 0, 1, 2, 5]
    """
    return class_of(frequency, FREQUENCY_CLASSES)


def class_of(values: np.ndarray, tops: Iterable[float]) -> np.ndarray:
    """Each class reaches from above the top of the one before up to its own, and -1 is for 0."""
    return np.searchsorted([0, *tops][:-1], values).astype(np.int8) - np.int8(1)


def class_colours(scheme: ClassScheme) -> list[str]:
    """The study's own colours; else strong ones for the classes that can take land."""
    chosen: list[str | None] = []
    for land_class in scheme.classes:
        usual = _conventional_colour(land_class)
        chosen.append(land_class.color or (None if usual in chosen else usual))
    quiet = {role: cycle(colours) for role, colours in QUIET_BY_ROLE.items()}
    strong = cycle([colour for colour in DISTINCT if colour not in chosen] or DISTINCT)
    return [
        colour or next(quiet.get(land_class.role, strong))
        for colour, land_class in zip(chosen, scheme.classes, strict=True)
    ]


def is_water(land_class: LandClass) -> bool:
    return _conventional_colour(land_class) == WATER


def year_classes(first: int, last: int) -> list[tuple[int, str, str]]:
    """The last year, label and colour of each of a few equal periods after `first`."""
    length = -(-(last - first) // (len(LIGHT_TO_DARK) - 1))
    spans = [(year, min(year + length - 1, last)) for year in range(first + 1, last + 1, length)]
    return [
        (b, f"{a} to {b}" if b > a else str(a), colour)
        for (a, b), colour in zip(spans, LIGHT_TO_DARK[::-1], strict=False)
    ]


def rgb(colour: str) -> tuple[int, ...]:
    return tuple(bytes.fromhex(colour[1:]))


def _conventional_colour(land_class: LandClass) -> str | None:
    name = label_key(land_class.name).replace("_", " ")
    colour = next((c for words, c in BY_CONVENTION.items() if re.match(words, name)), None)
    return colour if colour == WATER or land_class.role not in QUIET_BY_ROLE else None
