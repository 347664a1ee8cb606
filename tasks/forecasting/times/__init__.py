"""The times of a series."""
