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
lazy from openpyxl import load_workbook

from parcelca.errors import InputError, listed, suggestion
from parcelca.factors.classes import spelling
from parcelca.runtime.memory import check_fits

MOST_BYTES = 50_000_000
WORKBOOKS = (".xlsx", ".xlsm")
TOP_ROWS = 30
"""Those that show a table's width and its delimiter."""
GROUPING = r"(?<=\d)[\s'\u2019](?=\d{3}(?!\d))"
FROM_FULL_WIDTH = {0xFF00 + n: 0x20 + n for n in range(1, 95)}
"""Digits and marks, as East Asian keyboards type them."""
ERROR_VALUE = r"#[^\W\d]\S*|#+|#[¡¿]\S+|Err:\d+"
"""What a formula leaves when it fails, such as #DIV/0!, in any language."""


class SeveralSheetsError(InputError):
    def __init__(self, names: list[str]) -> None:
        super().__init__(
            f'the sheets {listed(names)} all hold a table. Choose one with sheet = "...".'
        )
        self.names = names


class MergedText(str):
    """The value of a merged range, as it stands in each of its cells."""


def heading(text: object) -> str:
    """What all spellings of a column's name share.

    >>> heading(" Gain (ha) "), heading("Homes (%)")
    ('gain_ha', 'homes_percent')
    """
    return re.sub(r"[\W_]+", "_", spelling(text).replace("%", " percent")).strip("_")


