"""All the files that a study names, wherever it names them."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from parcelca.config.schema import StudyFile
from parcelca.config.sources import Source
from parcelca.errors import Problems, prefix_errors
from parcelca.io.reading.files import Files, column_of
from parcelca.settings import Settings


def about(setting: str, source: Source) -> AbstractContextManager[None]:
    """Name the setting and its file in any input error."""
    return prefix_errors(f"{setting} ({source.data})" if isinstance(source.data, Path) else setting)


def named_paths(study: StudyFile) -> list[Path]:
    return [study.folder / value for _, value in _settings(study) if isinstance(value, Path)]


def try_each_source(study: StudyFile, files: Files, problems: Problems) -> None:
    """Find the faults that show without any cells: missing files, layers, columns and CRSs."""
    tried = set()
    for setting, source in _settings(study):
        if not isinstance(source, Source):
            continue
        own = study.cells if source.data is None else source
        column = getattr(source, "column", None)
        key = own.data, own.layer, own.band, column
        if not isinstance(own.data, Path) or key in tried:
            continue
        tried.add(key)
        # A fault is told once: not again for a scenario, nor for each column of the cells' file.
        told = (f"{setting} (",) if own is source else (f"{setting} (", "cells")
        if any(found.replace(": ", ".").startswith(told) for found in problems.found):
            continue
        with problems.collect(), about(setting, own):
            if files.is_raster(own):
                with files.raster_file(own):
                    continue
            layer = files.layer(own)
            if column is not None:
                column_of(layer, column)


def _settings(table: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Every table and value under its dotted key."""
    yield key, table
    if isinstance(table, Settings | dict):
        for name, inner in dict(table).items():
            yield from _settings(inner, f"{key}.{name}" if key else name)
