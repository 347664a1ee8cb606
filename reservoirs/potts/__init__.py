"""The quantum Potts-Hopfield network and its native engines."""
