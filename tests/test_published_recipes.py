"""Each published reservoir of the manual, against its paper's equations in QuTiP or Qiskit."""

import re
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import qutip
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus, Pauli, Statevector, random_unitary
from scipy.linalg import eigvals, expm

import qrecall as qr

PAGE = (Path(__file__).parents[1] / "docs/how-to/published-reservoirs.md").read_text(
    encoding="utf-8"
)
OPENING, *SECTIONS = re.split(r"^## ", PAGE, flags=re.MULTILINE)
INPUTS = np.random.default_rng(0).random(6)
PAULIS = {"x": qutip.sigmax(), "y": qutip.sigmay(), "z": qutip.sigmaz()}


@cache
def recipe(title):
    """The names that it defines, with nothing before it but the page's opening lines."""
    (section,), names = [each for each in SECTIONS if each.startswith(title)], {}
    for block in re.findall(r"```python\n(.*?)```", OPENING + section, re.DOTALL):
        exec(block, names)
    return names


def agree(found, expected):
    assert_allclose(found, np.real(expected), rtol=0, atol=1e-8)


def on_each(operator, sites, before=None):
    one = qutip.qeye(operator.dims[0])
    string = one if before is None else before
    return [qutip.tensor([string] * k + [operator] + [one] * (sites - 1 - k)) for k in range(sites)]


def with_pairs(singles):
    return singles + [a * b for a, b in combinations(singles, 2)]


def ising(couplings, fields):
    x, z = (on_each(PAULIS[letter], len(fields)) for letter in "xz")
    bonds = sum(couplings[i, j] * x[i] * x[j] for i, j in combinations(range(len(fields)), 2))
    return bonds + sum(field * each for field, each in zip(fields, z, strict=True))


def injected(energy, inputs, dt, observables, nodes=1, after=lambda rho: rho):
    """Spin 0 becomes √(1−s)|0⟩ + √s|1⟩ for the papers' input s = 1 − u."""
    sites, step = len(energy.dims[0]), (-1j * dt / nodes * energy).expm()
    rho, rows = qutip.fock_dm([2] * sites, [0] * sites), []
    for s in 1 - np.asarray(inputs):
        spin = qutip.Qobj([np.sqrt(1 - s), np.sqrt(s)]).proj()
        rho = qutip.tensor(spin, rho.ptrace(range(1, sites)))
        for _ in range(nodes):
            rho = after(step * rho * step.dag())
            rows += [qutip.expect(each, rho) for each in observables]
    return np.reshape(rows, (len(inputs), -1))


def dissipated(rho, energy, jumps, time):
    tight = {"atol": 1e-13, "rtol": 1e-12, "nsteps": 10**6, "method": "vern9"}
    return qutip.mesolve(energy, rho, [0, time], jumps, options=tight).states[-1]


def z_of(state):
    return [state.expectation_value(Pauli("Z"), [k]) for k in range(state.num_qubits)]


def add_pair_gate(circuit, angle, i, j):
    circuit.rx(angle, [i, j])
    circuit.cx(i, j)
    circuit.rz(angle, j)
    circuit.cx(i, j)


def test_every_recipe_is_short_and_asserts_its_effect():
    assert len(SECTIONS) == 11
    for section in SECTIONS:
        (block,) = re.findall(r"```python\n(.*?)```", section, re.DOTALL)
        assert "assert " in block
        assert "\nChecked: " in section
        assert len([line for line in block.splitlines() if line]) <= 16


def test_fujii_and_nakajima():
    names = recipe("Fujii")
    model, z = names["spins"][0], on_each(PAULIS["z"], 5)
    energy = ising(model.couplings, np.ones(5))
    agree(qr.simulate(model, INPUTS).features, injected(energy, INPUTS, 8, z, 10))
    looped = qr.simulate(model, [*names["u"][:1200], *names["made"]]).features[-1]
    agree(names["row"], looped)
    live = qr.start(model)
    agree([live.step(u) for u in names["made"][:6]], injected(energy, names["made"][:6], 8, z, 10))


