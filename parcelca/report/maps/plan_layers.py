"""Maps of homes and constraints."""

from collections.abc import Callable

import numpy as np

from parcelca.errors import InputError, suggestion
from parcelca.io.writing import palette
from parcelca.report import wording
from parcelca.report.differences import describe_changes
from parcelca.report.maps import layers
from parcelca.report.maps.layers import DIFFERENCE_CLASSES, Layer, ResultMap, signed_classes

HOMES_BORDERS = (0.2, 1, 5)
HOMES_DIFFERENCES = (
    *("Over 5 fewer", "1 to 5 fewer", "0.2 to 1 fewer"),
    *("0.2 to 1 more", "1 to 5 more", "Over 5 more"),
)
CONSTRAINED_SHARES = {
    0.25: ("Up to 25%", "#e2f59b"),
    0.5: ("25 to 50%", "#9bdb9f"),
    0.99: ("Over 50%", "#55ad6a"),
    1.0: ("All of it", "#1d6335"),
}


def layer_named(name: str, mapped: ResultMap) -> Layer:
    """The maps that `plot`, `print_map` and `[output]` offer."""
    offered: dict[str, Callable[[ResultMap], Layer]] = {
        "frequency": layers.frequency,
        "simulated": layers.consensus,
        "example": layers.example,
        "agreement": layers.agreement,
        "homes": new_homes,
        "capacity": capacity,
        "constraints": constraints,
    }
    if name not in offered:
        raise InputError(f"there is no map '{name}'. {suggestion(name, offered)}")
    return offered[name](mapped)


def new_homes(mapped: ResultMap) -> Layer:
    unit = wording.unit(mapped.result)
    return _homes_layer(
        mapped,
        "homes_new",
        f"New homes on each {unit}, {mapped.first} to {mapped.last}",
        f"The mean of {wording.counted(mapped.runs, 'run')}. A {unit} that gets ten homes in one "
        "run of ten counts one.",
    )


def capacity(mapped: ResultMap) -> Layer:
    return _homes_layer(
        mapped,
        "capacity_available",
        f"Room for more homes in {mapped.first}",
        "What the rules allow on open land, and on built parcels that may be redeveloped. It is a "
        "limit, and no forecast.",
    )


def _homes_layer(mapped: ResultMap, column: str, title: str, sentence: str) -> Layer:
    if not mapped.has_homes:
        raise InputError("a map of homes needs the table [homes] in the study.")
    homes = mapped.column(column)
    codes = palette.class_of(homes, palette.HOMES_CLASSES)
    classes, legend = list(palette.HOMES_CLASSES.values()), f"Homes a {wording.unit(mapped.result)}"
    if not (codes == 0).any():  # Capacity comes in whole homes on parcels.
        classes[0] = "", classes[0][1]
    return Layer(codes, classes, legend, title, sentence, amounts=homes, amount_title="homes")


def homes_difference(base: ResultMap, scenario: ResultMap, name: str) -> Layer:
    change, moved = _change_in_homes(base, scenario), describe_homes_moved(base, scenario)
    return Layer(
        signed_classes(change, HOMES_BORDERS),
        [(label, c) for label, (_, c) in zip(HOMES_DIFFERENCES, DIFFERENCE_CLASSES, strict=True)],
        f"Homes a {wording.unit(base.result)}",
        f"Where homes move under “{name}”",
        f"{describe_changes(base.result, scenario.result)} {moved}".strip(),
        amounts=change,
        amount_title="homes",
        undrawn=("Up to 0.2 fewer", "Up to 0.2 more"),
    )


def describe_homes_moved(base: ResultMap, scenario: ResultMap) -> str:
    change = _change_in_homes(base, scenario)
    fewer, more = (wording.homes(abs(change.sum(where=side))) for side in (change < 0, change > 0))
    return (
        f"Purple land gets {fewer} fewer homes than in the base study, and orange land {more} more."
    )


def _change_in_homes(base: ResultMap, scenario: ResultMap) -> np.ndarray:
    return (scenario.column("homes_new") - base.column("homes_new")).round(6)


def constraints(mapped: ResultMap) -> Layer:
    lost = mapped.hectares - mapped.column("buildable_ha")
    share = np.where(mapped.scheme.gives[mapped.start], lost / mapped.hectares, 0).round(6)
    return Layer(
        palette.class_of(share, CONSTRAINED_SHARES),
        list(CONSTRAINED_SHARES.values()),
        f"Share of the {wording.unit(mapped.result)}",
        f"Land that cannot be built on in {mapped.first}",
        "Hatched land lies under a constraint or is protected. The colours show how much that "
        f"takes of each {wording.unit(mapped.result)} that could otherwise change.",
        amounts=lost,
    )
