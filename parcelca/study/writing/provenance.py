"""The record of how a result was made."""

import platform
from importlib.metadata import version
from typing import Any

from parcelca.study.outcome import Outcome
from parcelca.version import __version__

FORMAT_VERSION = 1
LIBRARIES = (
    *("numpy", "scipy", "numba", "pandas", "geopandas", "shapely", "pyogrio", "pyproj"),
    *("rasterio", "statsmodels", "scikit-learn"),
)


def provenance(outcome: Outcome, seconds_to_save: dict[str, float]) -> dict[str, Any]:
    """As in provenance.json."""
    study = outcome.study.model_dump(mode="json", exclude_none=True)
    study["run"]["train"] = outcome.study.train
    return {
        "format_version": FORMAT_VERSION,
        "study": study,
        "inputs": outcome.inputs.checksums,
        "versions": {
            "parcelca": __version__,
            "python": platform.python_version(),
            **{library: version(library) for library in LIBRARIES},
        },
        "seconds": {
            stage: round(seconds, 3)
            for stage, seconds in (outcome.seconds | seconds_to_save).items()
        },
        "notes": outcome.notes,
    }
