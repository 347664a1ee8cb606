"""The ways to turn a step's evolution into gates."""
