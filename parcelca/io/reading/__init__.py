"""The border where the files of a study become clean arrays on its cells."""
