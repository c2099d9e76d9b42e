"""Replacing the results in a folder without touching anything else in it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from parcelca.errors import InputError, listed

MANIFEST = ".parcelca-files.json"


@contextmanager
def replacing_results(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to write into. Once that is done, its files move into `folder`.

    Earlier results there are replaced or removed. A file that parcelca did not write is never
    touched, and an error before the end leaves everything as it was.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".parcelca-unfinished-", dir=folder) as staging:
            yield Path(staging)
            _move_in(Path(staging), folder)
    except OSError as error:
        raise InputError(
            f"the results cannot be written to {folder} ({error.strerror or error}). "
            "Choose another folder."
        ) from None


def check_free(folder: Path, names: list[str]) -> None:
    """Refuse if writing these files would overwrite one that is not an earlier result."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for the results.")
    own = _own_files(folder)
    if foreign := [name for name in names if (folder / name).exists() and name not in own]:
        raise InputError(
            f"{folder} holds {listed(foreign)}, which parcelca did not write and will not "
            "overwrite. Choose another folder, or move them."
        )


def _move_in(staging: Path, folder: Path) -> None:
    new = sorted(p.relative_to(staging).as_posix() for p in staging.rglob("*") if p.is_file())
    check_free(folder, new)
    old = _own_files(folder)
    _record(staging, folder, sorted({*old, *new}))
    for name in new:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    for name in set(old) - set(new):
        (folder / name).unlink(missing_ok=True)
    _record(staging, folder, new)


def _own_files(folder: Path) -> list[str]:
    try:
        names = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return []
    return [name for name in names if (folder / name).resolve().is_relative_to(folder.resolve())]


def _record(staging: Path, folder: Path, names: list[str]) -> None:
    (staging / MANIFEST).write_text(json.dumps(names, indent=2), encoding="utf-8")
    (staging / MANIFEST).replace(folder / MANIFEST)
