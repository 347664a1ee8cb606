"""Building and running one reservoir."""

import numpy as np

import qrecall as qr
from survey.inputs import driven, fez, later, prepared, reservoir, uniform


def run(model, method=lambda: None, steps=100):
    return later(lambda size: qr.simulate(model(size), uniform(steps), method()))


def of(statistics, **options):
    return lambda sites: reservoir(statistics, sites, **options)


def ring(qubits, curved=False):
    from qiskit import QuantumCircuit
    from qiskit.circuit import Parameter

    step, u = QuantumCircuit(qubits), Parameter("u")
    step.reset(0)
    for k in range(qubits):
        step.ry((k + 1) * (u.arcsin() if curved else u), k)
        step.rzz(0.7, k, (k + 1) % qubits)
    return qr.custom_reservoir(step)


def closed_loop(steps):
    live, u = qr.start(reservoir("qubit", 5)), 0.5
    for _ in range(steps):
        u = live.step(u)[0].clip(0, 1)


def fed_states(sites):
    vectors = np.exp(6j * uniform(200, 4)) / 2
    qr.simulate(reservoir("qubit", sites, input=qr.Inject("states"), input_sites=2), vectors)


def total_number(sites):
    return sum(qr.number(k) + qr.projector(k, 1) for k in range(sites)) ** 2


def mixed(**options):
    return lambda sites: reservoir("fermion", sites, input=qr.Inject("mixed"), **options)


def light(sites):
    return reservoir("boson", sites, input=qr.Inject("squeezed", scale=0.5), loss=0.05)


def measured(sites):
    return reservoir("qubit", sites, measurement=qr.Measurement(strength=0.4, basis="x"))


def decaying(sites):
    return reservoir("qubit", sites, between=qr.Decay(0.01, 0.01))


JOBS = {
    "`Reservoir.random`; fermions": (later(of("fermion")), 4, 400),
    "`random_couplings`, `uniform_couplings`; sites": (
        later(lambda n: (qr.random_couplings(n), qr.uniform_couplings(n))),
        4,
        3000,
    ),
    "`Reservoir.matrix`; Ising spins": (later(lambda n: reservoir("ising", n).matrix()), 4, 16),
    "`Operator`, a square of a sum; sites": (later(total_number), 4, 150),
    "`simulate`, 100 steps; qubits": (run(of("qubit")), 4, 11),
    "`simulate`, 20 steps; qubits": (run(of("qubit"), steps=20), 6, 12),
    "`simulate`, 100 steps; Ising spins": (run(of("ising")), 4, 10),
    "`simulate`, 100 steps; bosons of 5 levels": (run(of("boson", levels=5)), 2, 5),
    "`simulate`, 100 steps; uncut bosons": (run(of("boson")), 4, 150),
    "`simulate`, 100 steps; squeezed lossy bosons": (run(light), 4, 150),
    "`simulate`, 100 steps; mixed fermions": (run(mixed()), 4, 400),
    "`simulate`, 100 steps; dephasing mixed fermions": (run(mixed(dephasing=0.05)), 4, 80),
    "`simulate`, 100 steps; lossy qubits": (run(of("qubit", loss=0.05)), 4, 8),
    "`simulate`, 100 steps; qubits with `Decay`": (run(decaying), 4, 10),
    "`simulate`, 100 steps; measured qubits": (run(measured), 4, 10),
    "`simulate`, 100 steps; spins with a `Drive`": (run(driven), 4, 10),
    "`simulate`, 100 steps; driven lossy spins": (run(lambda n: driven(n, (), loss=0.1)), 4, 8),
    "`simulate`, 100 rows; static spins": (run(lambda n: driven(n, "all")), 4, 15),
    "`simulate`, 200 states as inputs; qubits": (later(fed_states), 4, 9),
    "`custom_reservoir`, 100 steps; qubits": (run(ring), 4, 10),
    "`custom_reservoir` with curved angles; steps": (
        later(lambda n: qr.simulate(ring(5, True), uniform(n))),
        100,
        50_000,
    ),
    "`Dense`, 100 steps; qubits": (run(of("qubit"), lambda: qr.Exact(engines=[qr.Dense()])), 4, 8),
    "`Aer`, 100 steps; qubits": (run(of("qubit"), lambda: qr.Aer()), 4, 8),
    "`Aer`, 100 steps; spins with a `Drive`": (run(driven, lambda: qr.Aer()), 3, 6),
    "`Aer`, 100 steps; lossy qubits": (run(of("qubit", loss=0.05), lambda: qr.Aer()), 3, 5),
    "`Aer` on `FakeFez`, 100 steps; fermions": (
        run(of("fermion"), lambda: qr.Aer(qr.Compact(), fez())),
        4,
        8,
    ),
    "`Compiled`, 100 steps; qubits": (run(of("qubit"), lambda: qr.Compiled()), 4, 11),
    "`Compiled`, 100 steps; spins with a `Drive`": (run(driven, lambda: qr.Compiled()), 3, 7),
    "`Compiled` on `FakeFez`, 100 steps; qubits": (
        run(of("qubit"), lambda: qr.Compiled(qr.Compact(), fez())),
        3,
        5,
    ),
    "`Shots`, 100 steps; qubits": (run(of("qubit"), lambda: qr.Shots(1000)), 4, 9),
    "`Shots`, 100 steps; fermions": (run(of("fermion"), lambda: qr.Shots(1000)), 4, 9),
    "`Shots` online, 100 steps; qubits": (run(measured, lambda: qr.Shots(1000)), 3, 8),
    "`Trajectories`, 100 steps; fermions": (run(of("fermion"), lambda: qr.Trajectories()), 6, 150),
    "`start`, a closed loop; steps": (later(closed_loop), 100, 10**5),
    "`State.density_matrix`; qubits": (
        prepared(
            lambda n: qr.simulate(reservoir("qubit", n), uniform(2)).state,
            lambda state: state.density_matrix(),
        ),
        4,
        11,
    ),
}
