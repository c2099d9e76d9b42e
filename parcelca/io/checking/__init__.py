"""What can be said about a study before any long work."""
