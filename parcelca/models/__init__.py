"""One file for each model. A model fits, and hands the engine a rule."""

from parcelca.models.acca import Acca
from parcelca.models.classifier.model import Classifier
from parcelca.models.learned.model import Learned
from parcelca.models.lnca import Lnca
from parcelca.models.model import Model
from parcelca.models.monte_carlo.model import MonteCarlo
from parcelca.models.mugica import Mugica

MODELS: dict[str, type[Model]] = {
    "learned": Learned,
    "mugica": Mugica,
    "acca": Acca,
    "monte_carlo": MonteCarlo,
    "lnca": Lnca,
    "classifier": Classifier,
}
DEFAULT_MODEL = "learned"
