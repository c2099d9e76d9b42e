"""Scenarios and changes in future years: tables that say only what differs from the study.

They are filled in from the study before they are checked, so each one holds whole tables.
"""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from parcelca.analysis.indicators import BASE
from parcelca.config.demand import OF_A_TABLE, STATED, DemandTable
from parcelca.config.planning import (
    Constraints,
    HomesTable,
    likely_homes_class,
    rule_over,
    with_rules_file_apart,
)
from parcelca.config.sources import (
    DriverEntry,
    RoadsTable,
    Year,
    ZoningTable,
    file_or_data,
    without_lifted,
)
from parcelca.errors import suggestion
from parcelca.factors.classes import spelling
from parcelca.settings import Settings, is_same

OF_ONE_FILE = ("layer", "band", "crs", "encoding", "nodata", "sheet", "decimal")
KEPT_FOR_OTHER_FILE = {"buffer", "above", "below", "zone", "like"}
BY_NAME = (("homes", "zones"), ("zoning", "rezone"))
BY_CLASS = ("only", "protected_development", *STATED, "people_per_ha")
RESERVED_NAMES = r"con|prn|aux|nul|com\d|lpt\d"
"""Windows allows no folder of such a name."""


def _folder_name(name: str) -> str:
    is_reserved = re.fullmatch(rf"({RESERVED_NAMES})(\..*)?", name, re.IGNORECASE)
    if is_reserved or not re.fullmatch(r"\w([\w .%+,()-]{0,78}[\w%)+])?", name):
        raise ValueError("a scenario's name becomes a folder. Use letters, digits, '_' and '-'.")
    if name.casefold() == BASE:
        raise ValueError(f"the results call the study itself '{BASE}'. Choose another name.")
    return name


ScenarioName = Annotated[str, AfterValidator(_folder_name)]


class Change(Settings):
    """What is different from some year on."""

    zoning: ZoningTable | None = None
    roads: RoadsTable | None = None
    drivers: dict[str, DriverEntry] = Field(default_factory=dict)
    constraints: Constraints = Field(default_factory=dict)
    homes: HomesTable | None = None


class Scenario(Change):
    """What is different throughout."""

    demand: DemandTable | None = None
    changes: dict[Year, Change] = Field(default_factory=dict)


def filled_in(tables: dict[str, Any], folder: Path) -> dict[str, Any]:
    """The study's plain tables, with those of its changes and scenarios made whole."""
    changes = _table(tables.get("changes"))
    whole = _with_homes_from_the_start(tables, changes)
    if changes:
        whole["changes"] = _in_turn(whole, changes, folder)
    if scenarios := _table(tables.get("scenarios")):
        whole["scenarios"] = {
            name: _scenario(name, whole, s, changes, folder) for name, s in scenarios.items()
        }
    return whole


def _with_homes_from_the_start(tables: dict[str, Any], changes: dict[Any, Any]) -> dict[str, Any]:
    """Homes cannot begin to be counted halfway."""
    later = [_table(c)["homes"] for c in changes.values() if _table(_table(c).get("homes"))]
    if not later or "homes" in tables:
        return dict(tables)
    return {**tables, "homes": {k: v for k, v in later[0].items() if k not in ("zones", "rules")}}


def _scenario(
    name: str, tables: dict[str, Any], scenario: Any, changes: dict[Any, Any], folder: Path
) -> Any:
    if not isinstance(scenario, Mapping):
        return scenario
    whole = _over(tables, scenario, folder)
    by_year = {str(year): change for year, change in changes.items()}
    own = {str(year): change for year, change in _table(scenario.get("changes")).items()}
    for year, change in by_year.items():
        for key in sorted(
            _leaves(change).keys() & _leaves(scenario).keys() - _leaves(own.get(year)).keys()
        ):
            if is_same(_leaves(scenario)[key], _leaves(tables).get(key)):
                continue
            raise ValueError(
                f"scenarios.{name}: both it and changes.{year} set {key}. Say what the scenario "
                f"has from then on, with its own changes.{year}.{key}."
            )
    by_year |= {year: _joined(by_year.get(year), change) for year, change in own.items()}
    if by_year:
        if "homes" not in tables:
            whole = _with_homes_from_the_start(whole, by_year)
        whole["changes"] = _in_turn(_applied(tables, whole), by_year, folder)
    return whole