@pytest.mark.parametrize("disorder", [0.0, 100.0])
def test_martinez_pena(disorder):
    model, rng = (
        recipe("Martínez")["disordered"](np.random.default_rng(1), disorder),
        np.random.default_rng(1),
    )
    energy = ising(rng.uniform(-0.5, 0.5, (7, 7)), (1 + rng.uniform(-disorder, disorder, 7)) / 2)
    agree(
        qr.simulate(model, INPUTS).features,
        injected(energy, INPUTS, 10, with_pairs(on_each(PAULIS["z"], 7))),
    )
    parity, ratios = qutip.tensor([PAULIS["z"]] * 7).diag(), []
    for sector in parity > 0, parity < 0:
        gaps = np.diff(np.linalg.eigvalsh(energy.full()[np.ix_(sector, sector)]))
        ratios += [np.minimum(gaps[1:], gaps[:-1]) / np.maximum(gaps[1:], gaps[:-1])]
    agree(qr.level_spacing_ratio(model), np.mean(ratios))


def test_sannia():
    model, rng = recipe("Sannia")["lossy"](np.random.default_rng(1)), np.random.default_rng(1)
    couplings = np.zeros((4, 4))
    couplings[np.tril_indices(4, -1)] = rng.uniform(-0.5, 0.5, 6)
    x, y, z = (on_each(each, 4) for each in PAULIS.values())
    jumps = [0.03**0.5 * each for each in on_each(qutip.sigmam(), 4)]
    # The paper's spins start down, and the page's are these turned by π about x.
    singles = [x, [-each for each in y], [-each for each in z]]
    observables = [each for own in singles for each in own]
    observables += [each for own in singles for each in with_pairs(own)[4:]]
    rho, rows = qutip.fock_dm([2] * 4, [1] * 4), []
    for u in INPUTS:
        rho = dissipated(rho, ising(couplings.T, [0.1] * 4) + 0.1 * (u + 1) * sum(x), jumps, 10)
        rows.append(qutip.expect(observables, rho))
    agree(qr.simulate(model, INPUTS).features, rows)


@pytest.mark.parametrize("basis", "xyz")
@pytest.mark.parametrize("g", [0.4, 10])
def test_mujal(basis, g):
    model = recipe("Mujal")["measured"](g, basis)
    axes = qutip.Qobj(np.hstack([ket.full() for ket in PAULIS[basis].eigenstates()[1]]))
    blur = qutip.Qobj([[1, np.exp(-(g**2) / 2)], [np.exp(-(g**2) / 2), 1]])
    turn, mask = qutip.tensor([axes] * 4), qutip.tensor([blur] * 4).full()

    def watched(rho):
        return turn * qutip.Qobj(mask * (turn.dag() * rho * turn).full(), rho.dims) * turn.dag()

    energy, read = ising(model.couplings, [10 / 2] * 4), with_pairs(on_each(PAULIS[basis], 4))
    agree(qr.simulate(model, INPUTS).features, injected(energy, INPUTS, 10, read, after=watched))


def test_mujals_three_copies_have_noise_of_their_own():
    inputs, errors = np.random.default_rng(0).random(200), []
    for basis in "xyz":
        model = recipe("Mujal")["measured"](0.01, basis)
        errors.append(qr.simulate(model, inputs, qr.Shots(1000)).features[:, 0])
    assert abs(np.corrcoef(errors) - np.eye(3)).max() < 0.3


def test_hu_2024():
    model, rng = (
        recipe("Hu et al. 2024")["monitored"](np.random.default_rng(1)),
        np.random.default_rng(1),
    )
    x, z = (on_each(PAULIS[letter], 4) for letter in "xz")
    fixed = sum(rng.uniform(0, 1) * z[i] * z[i + 1] for i in range(3))
    fixed += sum(rng.uniform(1, 3) * each for each in x)
    driven = sum(rng.uniform(0, 1) * each for each in z)
    ground, rows = qutip.fock_dm([2, 2], [0, 0]), []
    held = ground
    for u in 2 * INPUTS - 1:
        step = (-1j * (fixed + u * driven)).expm()
        rho = step * qutip.tensor(held, ground) * step.dag()
        chances, held = rho.ptrace([2, 3]).diag(), rho.ptrace([0, 1])
        rows.append(np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]) @ chances)
    agree(qr.simulate(model, 2 * INPUTS - 1).features, rows)


