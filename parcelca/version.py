"""The version, in a file that any layer may import."""

__version__ = "0.1.0"
