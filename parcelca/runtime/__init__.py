"""Compiling kernels, and spreading work within the means of the machine."""
