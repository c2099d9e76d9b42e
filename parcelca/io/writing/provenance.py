"""The record of how a result was made."""

import platform
from importlib.metadata import version
from typing import Any

from parcelca.io.writing.reportable import Reportable
from parcelca.version import __version__

FORMAT_VERSION = 1
LIBRARIES = (
    *("numpy", "scipy", "numba", "pandas", "geopandas", "shapely", "pyogrio", "pyproj"),
    *("rasterio", "statsmodels", "scikit-learn"),
)


def provenance(result: Reportable, seconds_to_save: dict[str, float]) -> dict[str, Any]:
    """As in provenance.json."""
    study = result.study.model_dump(mode="json", exclude_none=True)
    study["run"]["train"] = result.study.train
    return {
        "format_version": FORMAT_VERSION,
        "study": study,
        "inputs": result.inputs.checksums,
        "versions": {
            "parcelca": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in LIBRARIES},
        },
        "seconds": {
            stage: round(seconds, 3)
            for stage, seconds in (result.seconds | seconds_to_save).items()
        },
        "notes": result.notes,
    }
