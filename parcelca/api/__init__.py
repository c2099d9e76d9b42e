"""The public face of the package: a study, and what it gives."""

from parcelca.api.check import Check
from parcelca.api.comparison import Comparison
from parcelca.api.experiments import Calibration, Sensitivity
from parcelca.api.result import Result
from parcelca.api.study import Study

__all__ = ["Calibration", "Check", "Comparison", "Result", "Sensitivity", "Study"]
