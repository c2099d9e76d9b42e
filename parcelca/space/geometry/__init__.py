"""Measuring and cutting shapes, with no notion of a cell or a class."""
