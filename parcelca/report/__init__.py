"""What people look at: the terminal summary, maps, and the HTML report."""
