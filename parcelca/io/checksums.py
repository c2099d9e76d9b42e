"""Telling whether a file is still the same."""

import hashlib
from pathlib import Path


def checksum(path: Path) -> str:
    """The file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
