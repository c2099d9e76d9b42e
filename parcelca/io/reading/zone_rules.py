"""The rules for homes in each zone, from the study file and from a table with a row for each."""

import re
from difflib import get_close_matches
from typing import Any

import pandas as pd
from pydantic import ValidationError

from parcelca.config.planning import (
    ANY_ZONE,
    MEASURED_RULES,
    HomesTable,
    ZoneRule,
    rule_field,
    rule_over,
)
from parcelca.config.sources import Sheet
from parcelca.config.studyfile import fault_in_words
from parcelca.config.units import IMPERIAL, split_unit
from parcelca.errors import InputError, listed, prefix_errors, suggestion
from parcelca.factors.classes import label_key, match_labels
from parcelca.io.reading.files import Files, about
from parcelca.io.reading.spreadsheet import decimal_mark, heading, parse_number

NO_RULE = ("", "-", "\u2013", "\u2014", "n/a", "na", "none")
FIELDS = list(ZoneRule.model_fields)
LIKE_A_RULE = r"lot_?(size|area)|min(imum)?_?lot(?!_?(width|depth))|frontage|density|per_(ac|h[ae])"


def read_zone_rules(
    table: HomesTable, zones: list[str], files: Files, notes: list[str]
) -> dict[str, ZoneRule]:
    """By zone, as the zoning spells it. The study's own rules go on top of the table's."""
    known, rules = [*zones, "", ANY_ZONE], dict[str, ZoneRule]()
    if table.rules:
        with about("homes.zones", table.rules):
            rules = _named(_read_rows(table.rules, files, notes), known)
    with prefix_errors("homes.zones"):
        for name, rule in _named(table.zones, known).items():
            old, new = (
                r.model_dump(exclude_unset=True) for r in (rules.get(name, ZoneRule()), rule)
            )
            rules[name] = _validated(rule_over(old, new))
        for name, rule in rules.items():
            if rule.like is not None and match_labels([rule.like], zones)[0] < 0:
                hint = suggestion(rule.like, zones)
                raise InputError(f"'{name}' is like '{rule.like}', which is no zone. {hint}")
            if rule.min_lot_m2 is None and (rule.min_frontage or rule.homes_per_lot > 1):
                raise InputError(f"'{name}': min_frontage and homes_per_lot need a min_lot_m2.")
    return rules


def _named(rules: dict[str, ZoneRule], known: list[str]) -> dict[str, ZoneRule]:
    zones, found = known[:-2], match_labels(rules, known)
    if unknown := [name for name, at in zip(rules, found, strict=True) if at < 0]:
        without = f'The study has no zoning. Name the rule "{ANY_ZONE}" for all its land.'
        hints = (suggestion(name, zones) if zones else without for name in unknown)
        raise InputError(
            *(f"there is no zone '{n}'. {h}" for n, h in zip(unknown, hints, strict=True))
        )
    if len(set(found)) < len(found):
        raise InputError(f"two rules are for the zone '{known[pd.Series(found).mode()[0]]}'.")
    return {known[at]: rule for at, rule in zip(found, rules.values(), strict=True)}


def _read_rows(source: Sheet, files: Files, notes: list[str]) -> dict[str, ZoneRule]:
    sheet = files.sheet(source, "zone").rename(columns=lambda n: heading(n.replace("/", " per ")))
    columns = [name for name in sheet if rule_field(name)[0] in FIELDS and name]
    remarks = [name for name in sheet if name not in ("zone", *columns)]
    for name in remarks:
        if meant := get_close_matches(name, FIELDS, n=1, cutoff=0.7):
            raise InputError(f"its column '{name}' is no rule. Did you mean '{meant[0]}'?")
        if re.search(LIKE_A_RULE, name):
            raise InputError(
                f"its column '{name}' is no rule with a known unit. Delete it, or name it like "
                "min_lot_m2, min_lot_sq_ft, min_frontage_ft or units_per_acre."
            )
    if list(sheet.columns).count("zone") != 1 or not columns or len(set(columns)) < len(columns):
        raise InputError(
            f"its columns are {listed(sheet.columns)}. It needs 'zone', and once each any of "
            f"{listed(FIELDS)}."
        )
    if remarks:
        notes.append(f"Columns of the zones' table taken for remarks: {listed(remarks)}.")
    numbers = sheet[[name for name in columns if name != "like"]].to_numpy().ravel()
    is_imperial = re.search(IMPERIAL, " ".join(map(str, [*columns, *numbers])).lower()) is not None
    decimal = source.decimal or decimal_mark(numbers) or sheet.attrs.get("decimal")
    rules: dict[str, ZoneRule] = {}
    for line, row in zip(sheet.index, sheet[["zone", *columns]].to_numpy(), strict=True):
        cells = {n: c for n, c in zip(columns, row[1:], strict=True) if label_key(c) not in NO_RULE}
        if not cells:  # A heading between rows, a footnote, or a zone without rules.
            continue
        with prefix_errors(f"row {line}"):
            name = label_key(row[0]) if isinstance(row[0], float) else str(row[0])
            if not name or name in rules:
                raise InputError(f"it is a second row for '{name}'." if name else "it has no zone.")
            if len({rule_field(column)[0] for column in cells}) < len(cells):
                raise InputError("it gives one rule in two units. Keep one.")
            values = {n: _value(n, cell, decimal, is_imperial) for n, cell in cells.items()}
            rules[name] = _validated(values)
    if not rules:
        raise InputError("it has no rules under its header.")
    return rules


def _value(column: str, cell: Any, decimal: str | None, is_imperial: bool) -> Any:
    """A cell as the study file would have it."""
    if column == "like":
        return str(cell)
    text, unit = split_unit(cell) if isinstance(cell, str) else (cell, "")
    if (number := parse_number(text, decimal or ".")) is None:
        raise InputError(f"'{cell}' under '{column}' is not a number.")
    # Where land is measured in feet and acres, a comma groups thousands.
    if decimal is None and not is_imperial and parse_number(text, ",") != number:
        raise InputError(
            f"'{cell}' may have decimals or thousands. Say which mark is the decimal one, as in "
            'zones = { file = "...", decimal = "," }.'
        )
    if is_imperial and not unit and column.endswith("frontage"):
        raise InputError(f"'{cell}' may be feet or metres. Name the column {column}_ft or _m.")
    if unit == "%" and column == "redevelop":
        return number / 100
    if unit and rule_field(column)[0] not in MEASURED_RULES:
        raise InputError(f"'{cell}' under '{column}' is not a plain number.")
    return f"{number:.12f} {unit}" if unit else number


def _validated(rule: dict[str, Any]) -> ZoneRule:
    try:
        return ZoneRule.model_validate(rule)
    except ValidationError as error:
        raise InputError(*map(fault_in_words, error.errors())) from None
