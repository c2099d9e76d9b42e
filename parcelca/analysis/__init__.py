"""From runs to results: ensembles, the consensus map, metrics and baselines."""
