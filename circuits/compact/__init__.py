"""The synthesis with the fewest two-qubit gates, on a line of qubits."""
