"""Filling the templates. All that is put into one is escaped, and the page needs no other file."""

import base64
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from parcelca.version import __version__


def write_page(template: str, path: Path, **content: Any) -> None:
    templates = Environment(
        loader=PackageLoader("parcelca.report"), autoescape=True, undefined=StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["columns_of_words"] = _columns_of_words
    page = templates.get_template(template).render(version=__version__, **content)
    path.write_text(page, encoding="utf-8")


def embedded(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode("ascii")


def _columns_of_words(table: pd.DataFrame) -> list[bool]:
    """Those that are set flush left: the first, and any that is not all numbers."""
    number = r"[-+±\d]|$|n/a|inf|(under|over) \d"
    return [
        position == 0 or not column.astype(str).str.match(number).all()
        for position, (_, column) in enumerate(table.items())
    ]