def read_table(path: Path, key: str, sheet: str | None, encoding: str | None) -> pd.DataFrame:
    """The rows under the header that names the column `key`, by line number. Blanks are ""."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"it is over {MOST_BYTES // 10**6} MB: too large for such a table.")
    if (table := _read_rows(path, key, sheet, encoding)) is None:
        raise InputError(f"no row has a column called '{key}' beside others. Add that header.")
    return table


def read_roll(path: Path, key: str, sheet: str | None, encoding: str | None) -> pd.DataFrame:
    """A table of any size, with None for blanks. Without `key` the first full row is the header."""
    check_fits(30 * path.stat().st_size, "the table", "Cut it down to the study area.")
    for name in dict.fromkeys([heading(key), ""]):
        if (table := _read_rows(path, name, sheet, encoding)) is not None:
            is_shifted = (table.iloc[:, -1] != "") & (table.columns[-1] == "")
            if is_shifted.any() and path.suffix.lower() not in WORKBOOKS:
                raise InputError(
                    f"row {is_shifted.idxmax()} has more values than the header has names. Put "
                    "text that holds the delimiter in quotes, or name the last column."
                )
            return table.mask(table == "", None).reset_index(drop=True)
    raise InputError("it has no header that names two or more columns. Add one.")


def _read_rows(path: Path, key: str, sheet: str | None, encoding: str | None) -> Any:
    is_workbook = path.suffix.lower() in WORKBOOKS
    return _read_workbook(path, key, sheet) if is_workbook else _read_csv(path, key, encoding)


def decimal_mark(cells: Iterable[object]) -> str | None:
    """The mark that the numbers of a table show they use; None if they leave it open.

    >>> decimal_mark(["1,250", "0,5"]), decimal_mark(["1,250.5"]), decimal_mark(["1,250"])
    (',', '.', None)
    """
    for cell in cells:
        text = cell.translate(FROM_FULL_WIDTH) if isinstance(cell, str) else ""
        for number in re.findall(r"[\d.,]*\d", text):
            marks = re.findall("[.,]", number)
            if len(marks) > 1 and len(set(marks)) == 1:
                return "." if marks[0] == "," else ","
            if marks and not re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number):
                return marks[-1]
    return None


def parse_number(cell: object, decimal: str) -> float | None:
    """None if the cell holds no number with that decimal mark.

    >>> parse_number("1.250,5", ","), parse_number("1 250", "."), parse_number("5%", ".")
    (1250.5, 1250.0, None)
    """
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(cell)
    text = re.sub(GROUPING, "", str(cell).translate(FROM_FULL_WIDTH)).replace("\u2212", "-")
    point, group = (",", r"\.") if decimal == "," else (r"\.", ",")
    digits = rf"(?={point}?\d)(\d*|\d{{1,3}}({group}\d{{3}})+)({point}\d*)?"
    if not re.fullmatch(rf"[+-]?{digits}([eE][+-]?\d\d?)?", text):
        return None
    return float(re.sub(group, "", text).replace(",", "."))


def _read_csv(path: Path, key: str, encoding: str | None) -> pd.DataFrame | None:
    try:
        lines = path.read_text(encoding=encoding or "utf-8-sig").split("\n")
        marks = ",;\t|"
        if not key:  # The delimiter is the mark that most lines have.
            marks = max(marks, key=lambda m: sum(m in line for line in lines[:TOP_ROWS]))
        for mark in marks:
            rows = list(csv.reader([*lines, ""], delimiter=mark, skipinitialspace=True))
            table = _under_header([[cell.strip() for cell in row] for row in rows], key)
            if table is not None:
                if rows[-1]:
                    raise InputError(f"row {len(rows)}: a quotation mark is never closed.")
                # Where commas part the values, a spreadsheet writes decimal points.
                table.attrs["decimal"] = "." if mark == "," else None
                return table
    except (UnicodeError, LookupError, OSError, csv.Error) as error:
        raise InputError(
            f"it cannot be read as text ({error}). Save it as CSV UTF-8 or xlsx, or name its "
            'encoding, as in encoding = "cp1252".'
        ) from None
    return None


def _read_workbook(path: Path, key: str, chosen: str | None) -> pd.DataFrame | None:
    # Not through pandas, which makes blanks of error values and of merged cells.
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # On styles.
            book, formulas = load_workbook(path, data_only=True), load_workbook(path)
    except (BadZipFile, KeyError, ValueError, OSError, SyntaxError) as error:
        raise InputError(f"it cannot be read as a workbook ({error}).") from None
    if chosen is not None and chosen not in book:
        raise InputError(f"it has no sheet '{chosen}'. {suggestion(chosen, book.sheetnames)}")
    tables = {
        sheet.title: table
        for sheet in book.worksheets
        if chosen in (None, sheet.title)
        and (table := _under_header(_shown(sheet, formulas[sheet.title]), key)) is not None
    }
    if len(tables) > 1:
        raise SeveralSheetsError(list(tables))
    for name, table in tables.items():
        if hidden := [row for row in table.index if book[name].row_dimensions[row].hidden]:
            raise InputError(
                f"it has hidden or filtered rows: {listed(hidden)}. Show them if they count, "
                "and delete them if they do not."
            )
        return table
    return None


def _shown(sheet: Any, formulas: Any) -> list[list[Any]]:
    """A sheet's rows, with text for all that is stored as a plain number or blank but is none."""

    def shown(cell: Any) -> Any:
        if cell.value is None:  # Perhaps a formula that was never calculated.
            return (cell.data_type == "n" and formulas[cell.coordinate].value) or ""
        if cell.data_type == "n" and re.search(r'%(?=(?:[^"]*"[^"]*")*[^"]*$)', cell.number_format):
            return f"{cell.value * 100:g}%"
        return cell.value.strip() if isinstance(cell.value, str) else cell.value

    rows = [[shown(cell) for cell in row] for row in sheet.iter_rows()]
    for merged in sheet.merged_cells.ranges:
        text = MergedText(rows[merged.min_row - 1][merged.min_col - 1])
        for row, column in merged.cells:
            rows[row - 1][column - 1] = text
    return rows


def _under_header(rows: list[list[Any]], key: str) -> pd.DataFrame | None:
    """Of a header of several rows, the last names the columns."""
    width = max((sum(cell != "" for cell in row) for row in rows[:TOP_ROWS]), default=0)

    def is_header(row: list[Any]) -> bool:
        names = {*map(heading, row)} - {""}
        return len(names) > 1 and (key in names if key else len(names) > 0.7 * width)

    for at, row in enumerate(rows):
        if is_header(row) and not (key and any(map(is_header, rows[at + 1 : at + 2]))):
            columns = dict(enumerate(zip_longest(*rows[at:], fillvalue="")))
            table = pd.DataFrame(columns, range(at + 1, len(rows) + 1), dtype=object)
            table = table.loc[(table != "").any(axis=1), (table != "").any(axis=0)]
            return table.iloc[1:].set_axis([str(name) for name in table.iloc[0]], axis=1)
    return None
