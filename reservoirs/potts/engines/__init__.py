"""The native ways to evolve a Potts network."""
