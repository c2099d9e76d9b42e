"""One file for each model. A model fits, and hands the engine a rule."""

from importlib import import_module

from parcelca.models.model import Model

MODELS = ("mugica", "acca", "monte_carlo", "lnca", "classifier", "learned")
DEFAULT_MODEL = "mugica"


def model_named(name: str) -> type[Model]:
    """The class `MonteCarlo` of the module `monte_carlo`, and so on."""
    return getattr(import_module(f"parcelca.models.{name}"), name.title().replace("_", ""))
