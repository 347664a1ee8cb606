"""Qiskit's transpiler, one thread at a time.

Threads share targets and cached circuits, whose Rust data raise "Already borrowed" if one thread
changes them while another reads. Qiskit does not promise that its transpiler never does.
"""

import threading
from typing import Any

import qiskit

TRANSPILING = threading.RLock()


def transpile(circuit: qiskit.QuantumCircuit, **options: Any) -> qiskit.QuantumCircuit:
    with TRANSPILING:
        return qiskit.transpile(circuit, **options)
