"""Urban growth and land-use change by cellular automata, on parcels and on grids."""

# Lazy, so that `parcelca --help` loads no numerical library.
from parcelca.version import __version__ as __version__
lazy from parcelca.check import Check
lazy from parcelca.errors import InputError
lazy from parcelca.experiments.calibration import Calibration
lazy from parcelca.experiments.comparison import Comparison
lazy from parcelca.experiments.sensitivity import Sensitivity
lazy from parcelca.fitted import FittedStudy
lazy from parcelca.models.fitted import FittedModel
lazy from parcelca.result import Result
lazy from parcelca.space.grid import GridSpace
lazy from parcelca.space.neighbourhood import Neighbourhood
lazy from parcelca.space.parcels import ParcelSpace
lazy from parcelca.space.raster import Raster
lazy from parcelca.study import Study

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
