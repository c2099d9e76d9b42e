"""The year in a date, however it is stored."""

import numpy as np
import pandas as pd

from parcelca.errors import InputError, listed
from parcelca.io.reading.spreadsheet import FROM_FULL_WIDTH

YEAR = r"(?<!\d)(1\d{3}|20\d\d)(?:(?:0\d|1[0-2])(?:\d\d){0,4})?(?!\d)"
"""On its own, or at the head of a date such as 20040131."""
GROUPED = "^([12])[,.' \u00a0\u202f]([0-9]{3})$"
"""As a spreadsheet may format it, like any number."""
UNKNOWN_AGE = r"\D*|-?(0+|1|9{3,})(\.0*)?"


def read_years(column: pd.Series) -> np.ndarray:
    """The year in each number, date or text; NaN for the 0 or 9999 of a building of unknown age.

    The size of most numbers tells whether they are years, a spreadsheet's days, or seconds,
    milliseconds and so on since 1970.

    >>> read_years(pd.Series([1987, "c. 1900", "31/12/2004", "20040131", 0, 9999, None])).tolist()
    [1987.0, 1900.0, 2004.0, 2004.0, nan, nan, nan]
    """
    position, values = pd.factorize(column)
    text = pd.Series(values, dtype=object).astype(str).str.translate(FROM_FULL_WIDTH).str.strip()
    text = text.mask(text.str.fullmatch(UNKNOWN_AGE))
    years = text.str.replace(GROUPED, r"\1\2", regex=True).str.extract(YEAR)[0]
    years, numbers = years.astype(float), pd.to_numeric(text, errors="coerce").astype(float)
    rows = np.bincount(position[position >= 0], minlength=len(values))
    large = numbers.abs() >= 1e5
    if (usual := numbers[large].abs().median()) > 1e8 and years[large].isna().mean() > 0.2:
        seconds = numbers / 1000 ** np.searchsorted([2e10, 2e13, 2e16], usual)
        years = years.mask(large, _year_of_day(seconds / 86_400, "1970-01-01"))
    # Days from 1905 to 2099. Round numbers alone, such as 19870, are rather years with a slip.
    is_day = numbers.between(2100, 73_000)
    if rows[is_day].sum() > rows[years.notna()].sum() and (numbers[is_day] % 10).any():
        years = years.mask(numbers.between(1, 73_000), _year_of_day(numbers, "1899-12-30"))
    unread = text.notna() & years.isna()
    if rows[unread].sum() >= rows[years.notna()].sum():
        found = f" It has {listed(text[unread], 3)}: give all four digits." if unread.any() else ""
        raise InputError(f"the column '{column.name}' holds no year, such as 1987.{found}")
    return np.append(years, np.nan)[position]


def _year_of_day(days: pd.Series, origin: str) -> np.ndarray:
    whole = np.floor(days.where(days.abs() < 1e6)).to_numpy().astype("timedelta64[D]")
    dates = np.datetime64(origin) + whole
    return np.where(np.isnat(dates), np.nan, dates.astype("datetime64[Y]").astype(int) + 1970)
