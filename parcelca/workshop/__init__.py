"""The workshop: a local server and its page, on which drawn ideas are run as scenarios."""
