"""What a map shows, and drawing it for paper."""
