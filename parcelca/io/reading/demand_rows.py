"""From a demand table, long or wide, to one row for each year, region and class."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, get_args

import pandas as pd

from parcelca.config.demand import DemandTable, Quantity
from parcelca.errors import InputError, listed, prefix_errors, suggestion
from parcelca.factors.classes import ClassScheme, label_key
from parcelca.io.reading.files import Files
from parcelca.io.reading.spreadsheet import decimal_mark, heading, number, read_sheet

QUANTITIES = get_args(Quantity)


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
            sheet = read_sheet(files.path(table.file), "year", table.sheet, table.encoding)
        return _rows_of(sheet, table, scheme, regions)


def _rows_of(
    sheet: pd.DataFrame, table: DemandTable, scheme: ClassScheme, regions: pd.Categorical | None
) -> DemandRows:
    keys = [heading(name) for name in sheet.columns]
    if "" in keys or len(set(keys)) < len(keys) or "year" not in keys:
        raise InputError(
            f"its columns are {listed(sheet.columns)}. Each needs a name of its own, and one must "
            "be 'year'. A row with too many values may hold an unquoted decimal comma."
        )
    sheet = sheet.set_axis(keys, axis=1)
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
        year, region = label_key(row["year"]), label_key(row.get("region", ""))
        if not re.fullmatch(r"\d{1,4}", year):
            raise InputError(f"'{row['year']}' is not a year. Leave out sums and notes.")
        if "region" in keys and region not in region_of:
            assert regions is not None
            hint = suggestion(row["region"], regions.categories)
            raise InputError(f"no cell lies in a region '{row['region']}'. {hint}")
        for column, k in columns.items():
            if row[column] != "":
                k = scheme.number(row["class"]) if k is None else k
                yield int(year), region_of.get(region, 0), k, *_range(row[column], decimal)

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
    columns: dict[str, int | None] = {}
    for key in keys:
        name = key if key in class_of else key.removesuffix("_ha")
        if name in class_of:
            columns[key] = class_of[name]
        elif key not in ("year", "region"):
            raise InputError(f"its column '{key}' is no class. {suggestion(key, scheme.names)}")
    return holds, columns


def _range(cell: object, decimal: str | None) -> tuple[float, float]:
    ends = (
        re.split(r"\s+to\s+|(?<=\d)\s*(?:[-\u2013]|\.\.)\s*", cell, maxsplit=1)
        if isinstance(cell, str)
        else [cell]
    )
    low, high = number(ends[0], decimal), number(ends[-1], decimal)
    if not -1e11 < low <= high < 1e11:
        raise InputError(f"'{cell}' is no usable number. Write a range as 'lowest to highest'.")
    return low, high
