"""What every Numba kernel is built with."""
