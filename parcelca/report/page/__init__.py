"""The interactive report of a run."""
