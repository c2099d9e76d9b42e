"""Ideas as the tables of an ordinary study file, and what a study lets an idea do."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from parcelca.analysis.indicators import BASE
from parcelca.config.demand import STATED
from parcelca.config.planning import likely_homes_class
from parcelca.config.schema import StudyFile
from parcelca.config.studyfile import study_text, with_setting
from parcelca.config.variations import RESERVED_NAMES
from parcelca.errors import InputError
from parcelca.io.inputs import Inputs
from parcelca.space.cellspace import SQUARE_METRES_PER_HA
from parcelca.workshop.ideas import Case, Draw, Purpose, Terms

Tables = dict[str, Any]
AsLayer = Callable[[str, Sequence[Draw]], Any]
"""Gives the file, or the data, for the drawings of one name."""

REDEVELOP = 0.25
"""Where a drawn density lets built parcels take part, their chance against an empty lot's."""
WORDS = {"road": "roads?|streets?", "centre": "cent(re|er)s?|downtown|cbd"}


def tables_to_save(study: StudyFile, folder: Path) -> Tables:
    """The study without its own scenarios, for a file in `folder`. The workshop runs just that."""
    tables = tomllib.loads(study_text(study, folder))
    return {name: table for name, table in tables.items() if name != "scenarios"}


def base_tables(inputs: Inputs, terms: Terms) -> Tables:
    """The study under a workshop's terms. In other years its demand keeps its yearly pace."""
    study, tables = inputs.study, dict(inputs.study.tables)
    if terms.counts_homes and inputs.homes is None:
        tables["homes"] = {"class": homes_class(inputs)}
    first, last = study.run.simulate
    if terms.until == last:
        return tables
    tables = with_setting(tables, "run.simulate", [first, terms.until])
    if "agreement" in study.output.maps:
        maps = [name for name in study.output.maps if name != "agreement"]
        tables = with_setting(tables, "output.maps", maps)
    ratio = (terms.until - first) / (last - first)
    if study.demand.kind == "observed":
        kept = study.demand.model_dump(include={"flows"}, exclude_none=True)
        return tables | {"demand": kept | demand_times(inputs, ratio)}
    stated = study.demand.model_dump(include={"homes", *STATED}, exclude_none=True)
    return tables | {"demand": tables["demand"] | _times(stated, ratio)}


def demand_times(inputs: Inputs, factor: float) -> Tables:
    """The gains of a study's demand, and the losses that it states, as keys of `[demand]`."""
    if (demand := inputs.demand) is None:
        raise InputError(why_not("growth", inputs))
    ends = np.nansum([demand.low, demand.high], axis=(1, 2)).T
    keys: Tables = {"gain_ha": {}}
    for k, name in enumerate(inputs.scheme.names):
        if k == demand.homes_class:
            keys["homes"] = ends[k]
        elif ends[k].max() > 0 or name in (inputs.study.demand.gain_ha or ()):
            keys["gain_ha"][name] = np.sort(ends[k]) / SQUARE_METRES_PER_HA
    return _times(keys, factor)


def _times(amounts: Any, factor: float) -> Any:
    if isinstance(amounts, Mapping):
        return {name: _times(inner, factor) for name, inner in amounts.items()}
    low, high = (round(float(end) * factor, 2) for end in amounts)
    return low if low == high else [low, high]


def scenario_table(base: Inputs, case: Case, as_layer: AsLayer) -> Tables:
    """What an idea changes in the base."""
    table: Tables = {} if case.growth == 1 else {"demand": demand_times(base, case.growth)}

    def put(value: Any, *path: str) -> None:
        inner = table
        for name in path[:-1]:
            inner = inner.setdefault(name, {})
        inner[path[-1]] = value

    def of_kind(*kinds: str) -> list[Draw]:
        return [drawing for drawing in case.drawings if drawing.purpose.kind in kinds]

    if protected := of_kind("protect"):
        name = _unused("land drawn as protected", base.study.constraints)
        put(as_layer("protected", protected), "constraints", name)
    earlier = base.study.zoning.rezone if base.study.zoning else {}
    for number, drawing in enumerate(of_kind("zone", "density"), 1):
        zone, name = zone_of(drawing.purpose), _unused(f"drawn area {number}", earlier)
        put({"file": as_layer("rezoned", [drawing]), "zone": zone}, "zoning", "rezone", name)
        if drawing.purpose.kind == "density":
            redevelop = {"redevelop": REDEVELOP} if drawing.purpose.redevelop else {}
            put({"per_ha": drawing.purpose.per_ha, **redevelop}, "homes", "zones", zone)
    for kind in ("road", "centre"):
        if drawings := of_kind(kind):
            layer = as_layer(f"{kind}s", drawings)
            for path in keys_taking(kind, base):
                put([*_list_at(base.study.tables, path), layer], *path)
    return table


