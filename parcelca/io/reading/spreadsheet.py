"""A table as a spreadsheet saves it: under a title, with empty rows, in any number format."""

import csv
import re
import warnings
from collections.abc import Iterable
from itertools import zip_longest
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from parcelca.errors import InputError, listed, suggestion
from parcelca.factors.classes import label_key

MOST_BYTES = 50_000_000
GROUPING = r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))"


def heading(text: object) -> str:
    """What all spellings of a column's name share.

    >>> heading(" Gain (ha) ")
    'gain_ha'
    """
    return re.sub(r"[\W_]+", "_", label_key(text)).strip("_")


def read_sheet(
    path: Path, first_column: str, sheet: str | None, encoding: str | None
) -> pd.DataFrame:
    """The rows under the first that names `first_column`, by line number. Blanks are ""."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(
            f"it is over {MOST_BYTES // 10**6} MB, which is too large for such a table."
        )
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        readings = _sheets(path, sheet)
    else:
        lines = _text(path, encoding).splitlines(keepends=True)
        readings = {mark: _split(lines, mark) for mark in ",;\t|"}
    tables = {name: _under_header(rows, first_column) for name, rows in readings.items()}
    found = {name: table for name, table in tables.items() if table is not None}
    if not found:
        raise InputError(
            f"no row has a column called '{first_column}' beside others. Add that header."
        )
    if len(found) > 1 and path.suffix.lower().startswith(".xls"):
        raise InputError(
            f'the sheets {listed(found)} all hold a table. Choose one with sheet = "...".'
        )
    how, table = next(iter(found.items()))
    if how == ",":  # Where commas part the values, a spreadsheet writes decimal points.
        table.attrs["decimal"] = "."
    return table


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark that the numbers of a table show they use; None if they leave it open.

    >>> decimal_mark(["1,250", "0,5"]), decimal_mark(["1,250.5"]), decimal_mark(["1,250"])
    (',', '.', None)
    """
    for cell in cells:
        for number in re.findall(r"[\d.,]*\d", cell) if isinstance(cell, str) else ():
            marks = re.findall("[.,]", number)
            if len(marks) > 1 and len(set(marks)) == 1:
                return "." if marks[0] == "," else ","
            if marks and not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
                return marks[-1]
    return None


def number(cell: object, decimal: str | None) -> float:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(cell)
    text = re.sub(GROUPING, "", str(cell)).replace("\u2212", "-")
    if decimal is None and re.fullmatch(r"[+-]?\d+[.,]\d+", text):
        raise InputError(
            f"'{cell}' may have decimals or thousands. Say which mark is the decimal one, as in "
            'decimal = ",".'
        )
    point, group = (",", r"\.") if decimal == "," else (r"\.", ",")
    if not re.fullmatch(
        rf"[+-]?(?={point}?\d)(\d*|\d{{1,3}}({group}\d{{3}})+)({point}\d*)?([eE][+-]?\d\d?)?", text
    ):
        raise InputError(
            f"'{cell}' is not a number{f' with the decimal mark {decimal!r}' * bool(decimal)}."
        )
    return float(re.sub(group, "", text).replace(",", "."))


def _text(path: Path, encoding: str | None) -> str:
    try:
        return path.read_text(encoding=encoding or "utf-8-sig")
    except (UnicodeError, LookupError, OSError) as error:
        raise InputError(
            f"it cannot be read as text ({error}). Save it as CSV UTF-8 or xlsx, or name its "
            'encoding, as in encoding = "cp1252".'
        ) from None


def _split(lines: list[str], delimiter: str) -> list[list[Any]]:
    try:
        return list(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _sheets(path: Path, chosen: str | None) -> dict[str, list[list[Any]]]:
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # On styles.
            sheets = pd.read_excel(path, None, header=None, engine="openpyxl", na_filter=False)
            typed = pd.read_excel(
                path, None, header=None, engine="openpyxl", engine_kwargs={"data_only": False}
            )
    except (BadZipFile, KeyError, ValueError, OSError) as error:
        raise InputError(f"it cannot be read as a workbook ({error}).") from None
    if chosen is not None and chosen not in sheets:
        raise InputError(f"it has no sheet '{chosen}'. {suggestion(chosen, sheets)}")
    # A formula that was never calculated has no value. Its text is then refused as no number.
    return {
        name: s.reindex_like(typed[name])
        .astype(object)
        .replace("", None)
        .fillna(typed[name])
        .fillna("")
        .to_numpy()
        .tolist()
        for name, s in sheets.items()
        if chosen in (None, name)
    }


def _under_header(rows: list[list[Any]], first_column: str) -> pd.DataFrame | None:
    for at, row in enumerate(rows):
        if first_column in map(heading, row) and sum(bool(heading(cell)) for cell in row) > 1:
            columns = dict(enumerate(zip_longest(*rows[at:], fillvalue="")))
            table = pd.DataFrame(columns, range(at + 1, len(rows) + 1), dtype=object)
            table = table.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
            table = table.loc[(table != "").any(axis=1), (table != "").any(axis=0)]
            return table.iloc[1:].set_axis([str(name) for name in table.iloc[0]], axis=1)
    return None
