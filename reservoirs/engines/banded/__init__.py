"""The fast engine: banded Kraus operators in one Numba kernel."""