def zone_of(purpose: Purpose) -> str:
    if purpose.kind == "zone":
        return str(purpose.zone)
    name = f"{purpose.per_ha:g} homes per ha"
    return f"{name} with redevelopment" if purpose.redevelop else name


def keys_taking(kind: str, inputs: Inputs) -> list[tuple[str, ...]]:
    """The keys to which a road, or a centre, is added.

    A driver takes it if it measures to the layer of `[roads]`, or is named for such things.
    """
    study, is_road = inputs.study, kind == "road"
    keys: list[tuple[str, ...]] = []
    for name, entry in study.drivers.items():
        if entry.distance_to is None:
            takes = entry.distance_to_streets and is_road
        else:
            words = re.findall("[a-z]+", name.lower())
            takes = any(re.fullmatch(WORDS[kind], word) for word in words)
            if study.roads:
                own = study.roads if is_road else study.roads.targets
                is_of_layer = len({entry.layer, own.layer} - {None}) < 2
                takes = takes or (is_of_layer and inputs.reader.files.is_same(entry, own))
        if takes:
            keys.append(("drivers", name, "add"))
    if study.roads and (study.model.uses_roads or keys):
        keys.append(("roads", "add" if is_road else "add_targets"))
    if is_road and inputs.homes and inputs.space.has_form:
        keys.append(("homes", "add_streets"))
    return keys


def why_not(kind: str, inputs: Inputs) -> str:
    """Why a study cannot react to a kind of edit; empty if it can."""
    if kind in WORDS and not keys_taking(kind, inputs):
        return (
            f"This model cannot react to a new {kind}, because it was fitted without any distance "
            f'to {kind}s. Give the study a driver such as to_{kind} = {{ distance_to = "{kind}s'
            '.gpkg" }, and start the workshop again.'
        )
    if kind == "density" and not homes_class(inputs):
        return 'Homes cannot be counted until the study names their class: [homes] class = "...".'
    if kind == "zone" and not inputs.zoning.labels:
        return "The study has no zones."
    if kind == "growth" and inputs.demand is None:
        return "The study leaves the amount of growth to the model, so it cannot be set."
    return ""


def check_purpose(purpose: Purpose, inputs: Inputs) -> None:
    if reason := why_not(purpose.kind, inputs):
        raise InputError(reason)
    if purpose.kind == "zone" and purpose.zone not in inputs.zoning.labels:
        raise InputError("Choose one of the study's zones.")
    if purpose.kind == "density" and purpose.per_ha is None:
        raise InputError("Say how many homes a hectare may have.")


def homes_class(inputs: Inputs) -> str | None:
    if inputs.homes:
        return inputs.scheme.names[inputs.homes.k]
    return likely_homes_class({c.name: c.role for c in inputs.scheme.classes})


def scenario_names(names: Mapping[int, str]) -> dict[int, str]:
    """The names of ideas, as far as they can be those of folders.

    >>> scenario_names({1: "Green <belt>", 2: "green belt", 3: "../", 4: "base"})
    {1: 'Green belt', 2: 'green belt (2)', 3: 'Idea (3)', 4: 'base (4)'}
    """
    found: dict[int, str] = {}
    for number, name in names.items():
        words = " ".join(re.findall(r"\w+", name))
        is_reserved = re.fullmatch(f"|{BASE}|{RESERVED_NAMES}", words, re.IGNORECASE)
        is_taken = is_reserved or words.casefold() in map(str.casefold, found.values())
        found[number] = f"{words or 'Idea'} ({number})" if is_taken else words
    return found


def _unused(name: str, taken: Mapping[str, Any]) -> str:
    return _unused(f"new {name}", taken) if name in taken else name


def _list_at(tables: Any, path: tuple[str, ...]) -> list[Any]:
    for name in path:
        tables = tables.get(name, {})
    return tables or []
