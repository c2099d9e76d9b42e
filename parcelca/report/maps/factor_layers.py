"""Maps of what goes into a simulation: zoning, drivers, and what the model gives for each cell."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from parcelca.config.sources import DriverEntry
from parcelca.io.writing import palette
from parcelca.report import wording
from parcelca.report.maps.layers import Categories, Layer, ResultMap

SHAPE_UNITS = {"area": "ha", "perimeter": "m", "width": "m"}
SHARE = "% covered"
CELLS_FOR_QUANTILES = 100_000
OF_MODEL = "The fitted model's score at the start. It has no unit."
REASONS = ("raises", "lowers")
"""The model's columns that name a driver, and are no factor themselves."""


class Factor(NamedTuple):
    name: str
    description: str
    unit: str
    values: Any
    """Numbers or categories, for each cell that is drawn."""

    @property
    def numbers(self) -> np.ndarray:
        """In its unit."""
        return self.values.astype(float) * (100 if self.unit == SHARE else 1)

    def word(self, value: float, digits: int = 3) -> str:
        space = "" if self.unit.startswith(("%", "°")) else " "
        return f"{wording.figure(value, digits)}{space}{self.unit}".strip()


def list_factors(mapped: ResultMap) -> list[Factor]:
    def pick(values: Any) -> Any:
        values = values[mapped.cells]
        return values if pd.api.types.is_numeric_dtype(values) else pd.Categorical(values)

    result, zoning = mapped.result, mapped.result.inputs.zoning
    found = [
        Factor(*_described(name, result.study.drivers.get(name)), pick(values))
        for name, values in result.inputs.conditions.drivers.items()
    ]
    drivers = {factor.name for factor in found}
    for column, values in result.model_columns.items():
        if column not in REASONS:
            name = wording.plain(column)  # A page tells its maps apart by their names.
            name = f"{name}, fitted" if name in drivers else name
            found.append(Factor(name, OF_MODEL, "", pick(values)))
    if zoning.names:
        names = [
            f"{name} (protected)" if is_protected else str(name)
            for name, is_protected in zip(zoning.names, zoning.protected, strict=False)
        ]
        code, labels = pd.factorize(pd.Series([*names, None]))
        zones = pd.Categorical.from_codes(code[mapped.zone], labels)
        found.insert(0, Factor("Zoning rules", "The zones that apply to each place.", "", zones))
    return found


def factor_layer(mapped: ResultMap, factor: Factor) -> Layer:
    name, description, _, values = factor
    counts = mapped.scheme.visible[mapped.start] & pd.notna(values)
    if isinstance(values, pd.Categorical):
        codes, categories = _by_category(values, counts, mapped.hectares)
    else:
        codes, categories = _by_quantile(factor, counts, mapped.hectares)
        description += " Darker is higher."
    return Layer(np.where(counts, codes, -1), categories, name, name, description)


def _described(name: str, entry: DriverEntry | None) -> tuple[str, str, str]:
    """A driver's name, what it measures, and its unit where that is known."""
    name = wording.plain(name)
    if entry is not None and (entry.distance_to is not None or entry.distance_to_streets):
        return name, "The distance to the nearest such feature.", "m"
    if entry is not None and entry.cover is not None:
        return name, "The share that is covered.", SHARE
    if entry is not None and entry.shape is not None:
        return name, f"The parcel's {entry.shape}.", SHAPE_UNITS.get(entry.shape, "")
    about = "One of the study's drivers, which may explain where land changes."
    return name, about, entry.unit if entry else ""


def _by_category(
    values: pd.Categorical, counts: np.ndarray, hectares: np.ndarray
) -> tuple[np.ndarray, Categories]:
    """The largest categories have a colour each, and the rest share one."""
    areas = np.bincount(values.codes[counts], hectares[counts], len(values.categories))
    largest = np.argsort(-areas, kind="stable")[: min(len(palette.SOFT), np.count_nonzero(areas))]
    code_of = np.full(len(areas) + 1, len(largest), np.int8)
    code_of[largest] = np.arange(len(largest))
    categories = list(
        zip(map(wording.spaced, values.categories[largest]), palette.SOFT, strict=False)
    )
    rest = np.count_nonzero(areas) - len(largest)
    return code_of[values.codes], [*categories, (f"{rest:,} more" if rest else "", "#999999")]


def _by_quantile(
    factor: Factor, counts: np.ndarray, hectares: np.ndarray
) -> tuple[np.ndarray, Categories]:
    """Classes of about equal weight, with round borders."""
    values = factor.numbers
    cells = np.flatnonzero(counts)[:: len(values) // CELLS_FOR_QUANTILES + 1]
    if not len(cells):
        return np.zeros(len(values), np.int8), []
    # By count the countryside would be one colour, and by area the town.
    sample, weights, colours = values[cells], np.sqrt(hectares[cells]), palette.LIGHT_TO_DARK

    def quantiles(among: np.ndarray, classes: int) -> np.ndarray:
        shares = np.arange(1, classes) / classes
        return np.quantile(sample[among], shares, method="inverted_cdf", weights=weights[among])

    lowest = sample.min()
    borders = quantiles(sample >= lowest, len(colours))
    if borders[1] == lowest < sample.max():  # Many cells at the least value get one class.
        borders = np.append(lowest, quantiles(sample > lowest, len(colours) - 1))
    digits = 2 if len(np.unique(wording.rounded(borders, 2))) == len(np.unique(borders)) else 4
    borders = np.unique(wording.rounded(borders, digits))
    borders = borders[borders < sample.max()]
    text = [factor.word(border, digits) for border in borders]
    labels = [factor.word(lowest)]
    if text:
        labels = [
            f"Up to {text[0]}",
            *(
                f"{wording.figure(a, digits)} to {b}"
                for a, b in zip(borders, text[1:], strict=False)
            ),
            f"Over {text[-1]}",
        ]
    spread = np.linspace(0, len(colours) - 1, len(labels)).round().astype(int)
    categories = [(label, colours[at]) for label, at in zip(labels, spread, strict=True)]
    return np.searchsorted(borders, values).astype(np.int8), categories
