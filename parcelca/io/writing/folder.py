"""Replacing the results in a folder, all or none, without touching anything else in it.

New files are written into a hidden folder. Then all old ones move out before any new one moves in,
so that the two are never mixed. If that is cut short it is undone: at once after an error, and by
the next run after a kill.
"""

import json
import os
import re
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from parcelca.errors import InputError, listed
from parcelca.io.reading.files import checksum

MANIFEST = ".parcelca-files.json"
"""The checksum of each result, by which parcelca knows its own."""
LOCK = ".parcelca-lock"
STAGING = ".parcelca-unfinished"
MARKER = "UNFINISHED-parcelca.txt"
MARKER_TEXT = f"""parcelca was stopped while it replaced the results in this folder.
Earlier results that are missing here are in {STAGING}/old. The next run puts them back.
"""
LAST_IN = ("report.html", "metrics.json", "provenance.json")
"""The files that make a folder look finished. They leave first and arrive last."""
SIDECAR = r"(\.(ovr|msk|aux|rrd|vat|dbf|cpg|xml))+|-(wal|shm|journal)"
"""What a GIS adds to a file's name for its pyramids, mask, statistics, attribute table or log."""
OLD_SIDECARS = "sidecars-of-earlier-results"


@contextmanager
def replacing_results(folder: Path, inputs: Collection[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder to write into. Once that is done, its files replace the old results.

    Another run that writes to the same folder waits its turn.
    """
    with _writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK):
            _tidy(folder)
            try:
                with _staged(folder / STAGING / "new") as staging:
                    yield staging
                _swap(folder, inputs)
            finally:
                _tidy(folder)


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, whose file becomes `path` once it is whole."""
    with _writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".parcelca-unfinished-", dir=path.parent) as staging:
            yield Path(staging, path.name)
            _set_sidecars_aside(path.parent, [path.name])
            Path(staging, path.name).replace(path)


def check_free(folder: Path, names: Collection[str], inputs: Collection[Path] = ()) -> None:
    """Refuse if results of these names cannot be written, or would cost the user a file."""
    with _writing_to(folder):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest} is a file. Choose a folder for the results.")
        if not os.access(nearest, os.W_OK):
            raise PermissionError(f"{nearest} is read-only")
        if not (folder / LOCK).exists():
            _replaceable(folder, names, inputs)
            return
        with FileLock(folder / LOCK):
            _tidy(folder)
            _replaceable(folder, names, inputs)


@contextmanager
def _staged(new: Path) -> Iterator[Path]:
    if "!" not in str(new):
        new.mkdir(parents=True)
        yield new
        return
    with TemporaryDirectory() as elsewhere:  # pyogrio takes such a path for one into an archive.
        yield Path(elsewhere)
        shutil.copytree(elsewhere, new)


@contextmanager
def _writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        # pyogrio is loaded only where layers are used, which spares a grid study its memory.
        if not (isinstance(error, OSError) or type(error).__module__ == "pyogrio.errors"):
            raise
        raise InputError(
            f"the results cannot be written to {folder} ({error}). Earlier results are kept. Free "
            "some space, close programs that have them open, or choose another folder."
        ) from None


def _replaceable(folder: Path, names: Collection[str], inputs: Collection[Path]) -> list[str]:
    """The earlier results, once it is clear that nothing else stands in the way of `names`."""
    own, used = _recorded(folder, MANIFEST), {path.resolve() for path in inputs}
    present = [name for name in sorted({*own, *names}) if os.path.lexists(folder / name)]
    obstacles = {
        "which parcelca did not write": [name for name in present if name not in own],
        "which was changed since parcelca wrote it": [
            name for name in present if name in own and not _is_intact(folder / name, own[name])
        ],
        "which the study reads": [name for name in present if (folder / name).resolve() in used],
    }
    problems = [
        f"{folder} holds {listed(found)}, {why}. New results would replace it: move it, or choose "
        "another folder."
        for why, found in obstacles.items()
        if found
    ]
    if problems:
        raise InputError(*problems)
    return present


