"""Slow, obvious twins of the Potts engines, written from the equations alone."""

from itertools import product

import numpy as np
import qutip
from scipy import sparse


def u(a, b, q):
    return q * (np.asarray(a) == np.asarray(b)) - 1


def configurations(net):
    """With site 0 as the fastest index."""
    return [c[::-1] for c in product(range(net.levels), repeat=net.sites)]


def overlaps(net):
    """[configuration, pattern]."""
    q = net.levels
    return np.array([u(c, net.patterns, q).mean(axis=1) / (q - 1) for c in configurations(net)])


def energies(net):
    terms = np.array([u(c, net.patterns, net.levels) for c in configurations(net)])
    return -(terms.sum(axis=2) ** 2 - (terms**2).sum(axis=2)).sum(axis=1) / (2 * net.sites)


def rates(fields, temperature):
    """[..., level, sign], for the signs +1 and −1."""
    rises = np.stack([np.roll(fields, -sign, axis=-1) - fields for sign in (1, -1)], axis=-1)
    weights = np.exp(-rises / (2 * temperature))
    return weights / weights.sum(axis=(-1, -2), keepdims=True)


def coupling(net):
    """Between the patterns: 1 by the Hebb rule, and their inverse Gram matrix by projection."""
    if net.rule == "hebb":
        return np.eye(len(net.patterns))
    gram = u(net.patterns[:, None], net.patterns, net.levels).mean(axis=2) / (net.levels - 1)
    return np.linalg.pinv(gram)


def jump_operators(net):
    q, states = net.levels, configurations(net)
    index = {c: k for k, c in enumerate(states)}
    jumps = {key: sparse.lil_array((len(states),) * 2) for key in np.ndindex(net.sites, q, 2)}
    for c, i in product(states, range(net.sites)):
        others = coupling(net) @ np.delete(u(c, net.patterns, q), i, axis=1).sum(axis=1)
        fields = np.array([-u(a, net.patterns[:, i], q) @ others for a in range(q)]) / net.sites
        for s, w in enumerate(rates(fields, net.temperature)[c[i]]):
            after = (*c[:i], (c[i] + 1 - 2 * s) % q, *c[i + 1 :])
            jumps[i, c[i], s][index[after], index[c]] = np.sqrt(net.rate * w)
    return [sparse.csr_matrix(jump) for jump in jumps.values()]


def qutip_operators(net):
    q, n = net.levels, net.sites
    shift = np.roll(np.eye(q), 1, axis=0)
    hamiltonian = net.drive * sum(
        sparse.kron(sparse.kron(sparse.eye(q**i), shift + shift.T), sparse.eye(q ** (n - 1 - i)))
        for i in range(n)
    )
    return qutip.Qobj(sparse.csr_matrix(hamiltonian)), list(map(qutip.Qobj, jump_operators(net)))


def mesolve(net, rho, times):
    hamiltonian, jumps = qutip_operators(net)
    options = {"atol": 1e-11, "rtol": 1e-10, "nsteps": 10**6}
    states = qutip.mesolve(hamiltonian, qutip.Qobj(rho), times, jumps, options=options).states
    return np.array([state.full() for state in states])


def classical_generator(net):
    flows = sum(jump.power(2) for jump in jump_operators(net)).toarray()
    return flows - np.diag(flows.sum(axis=0))


def mean_field_equations(net):
    """The right-hand side for solve_ivp, on one flattened density matrix a site."""
    q, level = net.levels, np.arange(net.levels)
    match = u(level[:, None], net.patterns.T[:, None, :], q)
    shift = np.roll(np.eye(q), 1, axis=0)
    hamiltonian = net.drive * (shift + shift.T)

    def slope(_, flat):
        rho = flat.reshape(-1, q, q)
        held = rho[:, level, level].real
        m = np.einsum("ia,iap->p", held, match) / (net.sites * (q - 1))
        w = net.rate * rates(-(q - 1) * match @ coupling(net) @ m, net.temperature)
        leaving = w.sum(axis=-1)
        change = -1j * (hamiltonian @ rho - rho @ hamiltonian)
        change -= (leaving[:, :, None] + leaving[:, None, :]) / 2 * rho
        change[:, level, level] += (w[..., 0] * held) @ shift.T + (w[..., 1] * held) @ shift
        return change.ravel()

    return slope
