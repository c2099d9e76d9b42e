"""The default model: chances of change, learnt from the training period."""
