"""From a demand table, long or wide, to one row for each year, region and class."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, get_args

import pandas as pd

from parcelca.config.demand import DemandTable, Quantity
from parcelca.errors import InputError, listed, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme, label_key, match_labels
from parcelca.io.reading.files import Files, about
from parcelca.io.reading.spreadsheet import (
    ERROR_VALUE,
    MergedText,
    decimal_mark,
    heading,
    parse_number,
)

QUANTITIES = get_args(Quantity)
HOMES: dict[str, Quantity | None] = {
    "homes": None,
    "new_homes": "gain_ha",
    "total_homes": "total_ha",
}
"""The names of a column of homes, and what it holds if they were hectares."""
KEYS = ("year", "region", "class")
LIKE_A_NUMBER = rf"[\W_]*\d(?:[\W\d]|to|ha)*|{ERROR_VALUE}|=.*"
BETWEEN_ENDS = r"\s+to\s+|(?<=\d)\s*(?:[-\u2013]|\.\.)\s*"


@dataclass(frozen=True)
class DemandRows:
    """A demand table's numbers."""

    rows: pd.DataFrame
    """`year`, `region` and `k` (both as numbers), and the `low` and `high` end of each value."""
    holds: Quantity | None
    """What the numbers are, if the study or the header says."""
    is_by_region: bool
    homes: DemandRows | None = None
    """Its column of homes, with a `k` of -1."""


def read_demand_rows(
    table: DemandTable, files: Files, scheme: ClassScheme, regions: pd.Categorical | None
) -> DemandRows:
    with about("demand", table):
        sheet = files.sheet(table, "year")
        is_long = "class" in map(heading, sheet.columns)
        names = list(QUANTITIES if is_long else scheme.names)
        for_homes = [name for name in HOMES if name not in map(heading, names)]
        sheet = _without_remarks(sheet, names, for_homes, files)
        for_homes = [name for name in for_homes if name in sheet]
        if len(for_homes) > 1:
            raise InputError(f"it has the columns {listed(for_homes)}. Keep one.")
        if "region" in sheet and regions is None:
            raise InputError(
                'it is by region. Say where those lie, as in [regions] column = "ward".'
            )
        holds, columns = table.holds, [name for name in sheet if name not in (*KEYS, *for_homes)]
        if is_long and (columns or not for_homes):
            columns = [name for name in columns if holds in (None, name)]
            if len(columns) != 1:
                raise InputError(f"beside 'class' it needs one column out of {listed(QUANTITIES)}.")
            holds = columns[0]
        decimal = table.decimal or decimal_mark(sheet[columns + for_homes].to_numpy().ravel())
        how = decimal or sheet.attrs.get("decimal"), scheme, regions
        rows, homes = _numbers(sheet, columns + for_homes, for_homes, *how), None
        if (is_homes := rows["k"] < 0).any():
            homes = DemandRows(rows[is_homes], HOMES[for_homes[0]], "region" in sheet)
        return DemandRows(rows[~is_homes], holds, "region" in sheet, homes)


def _without_remarks(
    sheet: pd.DataFrame, names: Sequence[str], for_homes: Sequence[str], files: Files
) -> pd.DataFrame:
    """The columns that count, under their proper names."""
    known, keys = [*KEYS, *names, *for_homes], [heading(name) for name in sheet.columns]
    spelt = [heading(name) for name in known]
    as_they_are = {*spelt, *(f"{name}_ha" for name in for_homes)}
    keys = [key if key in as_they_are else key.removesuffix("_ha") for key in keys]
    found = match_labels(keys, spelt)
    for name, cells in sheet.loc[:, found < 0].items():
        is_number = cells[cells != ""].astype(str).str.fullmatch(LIKE_A_NUMBER)
        holds_numbers = 2 * is_number.sum() >= max(len(is_number), 1)
        if holds_numbers and not name:
            raise InputError(
                "it has numbers in a column without a name. A row with too many values may hold "
                "an unquoted decimal comma."
            )
        lacking = set(spelt) - {*keys, *(() if holds_numbers else for_homes)}
        meant = get_close_matches(heading(name), lacking, cutoff=0.8)
        if meant or (holds_numbers and "class" not in keys):
            hint = suggestion(name, meant or [*names, *for_homes[:1]])
            raise InputError(f"its column '{name}' is no class. {hint}")
    kept = [
        name if name in known else known[at]
        for name, at in zip(sheet, found, strict=True)
        if at >= 0
    ]
    if len(set(kept)) < len(kept) or "year" not in kept:
        raise InputError(
            f"its columns are {listed(sheet.columns)}. Each needs a name of its own, and one must "
            "be 'year'."
        )
    if len(remarks := sheet.columns[found < 0]):
        files.note(f"Columns of the demand table taken for remarks: {listed(remarks)}.")
    return sheet.loc[:, found >= 0].set_axis(kept, axis=1)


def _numbers(
    sheet: pd.DataFrame,
    columns: list[Any],
    for_homes: list[str],
    decimal: str | None,
    scheme: ClassScheme,
    regions: Any,
) -> pd.DataFrame:
    in_region = (
        match_labels(sheet["region"], regions.categories) if "region" in sheet else [0] * len(sheet)
    )
    found: dict[tuple[int, int, int], tuple[object, float, float]] = {}
    for line, row, region in zip(sheet.index, sheet.to_dict("records"), in_region, strict=True):
        with prefix_errors(f"row {line}"):
            if (year := _year(row["year"], [row[column] for column in columns])) is None:
                continue
            if region < 0:
                hint = suggestion(row["region"], regions.categories)
                raise InputError(f"no cell lies in a region '{row['region']}'. {hint}")
            for column in (column for column in columns if row[column] != ""):
                k = -1 if column in for_homes else scheme.number(row.get("class", column))
                key = year, int(region), k
                if key in found:
                    raise InputError(f"row {found[key][0]} has the same year and class. Keep one.")
                found[key] = line, *_range(row[column], decimal)
    if not found:
        raise InputError("it has no numbers under its header.")
    rows = [(*key, low, high) for key, (_, low, high) in sorted(found.items())]
    return pd.DataFrame(rows, columns=["year", "region", "k", "low", "high"])


def _year(cell: object, values: list[object]) -> int | None:
    """A date counts on its year's first or last day. None for totals, units and footnotes."""
    if year := re.fullmatch(r"(\d{1,4})(-(01-01|12-31)( 00:00:00)?)?", label_key(cell)):
        return int(year[1])
    has_numbers = any(re.match(rf"\W*\d|{ERROR_VALUE}|=", str(value)) for value in (cell, *values))
    if has_numbers and heading(cell) not in ("total", "sum"):
        raise InputError(f"'{cell}' is not a year. Give each row its own.")
    return None


def _range(cell: object, decimal: str | None) -> tuple[float, float]:
    if isinstance(cell, MergedText):
        raise InputError(f"'{cell}' spans merged cells. Give each cell its own number.")
    ends = re.split(BETWEEN_ENDS, cell, maxsplit=1) if isinstance(cell, str) else [cell]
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
