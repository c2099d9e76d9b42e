"""A past map from today's use and the year in which each parcel was built on."""

import numpy as np
import pandas as pd

from parcelca.config.sources import DatedMap
from parcelca.errors import InputError, listed
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.io.reading.layers import LayerReader


def past_use(
    year: int, source: DatedMap, reader: LayerReader, scheme: ClassScheme, notes: list[str]
) -> pd.Series:
    """Each row's label in `year`. Only classes that take land are turned back."""
    use = reader.column(source).astype(object)
    built = years_in(reader.column(source.model_copy(update={"column": source.year_built})))
    if np.isnan(built).all():
        raise InputError(f"the column '{source.year_built}' holds no year, such as 1987.")
    stay = {
        label_key(c) for k in np.flatnonzero(~scheme.takes[:-1]) for c in scheme.classes[k].codes
    }
    position, labels = pd.factorize(use)
    can_turn = np.array([*(label_key(label) not in {*stay, ""} for label in labels), False])[
        position
    ]
    if undated := int((can_turn & np.isnan(built)).sum()):
        note = f"Rows without a year in '{source.year_built}', which keep today's use: {undated:,}."
        notes += [note] * (note not in notes)
    return use.mask(can_turn & (built > year), _before(source, scheme))


def years_in(column: pd.Series) -> np.ndarray:
    """The year in each number, date or text; NaN for the 0 or 9999 of a building of unknown age.

    >>> years_in(pd.Series([1987, "c. 1900", "31/12/2004", "20040131", 0, 9999, None])).tolist()
    [1987.0, 1900.0, 2004.0, 2004.0, nan, nan, nan]
    """
    position, values = pd.factorize(column)
    found = pd.Series(values, dtype=object).astype(str).str.extract(r"(?<!\d)(1\d{3}|20\d\d)")
    return np.append(found[0].astype(float), np.nan)[position]


def _before(source: DatedMap, scheme: ClassScheme) -> object:
    open_classes = [c for c in scheme.classes if c.role == "open"]
    named = [c for c in scheme.classes if label_key(c.name) == label_key(source.before)]
    if source.before is not None:
        return named[0].codes[0] if named else source.before
    if len(open_classes) != 1:
        hint = f" The open classes are {listed(c.name for c in open_classes)}." * bool(open_classes)
        raise InputError(f'say what land was until it was built on, as in before = "vacant".{hint}')
    return open_classes[0].codes[0]