def test_hu_2023():
    model = recipe("Hu et al. 2023")["encoder"](np.random.default_rng(1), np.pi / 2)
    x, z, weight = np.random.default_rng(1).uniform(0, 2 * np.pi, (5, 3)).T
    paulis, inputs, rows = (
        {k: on_each(v, 5)[::-1] for k, v in PAULIS.items()},
        np.linspace(0, 1, 60),
        [],
    )
    half = (-0.25j * sum(a * b for a, b in zip(x, paulis["x"], strict=True))).expm().full()
    signs = np.array([each.diag() for each in paulis["z"]])
    for u in inputs:
        phases = (z + weight * (2 * u - 1)) @ signs + np.pi / 2 * (signs[1:] * signs[:-1]).sum(
            axis=0
        )
        layer = half @ np.diag(np.exp(-0.5j * phases)) @ half
        rows.append(abs(np.linalg.matrix_power(layer, 3)[:, 0]) ** 2)
    agree(qr.simulate(model, inputs).features, rows)
    gram = np.transpose(rows) @ np.array(rows) / len(rows)
    noise = np.diag(np.mean(rows, axis=0)) - gram
    # 1 / (1 + β²/S) is an eigenvalue of G against G + V/S.
    expected = eigvals(gram, gram + noise / 10**4).sum()
    agree(qr.eigentasks(model, 10**4, inputs=inputs).capacity, expected)


def test_kobayashi():
    names, z, expected = recipe("Kobayashi"), np.zeros(4), []
    live, found = qr.start(names["fed_back"]), [np.zeros(4)]
    for u in INPUTS:
        circuit = QuantumCircuit(4)
        for angle, pair in zip([0.001 * u, *z], names["pairs"], strict=True):
            add_pair_gate(circuit, angle, *pair)
        z = np.real(z_of(Statevector(circuit).evolve(random_unitary(16, seed=names["seed"]))))
        expected.append(z)
        found.append(live.step([0.001 * u, *found[-1]]))
    agree(found[1:], expected)


def test_suzuki():
    kept, state, rows = np.exp(-0.05 * 10), DensityMatrix.from_label("++++"), []
    damping = Kraus([np.diag([1, kept**0.5]), np.array([[0, (1 - kept) ** 0.5], [0, 0]])])
    for u in INPUTS:
        circuit = QuantumCircuit(4)
        add_pair_gate(circuit, 2 * u, 0, 1)
        add_pair_gate(circuit, 2 * u, 2, 3)
        state = state.evolve(circuit)
        rows.append(z_of(state))
        for qubit in range(4):
            state = state.evolve(damping, [qubit])
    names = recipe("Suzuki")
    agree(qr.simulate(names["noisy"], INPUTS, initial=names["plus"]).features, rows)


def test_kornjaca():
    names, n, x = recipe("Kornjača"), on_each(qutip.num(2), 6), on_each(PAULIS["x"], 6)
    fixed = 2 * np.pi / 2 * sum(x)
    fixed += sum(5.42e6 / (10.0 * (j - i)) ** 6 * n[i] * n[j] for i, j in combinations(range(6), 2))
    detunings, read = (
        6 * names["parts"] / abs(names["parts"]).max(),
        with_pairs(on_each(PAULIS["z"], 6)),
    )
    for row in 0, 900, -1:
        energy = fixed - sum(delta * each for delta, each in zip(detunings[row], n, strict=True))
        kets = [(-0.5j * k * energy).expm() * qutip.basis([2] * 6, [0] * 6) for k in range(1, 9)]
        agree(names["features"][row], [qutip.expect(each, ket) for ket in kets for each in read])