def _leaves(difference: Any) -> dict[str, Any]:
    """By dotted key, what a table sets of all that a change can set."""
    leaves: dict[str, Any] = {}
    for name in _table(difference).keys() & Change.model_fields:
        for key, value in _source(difference[name]).items():
            entries = _table(value) if (name, key) in BY_NAME else {}
            own = {f"{name}.{key}.{inner}": entry for inner, entry in entries.items()}
            leaves |= own or {f"{name}.{key}": value}
    return leaves


def _joined(change: Any, own: Any) -> Any:
    """A scenario's change on top of the study's change of the same year."""
    if not (isinstance(change, Mapping) and isinstance(own, Mapping)):
        return own
    joined = {n: _source(change[n]) | _source(own[n]) for n in change.keys() & own.keys()}
    for name, inner in BY_NAME:
        if _table(joined.get(name, {}).get(inner)):
            joined[name][inner] = _table(_source(change[name]).get(inner)) | joined[name][inner]
    return {**change, **own} | joined


def _in_turn(tables: dict[str, Any], changes: dict[Any, Any], folder: Path) -> dict[Any, Any]:
    """Each year's change builds on those before it."""
    whole = {}
    for year in sorted(changes, key=lambda year: str(year).zfill(4)):
        whole[year] = _over(tables, changes[year], folder)
        tables = _applied(tables, _table(whole[year]))
    return whole


def _applied(tables: dict[str, Any], whole: dict[str, Any]) -> dict[str, Any]:
    drivers = _table(tables.get("drivers")) | _table(whole.get("drivers"))
    return tables | whole | {"drivers": drivers}


def _over(tables: dict[str, Any], difference: Any, folder: Path) -> Any:
    if not isinstance(difference, Mapping):
        return difference
    whole, drivers = dict(difference), _table(tables.get("drivers"))
    if "demand" in whole:
        with_homes = {**tables, "homes": _table(tables.get("homes")) | _table(whole.get("homes"))}
        whole["demand"] = merge_demand(with_homes, _source(whole["demand"]), folder)
    if isinstance(whole.get("constraints"), Mapping):
        whole["constraints"] = _merge_entries(
            tables.get("constraints"), whole["constraints"], folder
        )
    if isinstance(whole.get("homes"), Mapping):
        whole["homes"] = _merge_homes(_table(tables.get("homes")), whole["homes"])
    following: dict[str, Any] = {}
    for name in {"zoning", "roads"} & whole.keys():
        old = _source(tables.get(name, {}))
        whole[name] = _merge(old, _source(whole[name]), folder)
        following |= _drivers_following(name, drivers, old, whole[name], folder)
    if not isinstance(own := whole.get("drivers", {}), Mapping) or not (own or following):
        return whole
    whole["drivers"] = {
        name: _driver_over(_source(following.get(name, drivers.get(name, {}))), _source(entry))
        for name, entry in (following | dict(own)).items()
    }
    return whole


