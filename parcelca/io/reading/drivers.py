"""From the study's drivers to one value for each cell."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from parcelca.config.sources import DriverEntry
from parcelca.errors import InputError, Problems
from parcelca.factors.drivers import MOST_LEVELS, Drivers
from parcelca.io.reading.layers import LayerReader, prevailing_label
from parcelca.space.parcels import ParcelSpace
from parcelca.space.shares import Shares
from parcelca.space.streets import distance_to_streets

NO_VALUE = "(none)"


def read_drivers(
    entries: Mapping[str, DriverEntry], reader: LayerReader, notes: list[str]
) -> Drivers:
    drivers: dict[str, np.ndarray | pd.Categorical] = {}
    problems = Problems()
    for name, entry in entries.items():
        if entry.shape is not None and not reader.space.has_form:
            notes.append(f"Driver '{name}' is left out: a grid's cells all have the same shape.")
            continue
        needed = "polygon" if entry.distance_to is None else "geometry"
        with problems.collect(), reader.about(f"drivers.{name}", entry, notes, needed):
            values = _values(entry, reader)
            if isinstance(values, Shares):
                drivers[name] = _categories(name, values, notes)
                are_digits = values.values.astype(str).str.fullmatch(r"0|[1-9]\d*").all()
                if are_digits and not entry.categorical:
                    notes.append(f"Driver '{name}' holds digits as text, taken for categories.")
            else:
                values = _without_gaps(name, values, reader, notes)
                drivers[name] = with_additions(name, values, entry, reader, notes)
    problems.raise_any()
    return drivers


def with_additions(
    name: str, metres: Any, entry: DriverEntry, reader: LayerReader, notes: list[str]
) -> np.ndarray:
    """A driver's distances, where the features that it adds are no nearer."""
    for source in entry.add:
        with reader.about(f"drivers.{name}.add", source, notes, "geometry"):
            added = reader.space.distance_to(reader.nearby(source).geometry)
            metres = np.minimum(metres, added.astype(np.float32))
    return metres


def _values(entry: DriverEntry, reader: LayerReader) -> np.ndarray | Shares:
    if entry.shape is not None:
        return reader.space.form(entry.shape)
    if entry.distance_to is not None:
        return reader.space.distance_to(reader.nearby(entry).geometry)
    if entry.distance_to_streets:
        if not isinstance(reader.space, ParcelSpace):
            raise InputError("a grid shows no streets. Use distance_to with a layer of roads.")
        return distance_to_streets(reader.space, _are_streets(reader))
    if entry.cover is not None:
        return reader.cover(entry)
    return reader.shares(entry) if entry.categorical else reader.numbers(entry)


def _are_streets(reader: LayerReader) -> np.ndarray:
    """The cells that are ignored on the first map, which cannot be later than the start."""
    scheme, maps = reader.findings.scheme, reader.findings.maps
    if scheme is None or not maps:
        return np.zeros(reader.space.size, bool)
    return scheme.having("ignored")[maps[min(maps)]]


def _categories(name: str, shares: Shares, notes: list[str]) -> pd.Categorical:
    categories = prevailing_label(shares, gaps_compete=True)
    if categories.isna().all():
        raise InputError("it has no value on any cell.")
    if (levels := len(categories.categories)) > MOST_LEVELS:
        notes.append(
            f"Driver '{name}' has {levels:,} categories; only the {MOST_LEVELS} commonest are "
            "told apart."
        )
    if categories.isna().any():
        return categories.set_categories(categories.categories.union([NO_VALUE])).fillna(NO_VALUE)
    return categories


def _without_gaps(
    name: str, values: np.ndarray, reader: LayerReader, notes: list[str]
) -> np.ndarray:
    # Single precision also drops the noise by which a square parcel differs from a pixel.
    with np.errstate(over="ignore"):
        values = values.astype(np.float32)
    gaps = ~np.isfinite(values)
    if gaps.all():
        raise InputError("it has no value on any cell.")
    if gaps.any():
        reader.flag(f"no value of '{name}'", gaps)
        values[gaps] = np.median(values[~gaps])
        notes.append(f"Cells without a value of '{name}', given its median: {gaps.sum():,}.")
    return values
