"""A synthetic town that grew by a known rule, for examples and tests."""

from parcelca.sample.files import FILES, ensure_sample_town, write_sample_town
from parcelca.sample.town import SampleTown, make_sample_town

__all__ = ["FILES", "SampleTown", "ensure_sample_town", "make_sample_town", "write_sample_town"]
