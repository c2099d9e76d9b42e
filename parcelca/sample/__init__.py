"""A synthetic town that grew by a known rule, for examples and tests."""

from parcelca.sample.files import FILES, ensure_sample_town, write_sample_town

__all__ = ["FILES", "ensure_sample_town", "write_sample_town"]
