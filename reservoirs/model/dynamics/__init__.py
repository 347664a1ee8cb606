"""What moves a reservoir between two readings: a Hamiltonian, or gates."""
