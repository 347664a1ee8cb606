"""The shortest known circuits, on a line of qubits."""
