"""Reading a study file, and changing its settings."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError
from rasterio.transform import Affine

from parcelca.config.demand import without_other_kinds
from parcelca.config.schema import StudyFile
from parcelca.errors import InputError
from parcelca.settings import Settings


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


def validated(tables: Mapping[str, Any]) -> StudyFile:
    """Check the tables, and report all their faults at once."""
    try:
        return StudyFile.model_validate(dict(tables))
    except ValidationError as error:
        raise InputError(*map(_in_words, error.errors())) from None


def parse_setting(text: str) -> tuple[str, Any]:
    """KEY=VALUE with a TOML value. Anything else is text, since shells strip the quotes."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, as in run.runs=10, not '{text}'.")
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key, value.strip()


def with_setting(tables: Mapping[Any, Any], key: str, value: Any) -> dict[Any, Any]:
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
    if path[0] == "demand" and len(path) > 1:
        tables = {**tables, "demand": without_other_kinds(tables.get("demand", {}), path[1:2])}
    return _with_value(tables, path, value)


def _with_value(table: Any, path: list[str], value: Any) -> Any:
    if not path:
        return value
    table = table if isinstance(table, Mapping) else {"file": table}
    name = next((known for known in table if str(known) == path[0]), path[0])
    return {**table, name: _with_value(table.get(name, {}), path[1:], value)}


def _in_words(fault: Any) -> str:
    where = ".".join(str(part) for part in fault["loc"] if part != "[key]")
    if fault["type"] == "missing":
        return f"{where} is missing. Add it to the study."
    if fault["type"] == "value_error":
        message = str(fault["ctx"]["error"])
    else:
        message = f"{fault['msg']}, not {fault['input']!r:.60}."
    return f"{where}: {message}" if where else message


IN_MEMORY = "# Data that was given in Python stands here as <its type>. Name a file in its place.\n"


def study_text(study: StudyFile, folder: Path) -> str:
    """The settings that were given, as TOML. Paths, which started at `folder`, are absolute."""
    in_memory = []

    def plain(value: Any) -> Any:
        if isinstance(value, Settings):
            return plain({key: v for key, v in value if key in value.model_fields_set})
        if isinstance(value, dict):
            return {str(key): plain(inner) for key, inner in value.items() if inner is not None}
        if isinstance(value, Affine):
            return list(value[:6])
        if isinstance(value, list | tuple):
            return [plain(inner) for inner in value]
        if isinstance(value, Path):
            return (folder / value).resolve().as_posix()
        if isinstance(value, str | int | float):
            return value
        in_memory.append(value)
        return f"<{type(value).__name__}>"

    text = tomli_w.dumps(plain(study))
    return IN_MEMORY * bool(in_memory) + text
