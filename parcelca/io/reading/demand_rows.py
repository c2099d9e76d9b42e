"""From a demand table, long or wide, to one row for each year, region and class."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

import pandas as pd

from parcelca.config.demand import DemandTable, Quantity
from parcelca.errors import InputError, listed, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.io.reading.files import Files
from parcelca.io.reading.spreadsheet import (
    ERROR_VALUE,
    MergedText,
    decimal_mark,
    heading,
    parse_number,
    read_table,
)

QUANTITIES = get_args(Quantity)
# A year, or a date on its first or last day.
YEAR = r"(\d{1,4})(?:-(?:01-01|12-31)(?: 00:00:00)?)?"
LIKE_A_NUMBER = rf"[\W_]*\d(?:[\W\d]|to|ha)*|{ERROR_VALUE}|=.*"


@dataclass(frozen=True)
class DemandRows:
    """A demand table's numbers."""

    rows: pd.DataFrame
    """`year`, `region` and `k` (both as numbers), and the `low` and `high` end of each value."""
    holds: Quantity | None
    """What the numbers are, if the study or the header says."""
    is_by_region: bool


def read_demand_rows(
    table: DemandTable, files: Files, scheme: ClassScheme, regions: pd.Categorical | None
) -> DemandRows:
    is_frame = isinstance(table.file, pd.DataFrame)
    with prefix_errors("demand" if is_frame else f"demand ({table.file})"):
        if is_frame:
            sheet = table.file.reset_index(drop=table.file.index.names == [None])
            sheet = sheet.astype(object).fillna("").rename(columns=str)
        else:
            sheet = read_table(files.path(table.file), "year", table.sheet, table.encoding)
        sheet, remarks = _without_remarks(sheet, scheme)
        note = f"Columns of the demand table taken for remarks: {listed(remarks)}."
        if remarks and note not in files.repairs:
            files.repairs.append(note)
        return _rows_of(sheet, table, scheme, regions)


def _without_remarks(sheet: pd.DataFrame, scheme: ClassScheme) -> tuple[pd.DataFrame, list[str]]:
    """The columns that count, under their plain names, and the names of the others."""
    keys = [heading(name) for name in sheet.columns]
    is_long = "class" in keys
    names = QUANTITIES if is_long else scheme.names
    known = ["year", "region", "class", *map(heading, names)]
    keys = [key if key in known else key.removesuffix("_ha") for key in keys]
    for key, (name, cells) in zip(keys, sheet.items(), strict=True):
        if key in known:
            continue
        is_number = cells[cells != ""].astype(str).str.fullmatch(LIKE_A_NUMBER)
        holds_numbers = is_number.any() and is_number.mean() >= 0.5
        if holds_numbers and not key:
            raise InputError(
                "it has numbers in a column without a name. A row with too many values may hold "
                "an unquoted decimal comma."
            )
        is_mistyped = get_close_matches(key, set(known) - set(keys), cutoff=0.8)
        if is_mistyped or (holds_numbers and not is_long):
            hint = suggestion(key, is_mistyped or names)
            raise InputError(f"its column '{name}' is no class. {hint}")
    kept = [key for key in keys if key in known]
    if len(set(kept)) < len(kept) or "year" not in kept:
        raise InputError(
            f"its columns are {listed(sheet.columns)}. Each needs a name of its own, and one must "
            "be 'year'."
        )
    remarks = [name for name, key in zip(sheet.columns, keys, strict=True) if key not in known]
    return sheet.set_axis(keys, axis=1)[kept], remarks


def _rows_of(
    sheet: pd.DataFrame, table: DemandTable, scheme: ClassScheme, regions: pd.Categorical | None
) -> DemandRows:
    keys = list(sheet.columns)
    if "region" in keys and regions is None:
        raise InputError(
            'it is by region. Say where those lie, as in [regions] column = "district".'
        )
    holds, columns = _value_columns(keys, table.holds, scheme)
    decimal = (
        table.decimal
        or decimal_mark(sheet[list(columns)].to_numpy().ravel())
        or sheet.attrs.get("decimal")
    )
    region_of = {
        label_key(n): at for at, n in enumerate(() if regions is None else regions.categories)
    }

    def entries(row: Any) -> Iterator[tuple[int, int, int, float, float]]:
        year, region = re.fullmatch(YEAR, label_key(row["year"])), label_key(row.get("region", ""))
        if not year:
            text, others = str(row["year"]), {row[column] for column in columns}
            is_footnote = others <= {"", text} and not re.match(r"\W*\d", text)
            if is_footnote or heading(text) in ("total", "sum"):
                return
            raise InputError(f"'{text}' is not a year.")
        if "region" in keys and region not in region_of:
            assert regions is not None
            hint = suggestion(row["region"], regions.categories)
            raise InputError(f"no cell lies in a region '{row['region']}'. {hint}")
        for column, k in columns.items():
            if row[column] != "":
                k = scheme.number(row["class"]) if k is None else k
                yield int(year[1]), region_of.get(region, 0), k, *_range(row[column], decimal)

    found = []
    lines: dict[tuple[int, int, int], object] = {}
    for line, row in zip(sheet.index, sheet.to_dict("records"), strict=True):
        with prefix_errors(f"row {line}"):
            for entry in entries(row):
                if lines.setdefault(entry[:3], line) != line:
                    raise InputError(
                        f"row {lines[entry[:3]]} has the same year and class. Keep one."
                    )
                found.append(entry)
    if not found:
        raise InputError("it has no numbers under its header.")
    rows = pd.DataFrame(found, columns=["year", "region", "k", "low", "high"])
    return DemandRows(rows, holds, "region" in keys)


def _value_columns(
    keys: list[str], holds: Quantity | None, scheme: ClassScheme
) -> tuple[Quantity | None, dict[str, int | None]]:
    """What the numbers are, and by column their class; None where the row names it."""
    if "class" in keys:
        named = [
            quantity for quantity in QUANTITIES if quantity in keys and holds in (None, quantity)
        ]
        if len(named) != 1:
            raise InputError(f"beside 'class' it needs one column out of {listed(QUANTITIES)}.")
        return named[0], {named[0]: None}
    class_of = {heading(name): k for k, name in enumerate(scheme.names)}
    return holds, {key: class_of[key] for key in keys if key not in ("year", "region")}


def _range(cell: object, decimal: str | None) -> tuple[float, float]:
    if isinstance(cell, MergedText):
        raise InputError(f"'{cell}' spans merged cells. Give each cell its own number.")
    ends = (
        re.split(r"\s+to\s+|(?<=\d)\s*(?:[-\u2013]|\.\.)\s*", cell, maxsplit=1)
        if isinstance(cell, str)
        else [cell]
    )
    low, high = (parse_number(end, decimal or ".") for end in (ends[0], ends[-1]))
    if low is None or high is None:
        mark = f" with the decimal mark '{decimal}'" if decimal else ""
        raise InputError(f"'{cell}' is not a number{mark}. Write it as 12, or a range as 10 to 15.")
    if decimal is None and isinstance(cell, str) and re.search(r"\d[.,]\d", cell):
        raise InputError(
            f"'{cell}' may have decimals or thousands. Say which mark is the decimal one, as in "
            'decimal = ",".'
        )
    if not -1e11 < low <= high < 1e11:
        raise InputError(f"'{cell}' is no usable number. Write a range as 'lowest to highest'.")
    return low, high
