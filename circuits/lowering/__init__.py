"""A model's parts as plain gates."""
