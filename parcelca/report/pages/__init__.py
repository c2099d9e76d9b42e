"""What the pages of a run and of each experiment say."""
