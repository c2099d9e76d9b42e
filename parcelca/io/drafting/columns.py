"""Which columns of a cadastre seem to hold the use, the year built and the like."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from parcelca.errors import InputError
from parcelca.factors.classes import match_labels, spelling
from parcelca.io.drafting.words import group_of
from parcelca.io.reading.cadastre import ROWS_OF_CLASS
from parcelca.io.reading.columns import as_amounts, column_of, is_blank
from parcelca.io.reading.dates import read_years

PLAIN_USE = r"(?<!ho)use(?!r)|\blu(?![a-z]{2})|\blu ?(code|desc)|\buc\b|\buso|usage|nutz|gebruik"
USE = rf"{PLAIN_USE}|\blc|cover|class|destin|prop\w* ?(type|code)"
NO_USE = r"val|area|acre|date|future|propos|style|bldg|constr|road|own|zon|addr|legal"
DESCRIPTION = r"desc|dsc|name|text|label|meaning|nombre|libelle|bezeich|omschr"
YEAR_BUILT = (
    r"(y(ea)?r|an+[oe]e?|date|fecha).*(bui?lt|blt|constr)|(bui?lt|blt|constr\w*).?(y|date)|^built$"
    r"|\bayb|baujahr|bouwjaar|^beginning$|antig[uü]edad|costruz|^(y(ea)?r|an+[oe]e?).?con"
)
REBUILT = r"eff|remod|renov|alter|reform"
HOMES = (
    r"dwelling|vivienda|logement|wohnung|woningen|\b(res|liv|hous)\w* ?units|^homes$",
    r"^((num|no|n|total) ?(of )?)?units$",
)
BUILDING_VALUE = (r"(bldg|bld|build|impr)\w* ?val|(apprais|assess|val).*(impr|bldg|build)",)
LAND_VALUE = (r"(land|lnd) ?val|(apprais|assess|val).*(land|lnd|suelo)(?! ?(area|use))",)
BUILDING_SIZE = (
    *BUILDING_VALUE,
    r"(gross|floor|liv\w*|res|bld|bldg|building) ?(area|sq)|sup\w* ?constr",
)
ID = r"(\b|parcel|lot|gis|loc|object|\bp)id\b|\b(apn|pin)\b|refcat|reference"
TELLING = {"vacant", "residential"}
MOST_LABELS = 1_000


def is_like(name: str, pattern: str) -> bool:
    return re.search(pattern, name.replace("_", " "), re.IGNORECASE) is not None


def names_of(table: pd.DataFrame) -> list[str]:
    geometry = getattr(table, "active_geometry_name", None)
    names = table.columns.drop_duplicates(keep=False)
    return [name for name in names if name != geometry and not str(name).startswith(ROWS_OF_CLASS)]


def has_labels(table: pd.DataFrame, column: str) -> bool:
    return 1 < column_of(table, column).nunique() <= MOST_LABELS


def use_column(table: pd.DataFrame) -> str | None:
    """By its name or else by its labels. A code comes before its text."""
    names = [n for n in names_of(table) if not is_like(n, NO_USE) and has_labels(table, n)]
    names = [n for n in names if is_like(n, USE)] or [
        n for n in names if _groups(column_of(table, n).unique()) >= TELLING | {"productive"}
    ]
    ranks = {name: (*use_merit(table, name), not is_like(name, DESCRIPTION)) for name in names}
    return max(ranks, key=ranks.__getitem__, default=None)


def use_merit(table: pd.DataFrame, name: str) -> tuple[bool, ...]:
    """Whether a column is filled, tells open land from built, and is plainly called the use."""
    texts = descriptions_beside(table, name).values() or column_of(table, name).unique()
    return is_blank(table[name]).mean() < 0.5, _groups(texts) >= TELLING, is_like(name, PLAIN_USE)


def _groups(texts: Iterable[object]) -> set[str | None]:
    return {group_of(str(text)) for text in texts}


def year_column(table: pd.DataFrame) -> str | None:
    names = [name for name in names_of(table) if is_like(name, YEAR_BUILT)]
    for name in sorted(names, key=lambda name: is_like(name, REBUILT)):
        with suppress(InputError):
            read_years(column_of(table, name))
            return name
    return None


def amount_column(table: pd.DataFrame, patterns: tuple[str, ...]) -> str | None:
    """The first column of numbers that is named like the first pattern, or else like the next."""
    for name in (n for pattern in patterns for n in names_of(table) if is_like(n, pattern)):
        amounts = as_amounts(column := column_of(table, name))
        if (amounts > 0).any() and np.isfinite(amounts).sum() > 0.9 * (~is_blank(column)).sum():
            return name
    return None


def descriptions_beside(table: pd.DataFrame, code: str) -> dict[str, str]:
    """By a code's spelling, its text in the column that goes with the codes, if there is one."""
    codes = column_of(table, code)
    names = [n for n in names_of(table) if n != code and is_like(n, f"{DESCRIPTION}|{USE}")]
    best: dict[str, str] = {}
    for name in sorted(n for n in names if not is_like(n, "own") and has_labels(table, n)):
        pairs = pd.DataFrame({"code": codes, "text": column_of(table, name)}).value_counts()
        usual = pairs[~pairs.index.get_level_values(0).duplicated()]
        texts = {spelling(key): str(text) for key, text in usual.index}
        if usual.sum() > 0.9 * pairs.sum() and _count_known(texts) > _count_known(best):
            best = texts
    return best if _count_known(best) > _count_known({key: key for key in best}) else {}


def descriptions_in(table: pd.DataFrame, codes: list[str]) -> dict[str, list[str]]:
    """The same from a list of codes, which may have several texts for one."""
    names = names_of(table) if len(table) <= 20 * MOST_LABELS else []
    keys = {name: column_of(table, name).fillna("").map(spelling) for name in names[:12]}
    found = {n: match_labels(k, codes) for n, k in keys.items() if 2 * k.nunique() > len(table)}
    counts = {name: len(set(at) - {-1}) for name, at in found.items()}
    key = max(counts, key=counts.__getitem__, default=None)
    if key is None or 3 * counts[key] < len(codes) or len(keys) < 2:
        return {}
    rows = table[found[key] >= 0]
    known = {n: _count_known(dict(enumerate(rows[n].dropna().astype(str)))) for n in keys}
    text = max(keys.keys() - {key}, key=lambda n: (known[n], is_like(n, DESCRIPTION), n))
    texts = rows[text].groupby(found[key][found[key] >= 0])
    return {codes[at]: list(own.dropna().astype(str)) for at, own in texts if known[text]}


def _count_known(texts: dict[str, str] | dict[int, str]) -> int:
    return sum(group_of(text) is not None for text in texts.values())
