"""Scenarios and changes in future years: tables that say only what differs from the study.

They are filled in from the study before they are checked, so each one holds whole tables.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from parcelca.config.demand import DemandTable, without_other_kinds
from parcelca.config.sources import DriverEntry, RoadsTable, Year, ZoningTable
from parcelca.settings import Settings

OF_ONE_FILE = ("layer", "band", "crs", "encoding", "nodata", "sheet", "decimal")
BY_CLASS = ("only", "protected_development", "gain_ha", "population_gain", "people_per_ha")


def _folder_name(name: str) -> str:
    is_reserved = re.fullmatch(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name, re.IGNORECASE)
    if is_reserved or not re.fullmatch(r"\w([\w .%+,()-]{0,78}[\w%)+])?", name):
        raise ValueError("a scenario's name becomes a folder. Use letters, digits, '_' and '-'.")
    return name


ScenarioName = Annotated[str, AfterValidator(_folder_name)]


class Change(Settings):
    """What is different from some year on."""

    zoning: ZoningTable | None = None
    roads: RoadsTable | None = None
    drivers: dict[str, DriverEntry] = Field(default_factory=dict)


class Scenario(Change):
    """What is different throughout."""

    demand: DemandTable | None = None
    changes: dict[Year, Change] = Field(default_factory=dict)

    def differences(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


def filled_in(tables: dict[str, Any]) -> dict[str, Any]:
    """The study's plain tables, with those of its changes and scenarios made whole."""
    whole, changes = dict(tables), _table(tables.get("changes"))
    if changes:
        whole["changes"] = _in_turn(tables, changes)
    if scenarios := _table(tables.get("scenarios")):
        whole["scenarios"] = {
            name: _scenario(name, tables, s, changes) for name, s in scenarios.items()
        }
    return whole


def _scenario(name: str, tables: dict[str, Any], scenario: Any, changes: dict[Any, Any]) -> Any:
    if not isinstance(scenario, Mapping):
        return scenario
    whole = _over(tables, scenario)
    by_year = {str(year): change for year, change in changes.items()}
    own = {str(year): change for year, change in _table(scenario.get("changes")).items()}
    for year, change in by_year.items():
        for key in sorted(_keys(change) & _keys(scenario) - _keys(own.get(year))):
            raise ValueError(
                f"scenarios.{name}: both it and changes.{year} set {key}. Say what the scenario "
                f"has from then on, with its own changes.{year}.{key}."
            )
    by_year |= {year: _joined(by_year.get(year), change) for year, change in own.items()}
    return whole | {"changes": _in_turn(_applied(tables, whole), by_year)} if by_year else whole


def _keys(difference: Any) -> set[str]:
    """The dotted keys of the zoning, roads and drivers that a change or scenario sets."""
    tables = {name: t for name, t in _table(difference).items() if name in Change.model_fields}
    return {f"{name}.{key}" for name, table in tables.items() for key in _source(table)}


def _joined(change: Any, own: Any) -> Any:
    """A scenario's change on top of the study's change of the same year."""
    if not (isinstance(change, Mapping) and isinstance(own, Mapping)):
        return own
    return {**change, **own} | {
        n: _source(change[n]) | _source(own[n]) for n in change.keys() & own.keys()
    }


def _in_turn(tables: dict[str, Any], changes: dict[Any, Any]) -> dict[Any, Any]:
    """Each year's change builds on those before it."""
    whole = {}
    for year in sorted(changes, key=lambda year: str(year).zfill(4)):
        whole[year] = _over(tables, changes[year])
        tables = _applied(tables, _table(whole[year]))
    return whole


def _applied(tables: dict[str, Any], whole: dict[str, Any]) -> dict[str, Any]:
    drivers = _table(tables.get("drivers")) | _table(whole.get("drivers"))
    return tables | whole | {"drivers": drivers}


def _over(tables: dict[str, Any], difference: Any) -> Any:
    if not isinstance(difference, Mapping):
        return difference
    whole = dict(difference)
    for name in {"zoning", "roads", "demand"} & whole.keys():
        base, new = _source(tables.get(name, {})), _source(whole[name])
        base = without_other_kinds(base, new) if name == "demand" else base
        kept = {
            key: value for key, value in base.items() if not ("file" in new and key in OF_ONE_FILE)
        }
        by_class = {
            key: _table(base.get(key)) | new[key] for key in BY_CLASS if _table(new.get(key))
        }
        whole[name] = kept | new | by_class
    following: dict[str, Any] = {}
    for name in {"zoning", "roads"} & whole.keys():
        following |= _drivers_following(name, tables, whole[name])
    return whole | {"drivers": following | _table(whole.get("drivers"))} if following else whole


def _drivers_following(name: str, tables: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """The drivers that read the study's zoning, or measure to its roads, turned to the new ones."""

    def as_driver(table: dict[str, Any]) -> dict[str, Any]:
        entry = {key: table[key] for key in ("file", "column", *OF_ONE_FILE) if key in table}
        return {
            "distance_to" if (name, key) == ("roads", "file") else key: v
            for key, v in entry.items()
        }

    def is_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
        pairs = (
            (one.get(key), other.get(key)) for key in ("file", "distance_to", "column", "layer")
        )
        return all(
            a is b or (isinstance(a, str | Path) and isinstance(b, str | Path) and a == b)
            for a, b in pairs
        )

    old, drivers = as_driver(_source(tables.get(name, {}))), _table(tables.get("drivers"))
    if not old or is_same(old, as_driver(new)):
        return {}
    return {
        driver: as_driver(new) | {"categorical": _source(entry).get("categorical", False)}
        for driver, entry in drivers.items()
        if is_same(old, _source(entry))
    }


def _table(value: Any) -> dict[Any, Any]:
    """Anything that is no table is left for the check of the study to name."""
    return dict(value) if isinstance(value, Mapping) else {}


def _source(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {"file": value}
