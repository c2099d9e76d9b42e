"""The lines of a TOML file, with their comments."""

import json
import re
from collections.abc import Iterator
from itertools import starmap
from textwrap import wrap
from typing import Any

Table = dict[Any, Any]


def as_lines(table: Table) -> Iterator[str]:
    return starmap(as_line, table.items())


def as_line(key: object, value: Any, comment: str = "") -> str:
    return f"{as_key(key)} = {as_value(value)}" + (f"  # {comment}" if comment else "")


def as_key(key: object) -> str:
    return str(key) if re.fullmatch(r"[\w-]+", str(key), re.ASCII) else as_value(key)


def as_comment(text: str) -> list[str]:
    return [f"# {line}" for line in wrap(printable(text), 96)]


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in text)


def as_value(value: Any) -> str:
    """JSON's text and numbers are TOML's too."""
    if isinstance(value, dict):
        return f"{{ {', '.join(as_lines(value))} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_value, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def bare_key(name: str) -> str:
    return re.sub(r"\W+", "_", name).lower()
