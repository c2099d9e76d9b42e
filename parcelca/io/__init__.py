"""The border between files and arrays: reading, checking, drafting and writing."""
