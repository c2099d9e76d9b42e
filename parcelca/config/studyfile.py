"""Reading a study file, and changing its settings."""

import os
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w
from pydantic import ValidationError
from rasterio.transform import Affine

from parcelca.config.demand import OF_A_TABLE, STATED
from parcelca.config.planning import ZoneRule
from parcelca.config.schema import StudyFile
from parcelca.config.sources import Values
from parcelca.config.variations import merge_demand
from parcelca.errors import InputError
from parcelca.settings import Settings, is_same


def read_tables(path: Path) -> dict[str, Any]:
    """The study file as plain tables."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError("there is no such file. Check the path of the study file.") from None
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror}). Name a study.toml.") from None
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text. Save the study file as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"it is not valid TOML: {error}. Text goes in straight quotes, decimals take a point, "
            "and paths take forward slashes."
        ) from None


def validated(tables: Mapping[str, Any], folder: Path = Path()) -> StudyFile:
    """Check the tables, and report all their faults at once."""
    try:
        return StudyFile.of(tables, folder)
    except ValidationError as error:
        raise InputError(*map(fault_in_words, error.errors())) from None


def parse_setting(text: str) -> tuple[str, Any]:
    """KEY=VALUE with a TOML value. Anything else is text, since shells strip the quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, as in run.runs=10, not '{text}'.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value.strip()


def with_changes(tables: Mapping[str, Any], changes: Mapping[str, Any], folder: Path) -> StudyFile:
    """The study of some tables with dotted keys set."""
    for key, value in changes.items():
        tables = with_setting(tables, key, value, folder)
    with suppress(TypeError, LookupError):  # The check of the study names what is wrong.
        demand, end = tables["demand"], str(tables["run"]["simulate"][1])
        is_forecast = end not in map(str, tables["land_use"])
        if (
            changes
            and is_forecast
            and demand["source"] == "observed"
            and set(demand) & {*STATED, "homes"}
        ):
            # Without a last map nothing was observed, so the stated gains are all there is.
            tables = {**tables, "demand": {k: v for k, v in demand.items() if k != "source"}}
    return validated(tables, folder)


def with_setting(
    tables: Mapping[Any, Any], key: str, value: Any, folder: Path = Path()
) -> dict[Any, Any]:
    """A copy of the tables with a dotted key set.

    >>> with_setting({"run": {"runs": 100, "seed": 1}}, "run.runs", 10)
    {'run': {'runs': 10, 'seed': 1}}
    """
    try:
        node, path = tomllib.loads(f"{key} = 0"), []
    except tomllib.TOMLDecodeError:
        raise InputError(f"'{key}' is no dotted key, such as model.radius.") from None
    while isinstance(node, dict):
        name, node = node.popitem()
        path.append(name)
    if path[0] == "model" and isinstance(tables.get("model"), str):
        tables = {**tables, "model": {"name": tables["model"]}}
    demand = tables.get("demand", {})
    if path[0] != "demand" or len(path) == 1 or not isinstance(demand, Mapping):
        return _with_value(tables, path, value)
    new = _with_value({}, path[1:], value)
    if len(path) == 2 and isinstance(value, Mapping):  # A whole table by class replaces the old.
        dropped = {path[1], *(("source", "homes", *OF_A_TABLE) if path[1] in STATED else ())}
        return {**tables, "demand": {k: v for k, v in demand.items() if k not in dropped} | new}
    return {**tables, "demand": merge_demand(dict(tables), new, folder)}


def keys_needing_fit(old: StudyFile, new: StudyFile, has_later_classes: bool) -> list[str]:
    """Where a changed study differs in what its cells, maps or fit depend on."""

    def fitted_on(study: StudyFile) -> dict[str, Any]:
        zoning = study.zoning
        closed = zoning.protected_in_training if zoning else []
        shapes_the_fit = zoning and (closed or study.cells.split_above_ha)
        return {
            **{key: getattr(study, key) for key in ("crs", "cells", "classes", "drivers", "roads")},
            "land_use": sorted(study.land_use.items()),
            "run.train": study.train,
            "run.simulate": study.run.simulate[0],
            # Without [classes], observed demand lets the model know a class of a later map.
            "demand": study.last_year_seen if has_later_classes else None,
            "zoning.protected_in_training": closed,
            "zoning": [getattr(zoning, key) for key in Values.model_fields]
            if shapes_the_fit
            else None,
            **{f"model.{key}": value for key, value in study.model.fit_settings.items()},
        }

    before, after = fitted_on(old), fitted_on(new)
    keys = [key for key in before if not is_same(before[key], after.get(key))]
    return ["model.name"] if "model.name" in keys else keys


def _with_value(table: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    table = table if isinstance(table, Mapping) else {"file": table}
    name = next((known for known in table if str(known) == path[0]), path[0])
    return {**table, name: _with_value(table.get(name, {}), path[1:], value)}


def fault_in_words(fault: Any) -> str:
    where = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "missing":
        return f"{where} is missing. Add it to the study."
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    else:
        message = f"{fault['msg']}, not {fault['input']!r:.60}."
    return f"{where}: {message}" if where else message


IN_MEMORY = "# Data that was given in Python stands here as <its type>. Name a file in its place.\n"


def study_text(study: StudyFile, folder: Path | None = None) -> str:
    """The settings that were given, as TOML. Paths are absolute, or else for a file in `folder`.

    Scenarios and changes stay as they were typed. Filled in, they would not say what they lift.
    """
    in_memory, files, way = [], set[Path](), None
    if folder:
        with suppress(ValueError):  # No relative path leads to another drive.
            way = Path(os.path.relpath(study.folder.resolve(), folder.resolve()))

    def plain(value: Any) -> Any:
        if isinstance(value, ZoneRule):  # A key that is lifted may stand in a table of rules.
            keys = value.model_dump(exclude_unset=True)
            return {key: False if inner is None else inner for key, inner in keys.items()}
        if isinstance(value, Settings):
            fields, given = type(value).model_fields, value.model_fields_set
            return plain({fields[key].alias or key: v for key, v in value if key in given})
        if isinstance(value, Mapping):
            return {str(key): plain(inner) for key, inner in value.items() if inner is not None}
        if isinstance(value, Affine):
            return list(value[:6])
        if isinstance(value, list | tuple):
            return [plain(inner) for inner in value]
        if isinstance(value, Path):
            files.add(value)
            return (way / value if way else (study.folder / value).resolve()).as_posix()
        if isinstance(value, str | int | float):
            return value
        in_memory.append(value)
        return f"<{type(value).__name__}>"

    tables = plain(study)
    typed = {name: study.tables[name] for name in ("changes", "scenarios") if name in tables}
    text = tomli_w.dumps(tables | plain(_with_paths(typed, files)))
    return IN_MEMORY + text if in_memory else text


def _with_paths(typed: Any, files: set[Path], key: str = "") -> Any:
    """With the text that names one of the files turned into its path."""
    if isinstance(typed, Mapping):
        return {name: _with_paths(inner, files, name) for name, inner in typed.items()}
    if isinstance(typed, list | tuple):
        return [_with_paths(inner, files, key) for inner in typed]
    if isinstance(typed, str | Path) and key not in ("layer", "column"):
        return path if (path := Path(str(typed).replace("\\", "/"))) in files else typed
    return typed.item() if isinstance(typed, np.generic) else typed