def potential(omega=0.25):
    """ω² + L, for the springs that the page draws from this generator."""
    springs = np.triu(np.random.default_rng(1).uniform(0, 0.02, (6, 6)), 1)
    return np.diag(omega**2 + (springs + springs.T).sum(axis=1)) - springs - springs.T


def test_nokkala_by_symplectic_matrices():
    model, omega = recipe("Nokkala")["network"](np.random.default_rng(1)), 0.25
    zero, one = np.zeros((6, 6)), np.eye(6)
    step = expm(model.dt * np.block([[zero, one], [-potential(), zero]]))
    covariance, rows, inputs = np.diag([1 / omega] * 6 + [omega] * 6) / 2, [], np.tile(INPUTS, 20)
    for u in inputs:
        cos, sin = np.sinh(2) * np.cos(2 * np.pi * u), np.sinh(2) * np.sin(2 * np.pi * u)
        ancilla = [[(np.cosh(2) - cos) / omega, -sin], [-sin, (np.cosh(2) + cos) * omega]]
        covariance[[0, 6]] = covariance[:, [0, 6]] = 0
        covariance[np.ix_([0, 6], [0, 6])] = np.array(ancilla) / 2
        covariance = step @ covariance @ step.T
        # The page's x is a + a†, which is q √(2ω).
        rows.append(2 * omega * np.r_[covariance[np.triu_indices(6, 1)], covariance.diagonal()[:6]])
    agree(qr.simulate(model, inputs).features, rows)


def test_nokkala_on_two_modes_with_a_high_cutoff():
    whole, omega, levels = recipe("Nokkala")["network"](np.random.default_rng(1)), 0.25, 29
    light = qr.Inject("squeezed", scale=0.1, varies="phase")
    model = whole.replace(
        couplings=whole.couplings[:2, :2], pairing=whole.pairing[:2, :2], input=light
    )
    q = on_each(qutip.position(levels) / omega**0.5, 2)
    p = on_each(qutip.momentum(levels) * omega**0.5, 2)
    energy = sum(
        (i == j) * p[i] * p[j] + potential()[i, j] * q[i] * q[j] for i, j in np.ndindex(2, 2)
    )
    values, vectors = np.linalg.eigh(energy.full().real / 2)
    step = qutip.Qobj(vectors * np.exp(-1j * model.dt * values) @ vectors.T, energy.dims)
    held, rows = qutip.fock_dm(levels, 0), []
    for u in INPUTS[:2]:
        ancilla = qutip.squeeze(levels, 0.1 * np.exp(2j * np.pi * u)) * qutip.basis(levels, 0)
        rho = step * qutip.tensor(ancilla.proj(), held) * step.dag()
        held = rho.ptrace(1)
        rows.append(
            [2 * omega * qutip.expect(q[i] * q[j], rho) for i, j in ((0, 1), (0, 0), (1, 1))]
        )
    agree(qr.simulate(model, INPUTS[:2]).features, rows)


def test_ghosh():
    names, b = recipe("Ghosh"), on_each(qutip.destroy(2), 5, before=PAULIS["z"])
    couplings = names["lattice"].couplings
    energy = sum(couplings[i, j] * b[i].dag() * b[j] for i, j in np.ndindex(5, 5))
    jumps = [0.2**0.5 * each for each in b] + [0.05**0.5 * each.dag() for each in b]
    for state, found in zip(
        names["states"][:3], names["model"][0].transform(names["states"][:3]), strict=True
    ):
        # qrecall's site 0 is the fastest index, and QuTiP's the slowest.
        pair = qutip.Qobj(state, [[2, 2]] * 2).permute([1, 0])
        rho = dissipated(qutip.tensor(pair, qutip.fock_dm([2] * 3, [0] * 3)), energy, jumps, 3)
        agree(found, [qutip.expect(each.dag() * each, rho) for each in b])
