"""The tables `[constraints]`, `[homes]` and `[indicators]` of the study file."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from parcelca.config.sources import (
    Additions,
    Data,
    Labels,
    Names,
    Sheet,
    Source,
    Values,
    without_lifted,
)
from parcelca.config.units import METRES, PER_HECTARE, SQUARE_METRES, Units, in_units, size_of
from parcelca.factors.classes import spelling
from parcelca.settings import Metres, Settings

Distance = Annotated[float, BeforeValidator(partial(in_units, units=METRES)), Field(ge=0, le=1e5)]
MOST_PER_HA = 10_000
ANY_ZONE = "*"
HOMES_CLASS = "resid|hous|home|dwell|vivienda|wohn|habit"


class Area(Source):
    """Polygons, the land near any features, or the pixels of a raster that pass a test."""

    buffer: Distance = 0
    above: float | None = None
    below: float | None = None
    column: str | None = None
    codes: Labels | None = Field(default=None, min_length=1)
    """Only the features with these values in `column`, or the pixels with these values."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.data is None and self.column is None:
            raise ValueError("give a 'file'.")
        return self

    @property
    def distance(self) -> float:
        return self.buffer


class Indicator(Area):
    cover: Data = None
    within: Distance | None = None
    of: Data = None

    @property
    def data(self) -> Any:
        return next((d for d in (self.file, self.cover, self.of) if d is not None), None)

    @property
    def distance(self) -> float:
        return self.buffer + (self.within or 0)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        given = sum(data is not None for data in (self.file, self.cover, self.of))
        if given + (not given and bool(self.column)) != 1 or (self.of is None) == bool(self.within):
            raise ValueError('give cover = "file", or within = metres with of = "file".')
        return self


Constraints = Annotated[dict[str, Area], BeforeValidator(without_lifted)]

MEASURED_RULES: dict[str, tuple[str, Units, float | None]] = {
    "min_lot_m2": ("min(imum)?_?lot(_?(size|area))?", SQUARE_METRES, None),
    "min_frontage": ("(min(imum)?_?)?(lot_)?frontage", METRES, 1.0),
    "per_ha": ("(max(imum)?_)?(density)?", PER_HECTARE, None),
}
"""By field: how a key for it begins, the units that may follow, and the unit if none does."""
BY_LOT = ("min_lot_m2", "min_frontage", "homes_per_lot")


def rule_field(key: str) -> tuple[str, float | None]:
    """The field of `ZoneRule` that a key sets, and the size of the unit in the key.

    >>> rule_field("min_lot_ha"), rule_field("min_frontage"), rule_field("like")
    (('min_lot_m2', 10000.0), ('min_frontage', 1.0), ('like', None))
    """
    for name, (start, units, default) in MEASURED_RULES.items():
        if found := re.fullmatch(f"{start}_?(in_)?(?P<unit>.*)", key):
            size = size_of(found["unit"], units)
            if size or not found["unit"]:
                return name, size or default
    return key, None


def rule_over(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """A zone's rule with some keys set. A density replaces a lot size, and the other way round."""
    named = {
        rule_field(key)[0] for key, value in new.items() if value is not False and value is not None
    }
    replaced = {*(BY_LOT if "per_ha" in named else ()), *(["per_ha"] if BY_LOT[0] in named else [])}
    replaced |= {rule_field(key)[0] for key in new}
    return {key: value for key, value in old.items() if rule_field(key)[0] not in replaced} | {
        **new
    }


class ZoneRule(Settings):
    per_ha: float | None = Field(default=None, ge=0, le=MOST_PER_HA)
    min_lot_m2: float | None = Field(default=None, ge=10)
    min_frontage: Metres | None = None
    homes_per_lot: int = Field(default=1, ge=0, le=MOST_PER_HA)
    redevelop: float = Field(default=0, ge=0, le=100)
    like: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _in_metres(cls, table: Any) -> Any:
        if not isinstance(table, Mapping):
            return table
        metric = {}
        for key, value in table.items():
            name, size = rule_field(str(key))
            units = MEASURED_RULES.get(name)
            if value is False and name in cls.model_fields:
                value = cls.model_fields[name].default
            metric[name] = in_units(value, units[1], size) if units else value
        return metric

    @property
    def states_density(self) -> bool:
        return self.per_ha is not None or self.min_lot_m2 is not None or not self.homes_per_lot


def with_rules_file_apart(homes: Any) -> Any:
    """`zones` may be a file's name, or hold the keys of a file beside the rules of some zones."""
    if not isinstance(homes, Mapping) or "zones" not in homes:
        return homes
    zones = homes["zones"] if isinstance(homes["zones"], Mapping) else {"file": homes["zones"]}
    keys = [key for key in Sheet.model_fields if not isinstance(zones.get(key, {}), Mapping)]
    rules = {"rules": {key: zones[key] for key in keys}} if keys else {}
    return {**homes, **rules, "zones": {n: rule for n, rule in zones.items() if n not in keys}}


class HomesTable(Settings):
    land_class: str | None = Field(default=None, alias="class")
    existing: Values | None = None
    streets: Source | None = None
    """Centrelines or polygons. By default the cadastre's own streets, and `[roads]`."""
    add_streets: Additions = Field(default_factory=list)
    building_value: Values | None = None
    land_value: Values | None = None
    redevelop_from: Names = Field(default_factory=list)
    """Other built classes whose parcels may be redeveloped for homes."""
    rules: Sheet | None = None
    """With a row for each zone. The study file gives it under `zones`."""
    zones: Annotated[dict[str, ZoneRule], BeforeValidator(without_lifted)] = Field(
        default_factory=dict
    )

    @model_validator(mode="before")
    @classmethod
    def _with_rules_file_apart(cls, table: Any) -> Any:
        return with_rules_file_apart(table)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.rules and self.rules.file is None:
            raise ValueError("name the 'file' that holds the zones' rules.")
        if (self.building_value is None) != (self.land_value is None):
            raise ValueError("give both building_value and land_value, or neither.")
        return self

    def without_rules(self) -> HomesTable:
        return self.model_copy(update={"zones": {}, "rules": None})


def likely_homes_class(roles: Mapping[str, str]) -> str | None:
    """Of the urban classes, or else the dynamic ones: the only one, or the one named for homes.

    >>> likely_homes_class({"shops": "urban", "Residential": "urban"})
    'Residential'
    >>> likely_homes_class({"a": "urban", "b": "dynamic"}), likely_homes_class({"a": "open"})
    ('a', None)
    """
    taking = "urban" if "urban" in roles.values() else "dynamic"
    names = [name for name, role in roles.items() if role == taking]
    named = names if len(names) == 1 else [n for n in names if re.search(HOMES_CLASS, spelling(n))]
    return named[0] if len(named) == 1 else None
