"""The physics: models, observables and native engines. Nothing here imports Qiskit."""
