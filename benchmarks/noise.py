"""Memory capacity summed over delays 1 to 8 under device noise: median of ten four-site draws."""

from dataclasses import dataclass

from gates import as_circuit, stock
from qiskit import QuantumCircuit
from qiskit.circuit.library import UnitaryGate
from qiskit_ibm_runtime.fake_provider import FakeFez, FakeSherbrooke
from timing import header, row

import qrecall as qr
from qrecall.circuits.lowering.code import Code
from qrecall.circuits.lowering.routing import line_target, transpile_block
from qrecall.circuits.synthesis.step import Piece, Step
from qrecall.reservoirs.spaces.basis import NOTHING

SHOTS = (10**2, 10**3, 10**4, 10**5, None)


@dataclass(frozen=True)
class StockUnitary:
    """Qiskit's synthesis of the exact unitary, with swaps that put the qubits back."""

    def step(self, cycle):
        routed = stock(as_circuit(UnitaryGate(cycle.unitary())))
        start, end = routed.layout.initial_index_layout(), routed.layout.final_index_layout()
        logical = QuantumCircuit(4).compose(routed, [start.index(k) for k in range(4)])
        home = [end.index(place) for place in start]
        piece = Piece(transpile_block(logical, line_target(4), home), (0, 1, 2, 3))
        return Step(Code.of(cycle), (piece,), 1, {"error": 0.0}, conserves=NOTHING)


def total(statistics, method):
    capacity = qr.memory_capacity(qr.Ensemble(statistics, size=10), method=method, workers=1)
    return f"{capacity.sum('delay').median():.2f}"


def main():
    reservoir = qr.Reservoir.random("qubit", seed=0)
    runs = (qr.simulate(reservoir, [0.3] * 5, how) for how in (qr.Compiled(StockUnitary()), None))
    assert abs(next(runs).features - next(runs).features).max() < 1e-4
    header(
        "Reservoir",
        "Device",
        "Synthesis",
        *(f"{n:,} shots" if n else "no shot noise" for n in SHOTS),
    )
    syntheses = {
        "`Trotter`": qr.Trotter(tolerance=0.05),
        "stock unitary": StockUnitary(),
        "`Compact`": qr.Compact(),
    }
    for statistics in ("fermion", "qubit"):
        methods = [
            ("none", "exact", qr.Exact()),
            *(("`FakeFez`", name, qr.Compiled(how, FakeFez())) for name, how in syntheses.items()),
            ("`FakeSherbrooke`", "`Compact`", qr.Compiled(qr.Compact(), FakeSherbrooke())),
        ]
        for *labels, method in methods:
            cells = (total(statistics, qr.Shots(n, method) if n else method) for n in SHOTS)
            row(f"{statistics}s", *labels, *cells)
