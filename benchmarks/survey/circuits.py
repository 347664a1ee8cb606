"""Circuits and experiments."""

import tempfile

import qrecall as qr
from survey.inputs import driven, ensemble, fez, later, prepared, reservoir, uniform


def circuit_of(synthesis, statistics="qubit", **options):
    def build(sites):
        qr.to_circuit(reservoir(statistics, sites, **options), [0.5], getattr(qr, synthesis)())

    return later(build)


def circuit(steps):
    return qr.to_circuit(reservoir("qubit"), uniform(steps), qr.Compact())


def experiment(steps, sites=4, statistics="fermion", **options):
    return qr.Experiment(reservoir(statistics, sites), uniform(steps), fez(), window=8, **options)


def stream(steps):
    members = ensemble(8, "fermion", measurement=qr.Measurement(), observables="occupations")
    return qr.Experiment(members, uniform(steps), fez(), seconds=20)


def with_counts(steps):
    job = experiment(steps)
    bits = [each.num_clbits for each in job.circuits()]
    return job, [{f"{k:0{width}b}": 9 for k in range(2**width)} for width in bits]


def saved_and_loaded(job):
    folder = tempfile.mkdtemp(dir=".") + "/job"
    job.save(folder, export="qasm3")
    qr.Experiment.load(folder)


def on_a_sampler(steps):
    from qiskit_aer.primitives import SamplerV2

    sampler = SamplerV2(options={"backend_options": {"method": "density_matrix"}})
    device = qr.Device(fez(), sampler, seconds=600, window=4, shots=200, copies=1)
    qr.simulate(reservoir("fermion", observables="occupations"), uniform(steps), device)


JOBS = {
    "`to_circuit`, `Trotter`; qubits": (circuit_of("Trotter"), 4, 12),
    "`to_circuit`, `Trotter`; fermions": (circuit_of("Trotter", "fermion"), 4, 16),
    "`to_circuit`, `Trotter`; Ising spins": (circuit_of("Trotter", "ising"), 4, 10),
    "`to_circuit`, `Trotter`; lossy qubits": (circuit_of("Trotter", loss=0.05), 3, 7),
    "`to_circuit`, `Trotter`; driven spins": (later(lambda n: qr.to_circuit(driven(n), [1])), 3, 8),
    "`to_circuit`, `Compact`; qubits": (circuit_of("Compact"), 4, 8),
    "`to_circuit`, `Compact`; few qubits": (circuit_of("Compact"), 3, 5),
    "`to_circuit`, `Compact`; many qubits": (circuit_of("Compact"), 6, 10),
    "`to_circuit`, `Compact`; fermions": (circuit_of("Compact", "fermion"), 4, 150),
    "`to_circuit`, `Compact`; bosons of 4 levels": (circuit_of("Compact", "boson", levels=4), 2, 5),
    "`to_circuit`, `Compact`; uncut bosons": (circuit_of("Compact", "boson"), 4, 30),
    "`to_circuit`; steps": (later(circuit), 10, 3000),
    "`export_circuit`; steps": (
        prepared(circuit, lambda made: qr.export_circuit(made, "run.qasm", overwrite=True)),
        10,
        1000,
    ),
    "`draw_circuit`; steps": (
        prepared(circuit, lambda made: qr.draw_circuit(made, "run.png", overwrite=True)),
        1,
        4,
    ),
    "`Experiment`, 100 steps; fermions": (later(lambda n: experiment(100, n)), 4, 20),
    "`Experiment`, 100 steps; qubits": (later(lambda n: experiment(100, n, "qubit")), 3, 6),
    "`Experiment`, 100 steps; uncut bosons": (later(lambda n: experiment(100, n, "boson")), 2, 5),
    "`Experiment` on a budget; steps": (later(lambda n: experiment(n, seconds=600)), 20, 5000),
    "`Experiment`, a stream of eight; steps": (later(stream), 20, 3000),
    "`Experiment.circuits`; steps": (prepared(experiment, lambda job: job.circuits()), 20, 1000),
    "`Experiment.save` and `load`; steps": (prepared(experiment, saved_and_loaded), 10, 300),
    "`Experiment.predict`; steps": (prepared(experiment, lambda job: job.predict()), 20, 10**4),
    "`Experiment.predict`, 100 steps; fermions": (
        prepared(lambda n: experiment(100, n), lambda job: job.predict()),
        5,
        8,
    ),
    "`Experiment.predict`, a stream; steps": (
        prepared(stream, lambda job: job.predict()),
        20,
        3000,
    ),
    "`Experiment.estimate`; steps": (
        prepared(with_counts, lambda made: made[0].estimate(made[1])),
        20,
        2000,
    ),
    "`Device` on Aer's sampler; steps": (later(on_a_sampler), 5, 200),
}
