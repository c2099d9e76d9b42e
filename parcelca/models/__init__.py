"""One file for each model. A model fits, and hands the engine a rule."""

from parcelca.models.acca import Acca
from parcelca.models.model import Model
from parcelca.models.mugica import Mugica

MODELS: dict[str, type[Model]] = {"mugica": Mugica, "acca": Acca}
DEFAULT_MODEL = "mugica"
