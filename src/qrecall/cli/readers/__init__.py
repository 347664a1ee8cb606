"""People's files as numbers."""