def _driver_over(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """An entry replaces the old one, unless it only adds features."""
    kept = {key: old[key] for key in ("categorical", "unit") if key in old}
    return (old if [*new] == ["add"] else kept) | new


def _merge(base: dict[str, Any], new: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A list replaces the old list, and a table by class the classes that it names."""
    if "file" in new and not _is_same_file(new["file"], base.get("file"), folder):
        base = {key: value for key, value in base.items() if key not in OF_ONE_FILE}
    by_class = {
        key: _without(_table(base.get(key)), new[key]) | dict(new[key])
        for key in BY_CLASS
        if isinstance(new.get(key), Mapping)
    }
    if isinstance(new.get("rezone"), Mapping):
        by_class["rezone"] = _merge_entries(base.get("rezone"), new["rezone"], folder)
    return base | new | by_class


def _merge_entries(base: Any, new: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Named layers. One that is not named stays, and another file replaces an entry whole."""
    merged = without_lifted(_table(base))
    for name, entry in new.items():
        if entry is False and name not in merged:
            raise ValueError(f"there is no '{name}' to lift. {suggestion(name, merged)}")
        old, own = _source(merged.get(name, {})), _source(entry)
        is_other = "file" in own and not _is_same_file(own["file"], old.get("file"), folder)
        kept = {key: old[key] for key in old.keys() & KEPT_FOR_OTHER_FILE} if is_other else old
        merged[name] = entry if entry is False else kept | own
    return merged


def _merge_homes(base: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    base, new = with_rules_file_apart(base), with_rules_file_apart(new)
    # Rules in a new table would otherwise lose to those that the study spells out.
    zones = {} if "file" in _table(new.get("rules")) else _table(base.get("zones"))
    for name, rule in _table(new.get("zones")).items():
        old = _table(next((r for n, r in zones.items() if spelling(n) == spelling(name)), None))
        zones = _without(zones, [name]) | {name: rule_over(old, rule) if _table(rule) else rule}
    return {**base, **new, "zones": zones}


def _homes_class(tables: Mapping[str, Any]) -> str | None:
    roles = {n: _table(c).get("role", "dynamic") for n, c in _table(tables.get("classes")).items()}
    return _table(tables.get("homes")).get("class") or likely_homes_class(roles)


def merge_demand(tables: dict[str, Any], new: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A study's demand with some keys set. Another source or file replaces the old demand.

    Homes replace the hectares or people of their class, and the other way round.
    """
    base, homes_class = _table(tables.get("demand")), str(_homes_class(tables))
    source = base.get("source", None if base.keys() & {"file", "homes", *STATED} else "observed")
    is_other_file = "file" in new and not _is_same_file(new["file"], base.get("file"), folder)
    if is_other_file or new.get("source", source) != source:
        dropped = {"source", "homes", *STATED, *(() if is_other_file else OF_A_TABLE)}
        base = {key: value for key, value in base.items() if key not in dropped}
    elif new.keys() & {"homes", *STATED}:
        named = [name for key in STATED for name in _table(new.get(key))]
        if spelling(homes_class) in map(spelling, named):
            base.pop("homes", None)
        named += [homes_class] if "homes" in new else []
        base = base | {key: _without(_table(base[key]), named) for key in base.keys() & STATED}
        base["source"] = source
        if source in (None, "none"):
            del base["source"]
    return _merge(base, new, folder)


def _without(by_class: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    keys = set(map(spelling, names))
    return {name: value for name, value in by_class.items() if spelling(name) not in keys}


def _drivers_following(
    name: str, drivers: dict[str, Any], old: dict[str, Any], new: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """The drivers that read the study's zoning, or measure to its roads, turned to the new ones."""
    data = "distance_to" if name == "roads" else "file"

    def as_driver(table: dict[str, Any]) -> dict[str, Any]:
        keys = ("file", "column", "add", *OF_ONE_FILE)
        return {data if key == "file" else key: table[key] for key in keys if key in table}

    def reads_the_same(one: dict[str, Any], other: dict[str, Any]) -> bool:
        layers = {one.get("layer"), other.get("layer")} - {None}  # A file of one layer needs none.
        is_alike = one.get("column") == other.get("column") and len(layers) < 2
        return is_alike and _is_same_file(one.get(data), other.get(data), folder)

    before, after = as_driver(old), as_driver(new)
    if not before or is_same(before, after):
        return {}
    return {
        n: _driver_over(_source(entry), after)
        for n, entry in drivers.items()
        if reads_the_same(before, _source(entry))
    }


def _is_same_file(one: Any, other: Any, folder: Path) -> bool:
    if isinstance(one, str | Path) and isinstance(other, str | Path):
        return (folder / file_or_data(one)).resolve() == (folder / file_or_data(other)).resolve()
    return is_same(one, other)


def _table(value: Any) -> dict[Any, Any]:
    """Anything that is no table is left for the check of the study to name."""
    return dict(value) if isinstance(value, Mapping) else {}


def _source(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, Mapping) else {"file": value}
