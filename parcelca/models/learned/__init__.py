"""The default model: chances of change, learnt from the training period."""

from parcelca.models.learned.model import Learned

__all__ = ["Learned"]
