"""The Monte Carlo CA-ANN (Li and Li 2015)."""