def _is_intact(path: Path, recorded: str) -> bool:
    # A GIS that has a GeoPackage open keeps its edits in a log beside it.
    log = path.with_name(f"{path.name}-wal")
    has_edits = log.exists() and log.stat().st_size > 0
    return path.is_file() and not has_edits and checksum(path) == recorded


def _swap(folder: Path, inputs: Collection[Path]) -> None:
    staging = folder / STAGING
    new = {name: checksum(staging / "new" / name) for name in _files_in(staging / "new")}
    old = _replaceable(folder, new, inputs)
    for path in (staging / "new" / MANIFEST, staging / "plan.json"):
        path.write_text(json.dumps(new, indent=2), encoding="utf-8")
    for name in _files_in(staging):
        with (staging / name).open("rb+") as file:
            os.fsync(file.fileno())  # A network drive may only now say that it is full.
    (folder / MARKER).write_text(MARKER_TEXT, encoding="utf-8")
    _set_sidecars_aside(folder, {*new, *_recorded(folder, MANIFEST)})
    for name in reversed(_in_order([*old, MANIFEST] if (folder / MANIFEST).exists() else old)):
        _move(name, folder, staging / "old")
    for name in _in_order([*new, MANIFEST]):
        _move(name, staging / "new", folder)
    (staging / "plan.json").unlink()


def _set_sidecars_aside(folder: Path, names: Collection[str]) -> None:
    """A GIS would apply them to the new files. They can hold a user's work, so they are kept."""
    aside = next(p for n in count(1) if not (p := folder / OLD_SIDECARS / str(n)).exists())
    for path in (folder / name for name in names):
        pattern = f"{re.escape(path.name)}({SIDECAR})"
        # These replace the suffix, so they may as well be those of an Erdas image of that name.
        if path.suffix == ".tif" and not path.with_suffix(".img").exists():
            pattern += rf"|{re.escape(path.stem)}\.(aux|rrd|tfw)"
        for other in list(path.parent.glob("*")):
            if re.fullmatch(pattern, other.name, re.IGNORECASE):
                _move(str(other.relative_to(folder)), folder, aside)


def _tidy(folder: Path) -> None:
    """Undo a swap that was cut short, and remove all that a run keeps while it writes."""
    staging = folder / STAGING
    if planned := _recorded(folder, f"{STAGING}/plan.json"):
        for name in reversed(_in_order([*planned, MANIFEST])):
            has_moved_in = (folder / name).is_file() and not (staging / "new" / name).exists()
            if has_moved_in and (name == MANIFEST or _is_intact(folder / name, planned[name])):
                _move(name, folder, staging / "new")
        for name in _in_order(_files_in(staging / "old")):
            if not (folder / name).exists():  # Else the user has put it there since.
                _move(name, staging / "old", folder)
        (staging / "plan.json").unlink()
    (folder / MARKER).unlink(missing_ok=True)
    if staging.exists():
        shutil.rmtree(staging)


def _move(name: str, source: Path, target: Path) -> None:
    (target / name).parent.mkdir(parents=True, exist_ok=True)
    (source / name).replace(target / name)
    with suppress(OSError):  # Raised at the first folder that is not empty.
        for inner in Path(name).parents[:-1]:
            (source / inner).rmdir()


def _in_order(names: list[str]) -> list[str]:
    rank = {name: at for at, name in enumerate((MANIFEST, *LAST_IN), 1)}
    return sorted(names, key=lambda name: rank.get(name, 0))


def _files_in(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def _recorded(folder: Path, record: str) -> dict[str, str]:
    """Checksums by name, of files inside the folder; none if the record is missing or damaged."""
    try:
        checksums = json.loads((folder / record).read_text(encoding="utf-8")).items()
    except FileNotFoundError, ValueError, AttributeError:
        return {}
    inside = folder.resolve()
    return {name: c for name, c in checksums if (inside / name).resolve().is_relative_to(inside)}
