"""The pages of calibrations, sensitivity analyses and comparisons."""
