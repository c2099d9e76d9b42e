"""A study from end to end: its file, reading its inputs, the pipeline, and writing results."""
