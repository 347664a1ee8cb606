"""The native reservoir engine: a Kraus map on the reduced state, in particle-number blocks."""
