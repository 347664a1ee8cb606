"""From observables to measurements, and finite shots."""
