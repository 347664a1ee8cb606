"""A Potts network on Aer's density-matrix simulator."""

import numpy as np

from qrecall.circuits.potts.gates import NetworkGates
from qrecall.circuits.simulator import Recording
from qrecall.circuits.trotter import Trotter
from qrecall.reservoirs.potts.basis import marginals, product
from qrecall.reservoirs.potts.evolution import Evolution, Job

_CHUNK_WORK = 2**24
"""Gates times entries of the density matrix in one run of Aer, counting at least 1,024 entries."""


def evolve_on_aer(job: Job, trotter: Trotter, channels: bool) -> Evolution:
    gates = NetworkGates(job, trotter, channels)
    encoding, network = gates.encoding, job.network
    rho, diagonals = encoding.encode(product(job.start)), []
    total = sum(stretch.repetitions for stretch in gates.stretches)
    for stretch in gates.stretches:
        once = list(gates.once(stretch).data)
        chunk = max(1, _CHUNK_WORK // (max(1024, 4**gates.qubits) * max(1, len(once))))
        for start in range(0, stretch.repetitions, chunk):
            count = min(chunk, stretch.repetitions - start)
            recording = Recording(gates.qubits, rho)
            recording.extend([*gates.opening().data, *once * count])
            recording.save(encoding.qubits)
            (rho,) = recording.run(job.threads)
            job.progress(count / total)
        diagonals.append(rho.diagonal().real.copy())
    probabilities = np.array(diagonals)[:, encoding.code_words]
    leakage = abs(np.delete(diagonals, encoding.code_words, axis=1)).sum(axis=1).max()
    return job.result(
        marginals(probabilities, network.sites, network.levels),
        probabilities @ gates.splitting.energy,
        encoding.decode(rho),
        **gates.formula._asdict(),
        leakage=float(leakage),
    )
