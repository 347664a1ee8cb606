"""The models that a forecast blends."""
