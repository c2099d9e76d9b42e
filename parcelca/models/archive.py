"""A saved model's file: a zip of JSON and numpy arrays. Reading one runs no code."""

import dataclasses
import io
import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from parcelca.errors import InputError, prefix_errors
from parcelca.version import __version__

FORMAT, FORMAT_VERSION = "parcelca model", 1
MANIFEST = "model.json"
MOST_BYTES, MOST_MANIFEST_BYTES = 500_000_000, 20_000_000
"""When unpacked."""


def write_archive(path: Path, content: dict[str, Any]) -> None:
    """Dataclasses and tables become JSON objects, and each array a file. The file appears whole."""
    arrays: dict[str, bytes] = {}

    def as_json(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            np.save(stream := io.BytesIO(), value, allow_pickle=False)
            arrays[name := f"arrays/{len(arrays)}.npy"] = stream.getvalue()
            return {"$array": name}
        if isinstance(value, pd.DataFrame):
            return {"$table": [[name, _plain_column(column)] for name, column in value.items()]}
        if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        if isinstance(value, np.generic):
            return value.item()
        raise InputError(
            "this learner cannot be saved as plain arrays. Use 'auto', 'additive', 'forest', or "
            "one of scikit-learn's decision trees and random forests, without max_leaf_nodes."
        )

    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "parcelca": __version__}
    manifest = json.dumps(header | content, default=as_json, ensure_ascii=False, indent=1)
    check_replaceable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".parcelca-unfinished-", dir=path.parent) as staging:
            with zipfile.ZipFile(Path(staging, "model"), "w") as archive:
                for name, data in {MANIFEST: manifest.encode(), **arrays}.items():
                    archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
            Path(staging, "model").replace(path)
    except OSError as error:
        raise InputError(f"the model cannot be written to {path} ({error.strerror}).") from None


def check_replaceable(path: Path) -> None:
    """Only an earlier model may be written over."""
    try:
        if path.exists():
            read_archive(path, with_arrays=False)
    except InputError:
        raise InputError(
            f"{path} is there already, and is no model that this release can replace. Move it, or "
            "choose another name."
        ) from None


def read_archive(path: Path, *, with_arrays: bool = True) -> dict[str, Any]:
    """What was written, with dictionaries in place of dataclasses."""
    with reading_model(path), zipfile.ZipFile(path) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
        if sum(sizes.values()) > MOST_BYTES or sizes.get(MANIFEST, 0) > MOST_MANIFEST_BYTES:
            raise InputError(
                f"it is too large for a model: it unpacks to {sum(sizes.values()) // 10**6:,} MB. "
                f"The limit is {MOST_BYTES // 10**6} MB, of which "
                f"{MOST_MANIFEST_BYTES // 10**6} MB may be text."
            )
        text = archive.read(MANIFEST) if MANIFEST in sizes else b"{}"
        header = json.loads(text)
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError("it is no parcelca model. Make one with: parcelca fit study.toml")
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"it has the format version {header['format_version']}, from a later release, and "
                f"parcelca {__version__} reads up to {FORMAT_VERSION}. Upgrade parcelca."
            )
        unread = set(sizes)

        def from_json(value: dict[str, Any]) -> Any:
            if value.keys() == {"$array"}:
                unread.remove(value["$array"])  # Each once, so that the limit holds.
                with archive.open(value["$array"]) as member:
                    return np.lib.format.read_array(member, allow_pickle=False)
            return pd.DataFrame(dict(value["$table"])) if value.keys() == {"$table"} else value

        return json.loads(text, object_hook=from_json) if with_arrays else header


@contextmanager
def reading_model(path: Path) -> Iterator[None]:
    """Whatever goes wrong with the content of a model's file is an input error."""
    with prefix_errors(str(path)):
        try:
            yield
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"it cannot be read ({error.strerror or error}).") from None
        except (
            *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
            *(ValueError, LookupError, TypeError, AttributeError, ArithmeticError),
        ) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"it is cut short, damaged or no parcelca model ({cause:.80}). Copy it again, or "
                "make a new one with: parcelca fit study.toml"
            ) from None


def _plain_column(column: pd.Series) -> Any:
    return column.to_numpy() if column.dtype.kind in "biuf" else column.tolist()
