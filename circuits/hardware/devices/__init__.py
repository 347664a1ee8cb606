"""A backend's qubits, calibration and noise."""
