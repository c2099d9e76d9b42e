"""The files of a result, and the folder that they go into."""
