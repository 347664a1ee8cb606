"""The methods that run a circuit."""
