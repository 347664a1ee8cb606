"""Encodings, synthesis, Aer and export: everything that imports Qiskit."""
