"""Scenarios and changes in future years: tables that say only what differs from the study.

They are filled in from the study before they are checked, so each one holds whole tables.
"""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from parcelca.settings import Settings
from parcelca.study.demand_settings import DemandTable, without_other_kinds
from parcelca.study.source_tables import DriverEntry, RoadsTable, Year, ZoningTable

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
        whole["scenarios"] = {name: _scenario(tables, s, changes) for name, s in scenarios.items()}
    return whole


def _scenario(tables: dict[str, Any], scenario: Any, changes: dict[Any, Any]) -> Any:
    if not isinstance(scenario, Mapping):
        return scenario
    whole = _over(tables, scenario)
    by_year = {str(year): change for year, change in changes.items()}
    by_year |= {str(year): change for year, change in _table(scenario.get("changes")).items()}
    return whole | {"changes": _in_turn(_applied(tables, whole), by_year)} if by_year else whole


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
    if "roads" in whole and "file" in _source(difference["roads"]):
        following = _distances_to_roads(tables, whole["roads"])
        whole["drivers"] = (
            following | whole["drivers"] if _table(whole.get("drivers")) else following
        )
    return whole


def _distances_to_roads(tables: dict[str, Any], roads: dict[str, Any]) -> dict[str, Any]:
    """The drivers that measure the distance to the study's roads, turned to the new ones."""
    old = _source(tables.get("roads", {}))

    def is_to_roads(entry: dict[str, Any]) -> bool:
        target, file = entry.get("distance_to", ""), old.get("file")
        is_same_file = target is file or (isinstance(target, str) and target == file)
        return bool(is_same_file) and entry.get("layer") == old.get("layer")

    how = {key: value for key, value in roads.items() if key in OF_ONE_FILE}
    drivers = _table(tables.get("drivers")).items()
    return {n: {"distance_to": roads["file"], **how} for n, d in drivers if is_to_roads(_table(d))}


def _table(value: Any) -> dict[Any, Any]:
    """Anything that is no table is left for the check of the study to name."""
    return dict(value) if isinstance(value, Mapping) else {}


def _source(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {"file": value}
