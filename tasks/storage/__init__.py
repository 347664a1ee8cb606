"""Results and models in files."""
