"""best.toml: a study file that runs wherever it is put."""

from pathlib import Path
from typing import Any

import tomli_w
from rasterio.transform import Affine

from parcelca.settings import Settings
from parcelca.study.tables.schema import StudyFile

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
