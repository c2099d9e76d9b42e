"""The folder in which a workshop is saved.

workshop.json holds the edits, and is written first. The study file and its drawings follow from
it. A drawing's file is named for what it holds, so the study file is whole at every moment.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

import shapely
import tomli_w
from filelock import FileLock, Timeout
from pydantic import ValidationError
from pyproj import CRS

from parcelca.errors import InputError
from parcelca.io.writing.folder import replacing_file
from parcelca.settings import Settings
from parcelca.space.cellspace import CellSpace
from parcelca.workshop.ideas import Draw, Edit, History, Terms

FORMAT = 1
EDITS, STUDY, DRAWINGS, LOCK = "workshop.json", "study.toml", "drawings", ".workshop-lock"
HEADER = "# Written by `parcelca workshop` at each edit. To change it, make a copy. "
REMEDY = "Choose another folder with --out."


class Saved(Settings):
    format: int
    crs: str
    bounds: tuple[float, float, float, float]
    done: tuple[Edit, ...]
    undone: tuple[Edit, ...]


class Folder:
    """No file is replaced or removed unless the workshop wrote it, and nobody has changed it."""

    def __init__(self, path: Path, inputs: Collection[Path]) -> None:
        self.path, self._inputs = path, {file.resolve() for file in inputs}

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Refuse a folder in which another workshop runs, or where the user would lose a file."""
        study, edits = self.path / STUDY, self.path / EDITS
        is_foreign = os.path.lexists(study) and not edits.exists()
        if is_foreign or study.resolve() in self._inputs:
            raise InputError(f"the workshop would have to replace {study}. {REMEDY}")
        self._read()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            held = FileLock(self.path / LOCK, timeout=0).acquire()
        except Timeout:
            raise InputError(f"another workshop is running in {self.path}. {REMEDY}") from None
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written ({error.strerror}). {REMEDY}"
            ) from None
        with held:
            yield

    def load(self, space: CellSpace, terms: Terms) -> History:
        if (saved := self._read()) is None:
            return History(terms)
        is_near = shapely.box(*saved.bounds).intersects(shapely.box(*space.bounds))
        if not (is_near and CRS(saved.crs).equals(space.projection.crs)):
            raise InputError(f"the ideas in {self.path} are of another town or CRS. {REMEDY}")
        return History(terms, saved.done, saved.undone)

    def _read(self) -> Saved | None:
        if not os.path.lexists(path := self.path / EDITS):
            return None
        try:
            found = json.loads(path.read_bytes())
            if found["format"] > FORMAT:
                raise InputError(f"{path} was saved by a later parcelca. Upgrade to open it.")
            return Saved.model_validate(found)
        except InputError:
            raise
        except OSError, ValueError, TypeError, KeyError, ValidationError:
            raise InputError(f"{path} is no saved workshop, or is damaged. {REMEDY}") from None

    def save(
        self, history: History, space: CellSpace, tables: Mapping[str, Any], layers: Layers
    ) -> None:
        crs, bounds = space.projection.crs.to_string(), tuple(space.bounds)
        saved = Saved(
            format=FORMAT, crs=crs, bounds=bounds, done=history.done, undone=history.undone
        )
        self._write(EDITS, saved.model_dump_json(exclude_none=True))
        for name, text in layers.texts.items():
            if not self._is_intact(self.path / name):
                self._set_aside(self.path / name)
                self._write(name, text)
        if (study := self.path / STUDY).exists():
            header, _, rest = study.read_bytes().partition(b"\n")
            if header.decode(errors="replace") != HEADER + _digest(rest):
                self._set_aside(study)
        text = tomli_w.dumps(tables)
        self._write(STUDY, f"{HEADER}{_digest(text.encode())}\n{text}")
        for path in self.path.glob(f"{DRAWINGS}/*.geojson"):
            is_used = f"{DRAWINGS}/{path.name}" in layers.texts or path.resolve() in self._inputs
            if not is_used and self._is_intact(path):
                with suppress(OSError):  # A GIS may hold it open.
                    path.unlink()

    def _write(self, name: str, text: str) -> None:
        with replacing_file(self.path / name) as new, new.open("wb") as file:
            file.write(text.encode())
            if name == EDITS:  # All else can be written again after a power cut.
                file.flush()
                os.fsync(file.fileno())

    def _is_intact(self, drawing: Path) -> bool:
        return drawing.is_file() and drawing.stem.endswith(f"-{_digest(drawing.read_bytes())}")

    def _set_aside(self, path: Path) -> None:
        if path.exists():
            names = (path.with_stem(f"{path.stem}-edited-{number}") for number in count(1))
            path.rename(next(name for name in names if not os.path.lexists(name)))


class Layers:
    """Gathers the GeoJSON files of a study file, which are in the CRS of the cells."""

    def __init__(self, crs: CRS) -> None:
        name = re.sub(r"^(\w+):(\w+)$", r"urn:ogc:def:crs:\1::\2", crs.to_string())
        self._crs = {"type": "name", "properties": {"name": name}}
        self.texts: dict[str, str] = {}

    def add(self, idea: int, name: str, drawings: Sequence[Draw]) -> str:
        features = [
            {
                "type": "Feature",
                "properties": drawing.purpose.model_dump(exclude_defaults=True),
                "geometry": shapely.from_wkt(drawing.shape).__geo_interface__,
            }
            for drawing in drawings
        ]
        text = json.dumps({"type": "FeatureCollection", "crs": self._crs, "features": features})
        path = f"{DRAWINGS}/idea-{idea}-{name}-{_digest(text.encode())}.geojson"
        self.texts[path] = text
        return path


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]
