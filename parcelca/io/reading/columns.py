"""The columns of a layer or table, as labels or as numbers."""

import re
from collections.abc import Iterable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from parcelca.errors import InputError, listed, suggestion
from parcelca.factors.classes import match_labels
from parcelca.factors.drivers import MOST_LEVELS
from parcelca.io.reading.spreadsheet import ERROR_VALUE, FROM_FULL_WIDTH, decimal_mark, parse_number


def column_of(layer: pd.DataFrame, name: str | None) -> Any:
    columns = layer.columns.drop(getattr(layer, "active_geometry_name", None) or [])
    if name is None:
        raise InputError(
            f'say which column to use, as in column = "...". It has {listed(columns)}.'
        )
    if name not in columns:
        raise InputError(f"it has no column '{name}'. {suggestion(name, columns)}")
    if isinstance(column := layer[name], pd.DataFrame):
        raise InputError(f"it has several columns called '{name}'. Rename all but one.")
    # GeoJSON may hold lists, and Python anything.
    return column.map(_as_label, na_action="ignore") if column.dtype == object else column


def _as_label(value: Any) -> Any:
    return value if isinstance(value, str | int | float | np.number | np.bool_) else str(value)


def has_shapes(table: pd.DataFrame) -> bool:
    return isinstance(table, gpd.GeoDataFrame) and not table.geometry.isna().all()


def is_blank(column: pd.Series) -> np.ndarray:
    return (column.isna() | (column.astype(str).str.strip() == "")).to_numpy(bool)


def match_rows(column: Any, known: Iterable[object]) -> np.ndarray:
    """As `match_labels`, for the many rows of a column. Missing values match nothing."""
    position, labels = pd.factorize(column)
    return np.append(match_labels(labels, known), -1)[position]


def as_amounts(column: pd.Series, decimal: str = ".") -> np.ndarray:
    """Numbers, also from text with a currency or grouped digits. NaN for the rest.

    `decimal` is the mark unless the numbers show which it is.
    """
    position, values = pd.factorize(column)
    cells = [v.strip(" \xa0$€£") if isinstance(v, str) else v for v in values.tolist()]
    decimal = decimal_mark(cells) or decimal
    return np.array([*(parse_number(cell, decimal) for cell in cells), None], float)[position]


def amounts_in(rows: pd.DataFrame, name: str) -> np.ndarray:
    """Homes, values or floor areas."""
    column = column_of(rows, name)
    amounts = as_amounts(column, rows.attrs.get("decimal") or _mark_of_amounts(column))
    if (is_text := np.isnan(amounts) & ~is_blank(column)).sum() > np.isfinite(amounts).sum():
        raise InputError(f"'{name}' must hold numbers, not {listed(column[is_text].unique(), 3)}.")
    return amounts


def _mark_of_amounts(column: pd.Series) -> str:
    """95.000 beside 800 is in thousands: a format that pads the one would pad the other."""
    texts = [value for value in column.unique() if isinstance(value, str)]
    numbers = re.findall(r"[\d.,]*\d", " ".join(texts))
    if decimal_mark(texts) or not any(re.search(r"\.\d\d0$", number) for number in numbers):
        return "."
    if not any(number.isdigit() for number in numbers):
        raise InputError(
            f"the points in '{column.name}' may mark decimals or thousands, as in {numbers[0]}. "
            "Save it with neither."
        )
    return ","


def as_measurements(values: pd.Index) -> np.ndarray | None:
    """A text column's distinct values as numbers, or dates as years. None for categories.

    >>> as_measurements(pd.Index(["0,5", "12", "#DIV/0!"])), as_measurements(pd.Index(["1", "2"]))
    (array([ 0.5, 12. ,  nan]), None)
    """
    text = values.astype(str).str.translate(FROM_FULL_WIDTH).str.strip(" \xa0$€£¥%")
    dates = text.str.extract(r"^((?:1[5-9]|20)\d\d)[-/][01]\d[-/][0-3]\d(?:$|[ T])", expand=False)
    if (dates.notna() | (text == "")).all():
        return dates.astype(float).to_numpy()
    is_error = text.map(lambda cell: bool(re.fullmatch(ERROR_VALUE, cell))).to_numpy(bool)
    filled = text[text.str.contains(r"\d") & ~is_error]
    decimal = decimal_mark(filled)
    numbers = np.array([parse_number(cell, decimal or ".") for cell in text], float)
    found = numbers[~np.isnan(numbers)]
    are_codes = len(found) < len(filled) or filled.str.match(r"0\d").any()
    are_measured = len(found) > MOST_LEVELS or is_error.any() or (found % 1).any()
    if are_codes or not are_measured or 2 * len(found) < len(text):
        return None
    if decimal is None and (found % 1).any() and not filled.str.contains("[.,]").all():
        raise InputError("its points may mark decimals or thousands. Store it as numbers.")
    return numbers
