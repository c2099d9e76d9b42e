"""Urban growth and land-use change by cellular automata, on parcels and on grids."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from parcelca.version import __version__ as __version__

__all__ = [
    "Calibration",
    "Check",
    "Comparison",
    "FittedModel",
    "FittedStudy",
    "GridSpace",
    "InputError",
    "Neighbourhood",
    "ParcelSpace",
    "Raster",
    "Result",
    "Sensitivity",
    "Study",
]

if TYPE_CHECKING:
    from parcelca.check import Check
    from parcelca.errors import InputError
    from parcelca.experiments.calibration import Calibration
    from parcelca.experiments.comparison import Comparison
    from parcelca.experiments.sensitivity import Sensitivity
    from parcelca.fitted import FittedStudy
    from parcelca.models.fitted import FittedModel
    from parcelca.result import Result
    from parcelca.space.grid import GridSpace
    from parcelca.space.neighbourhood import Neighbourhood
    from parcelca.space.parcels import ParcelSpace
    from parcelca.space.raster import Raster
    from parcelca.study import Study

_MODULE_OF = {
    "Calibration": "experiments.calibration",
    "Check": "check",
    "Comparison": "experiments.comparison",
    "FittedModel": "models.fitted",
    "FittedStudy": "fitted",
    "GridSpace": "space.grid",
    "InputError": "errors",
    "Neighbourhood": "space.neighbourhood",
    "ParcelSpace": "space.parcels",
    "Raster": "space.raster",
    "Result": "result",
    "Sensitivity": "experiments.sensitivity",
    "Study": "study",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `parcelca --help` loads no numerical library.
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'parcelca' has no attribute {name!r}")
    return getattr(import_module(f"parcelca.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
