"""Lengths, areas and densities that are typed with their unit, as zoning by-laws give them."""

import re
from typing import Any

FOOT, ACRE, HECTARE = 0.3048, 4046.8564224, 10_000.0

IMPERIAL = r"(?<![a-z])((sq)?f(ee|oo)?t|s\W?f|ac(res?)?)(?![a-z])|'"
"""Finds such a unit in a text in lower case."""

Units = dict[str, float]
"""By the pattern of its spellings, a unit's size."""
METRES: Units = {"m|met(er|re)s?": 1, "km": 1000, "ft|feet|foot": FOOT, "mi|miles?": 5280 * FOOT}
SQUARE_METRES: Units = {
    "m2|sq(uare)?(m|met(er|re)s?)": 1,
    "ha|hectares?": HECTARE,
    "ft2|sf|sq(uare)?(ft|feet|foot)": FOOT**2,
    "ac|acres?": ACRE,
}
PER_HECTARE: Units = {
    f"(homes|dwellings?|du)?(units)?(per)?({area})": HECTARE / size
    for area, size in (("ha|hectare", HECTARE), ("ac|acre", ACRE))
}


def size_of(unit: str, units: Units) -> float | None:
    """None if it is no such unit.

    >>> round(size_of("Sq. Ft.", SQUARE_METRES), 4), size_of("ft", SQUARE_METRES)
    (0.0929, None)
    """
    letters = re.sub(r"[\W_]", "", unit.casefold().replace("²", "2").replace("'", "ft"))
    return next((size for name, size in units.items() if re.fullmatch(name, letters)), None)


def split_unit(text: str) -> tuple[str, str]:
    """
    >>> split_unit("40,000 sq ft"), split_unit("12")
    (('40,000', 'sq ft'), ('12', ''))
    """
    found = re.fullmatch(r"\s*([-+]?[\d.,\s]*\d(?:[eE][-+]?\d+)?)\s*(.*?)\s*", text)
    return (found[1], found[2]) if found else (text, "")


def in_units(value: Any, units: Units, default: float | None = 1.0) -> Any:
    """A number in the `default` unit, or text with its own. What is neither is left as it is.

    >>> in_units("1,000 ft", METRES), in_units(2, SQUARE_METRES, HECTARE)
    (304.8, 20000.0)
    """
    size = default
    if isinstance(value, str):
        number, unit = split_unit(value)
        size = size_of(unit, units) if unit else default
        if (unit and not size) or not re.fullmatch(
            r"[-+]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?", number
        ):
            raise ValueError(f"'{value}' is no number with a unit that fits here.")
        value = float(number.replace(",", "") or "nan")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if size is None:
        raise ValueError(
            f'{value:g} has no unit. Write it like "4000 m2", "1 acre" or "4 per acre".'
        )
    return value * size
