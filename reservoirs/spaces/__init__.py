"""The bases that states are held in."""
