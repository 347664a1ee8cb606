"""Whole programs as a user would write them. Each imports what it needs, and that is timed too."""

import pickle
from itertools import combinations_with_replacement
from pathlib import Path

import numpy as np

WASHOUT, TRAIN = 1000, 1200


def run(name):
    given = pickle.loads(Path("given.pickle").read_bytes())
    np.save("found.npy", globals()[name](**given)[-100:])


def own_run(couplings, levels, inputs):
    import qrecall as qr

    kind = {"statistics": "boson", "levels": levels} if levels > 2 else {"statistics": "qubit"}
    return qr.simulate(qr.Reservoir(couplings=couplings, **kind), inputs, workers=1).features


def _matrices(couplings, levels):
    """The step, and the observables as columns. Site 0 is the slowest index."""
    sites, lower = couplings.shape[-1], np.diag(np.sqrt(np.arange(1, levels)), 1)
    a = [
        np.kron(np.kron(np.eye(levels**k), lower), np.eye(levels ** (sites - 1 - k)))
        for k in range(sites)
    ]
    hops = np.array([[left.T @ right for right in a] for left in a])
    energies, vectors = np.linalg.eigh(np.tensordot(couplings, hops, 2))
    step = vectors * np.exp(-10j * energies)[..., None, :] @ vectors.mT
    pairs = combinations_with_replacement(range(sites), 2)
    return step, np.array([hops[pair].T.ravel() for pair in pairs]).T


def _injected(inputs, levels):
    psi = np.zeros((*inputs.shape, levels))
    psi[..., 0], psi[..., 1] = np.sqrt(inputs), np.sqrt(1 - inputs)
    return psi


def _vacuum(side):
    return np.diag(np.eye(side, dtype=complex)[0])


def numpy_run(couplings, levels, inputs):
    step, observables = _matrices(couplings, levels)
    rho, adjoint, rest, features = _vacuum(len(step)), step.conj().T, len(step) // levels, []
    for psi in _injected(inputs, levels):
        sigma = np.einsum("iaib->ab", rho.reshape(levels, rest, levels, rest))
        rho = step @ np.kron(np.outer(psi, psi), sigma) @ adjoint
        features.append(rho.real.ravel() @ observables)
    return np.array(features)


def authors_run(couplings, levels, inputs):
    from benchmarking_qrc.reservoir import cptp_map

    step, observables = _matrices(couplings, levels)
    states = cptp_map(inputs, _vacuum(len(step)), step, levels, 1)
    return np.array([rho.real.ravel() @ observables for rho in states])


def own_memory(couplings, inputs, seed):
    import qrecall as qr

    ensemble = qr.Ensemble("qubit", size=len(couplings), seed=seed)
    return qr.memory_capacity(ensemble, workers=1).values


def _capacities(features, inputs):
    rows = np.column_stack([features[WASHOUT:], np.ones(len(inputs) - WASHOUT)])
    targets = np.array([np.roll(inputs, delay)[WASHOUT:] for delay in range(1, 9)]).T
    recalled = rows[TRAIN:] @ np.linalg.lstsq(rows[:TRAIN], targets[:TRAIN], rcond=1e-10)[0]
    return np.corrcoef(recalled.T, targets[TRAIN:].T).diagonal(8) ** 2


def numpy_memory(couplings, inputs, seed):
    runs = zip(couplings, inputs, strict=True)
    return np.array([_capacities(numpy_run(own, 2, fed), fed) for own, fed in runs])


def batched_memory(couplings, inputs, seed):
    steps, observables = _matrices(couplings, 2)
    rho, adjoints, features = np.array([_vacuum(16)] * len(steps)), steps.conj().mT.copy(), []
    for psi in _injected(inputs.T, 2):
        sigma = rho[:, :8, :8] + rho[:, 8:, 8:]
        rho = steps @ np.einsum("ri,rj,rab->riajb", psi, psi, sigma).reshape(rho.shape) @ adjoints
        features.append(rho.real.reshape(len(rho), -1) @ observables)
    return np.array(list(map(_capacities, np.stack(features, axis=1), inputs, strict=True)))


def own_lossy(fixed, drive, inputs, tolerances):
    import qrecall as qr

    spins = qr.custom_reservoir(fixed, input=qr.Drive([drive]), loss=0.1, observables="z")
    return qr.simulate(spins, inputs, workers=1).features


def dynamiqs_lossy(fixed, drive, inputs, tolerances):
    from field_peers import dynamiqs_lindblad

    return dynamiqs_lindblad(fixed, drive, 0.1, 10.0, tolerances["dynamiqs"])(inputs)


def qutip_lossy(fixed, drive, inputs, tolerances):
    from field_peers import qutip_lindblad

    return qutip_lindblad(fixed, drive, 0.1, 10.0, inputs, tolerances["QuTiP"])


def own_network(patterns, times, operators):
    import qrecall as qr

    network = qr.PottsNetwork(patterns, temperature=0.8, drive=0.5)
    return qr.evolve(network, patterns[0], times, workers=1).overlaps


def qutip_network(patterns, times, operators):
    """It is handed its operators ready-made."""
    import qutip

    hamiltonian, jumps, start, readouts = pickle.loads(operators)
    options = {"nsteps": 10**6}
    result = qutip.mesolve(hamiltonian, start, times, jumps, e_ops=readouts, options=options)
    return np.real(result.expect).T
