"""A synthetic town that grew by a known rule, for examples and tests."""

from .files import FILES, write_sample_town

__all__ = ["FILES", "write_sample_town"]
