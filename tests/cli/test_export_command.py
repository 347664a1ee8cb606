import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from qiskit import qasm2, qasm3
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator

import qrecall as qr


def test_export_without_arguments(qrecall):
    assert "54 gates" in qrecall("export")
    assert qasm3.load("circuit.qasm").count_ops()["reset"] == 8


def test_own_inputs_and_a_drawing(qrecall):
    Path("u.csv").write_text("input\n0.2\n0.9\n")
    qrecall("export --statistics qubit --sites 2 --inputs u.csv --out c.qasm2 --draw c.png")
    expected = qr.simulate(qr.Reservoir.random("qubit", 2, seed=0), [0.2, 0.9]).state
    np.testing.assert_allclose(DensityMatrix(qasm2.load("c.qasm2")).data, expected, atol=1e-8)
    assert Path("c.png").exists()


def test_a_network(qrecall):
    qrecall("export --pattern 0,2 --pattern 12 --cue 0,? --times 0.2 --format qasm2")
    assert qasm2.load("circuit.qasm").num_qubits == 6


def test_to_a_device_and_back(qrecall):
    output = qrecall(
        "export --sites 2 --inputs 0.2,0.9,0.4 --device manila --window 0 --format qasm2"
    )
    assert "fidelity" in output
    simulator = AerSimulator(method="density_matrix", seed_simulator=0)
    counts = {
        path.stem: simulator.run(qasm2.load(path), shots=10**4).result().get_counts()
        for path in Path("experiment/circuits").iterdir()
    }
    Path("counts.json").write_text(json.dumps(counts))
    qrecall("decode experiment counts.json")
    expected = qr.simulate(qr.Reservoir.random("fermion", 2, seed=0), [0.2, 0.9, 0.4]).features
    np.testing.assert_allclose(pd.read_csv("features.csv").value, expected.ravel(), atol=0.02)
    counts.popitem()
    Path("counts.json").write_text(json.dumps(counts))
    assert "missing for 1" in qrecall("decode experiment counts.json", status=2)


def test_memory_under_device_noise(qrecall):
    line = "memory --statistics fermion --size 1 --delays 1 --method compiled --device manila"
    qrecall(line + " --shots 100 --out m.nc")
    assert (
        0.05
        < qr.load_results("m.nc").item()
        < qr.memory_capacity(qr.Ensemble("fermion", size=1), 1).item()
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--device nowhere", "device must be one of"),
        ("--device manila --sites 6", "has 5"),
        ("--window 3", "without --device"),
        ("--statistics boson --synthesis trotter", "pass --levels"),
        ("--inputs 0.5,2", "[0, 1]"),
        ("--pattern 0,x", "levels as in"),
        ("--format qpy --out c.qasm", "must end in .qpy"),
    ],
)
def test_errors(qrecall, line, message):
    assert message in qrecall("export " + line, status=2)


def test_a_drawing_never_replaces_an_input(qrecall):
    Path("u.txt").write_text("0.2\n0.9\n")
    assert "is an input" in qrecall("export --inputs u.txt --draw u.txt --overwrite", 2)
    assert Path("u.txt").read_text() == "0.2\n0.9\n"


def test_a_circuit_too_long_to_draw_leaves_no_file(qrecall):
    assert "at most 1,500 gates" in qrecall("export --length 200 --draw c.png", 2)
    assert not list(Path().iterdir())


def test_an_array_of_text_is_named(qrecall):
    np.save("u.npy", ["a", "b"])
    assert "u.npy must hold numbers" in qrecall("export --inputs u.npy", 2)


def test_uncut_bosons_are_exported_as_beam_splitters(qrecall):
    printed = qrecall("export --statistics boson --length 2 --circuit-levels 4 --out b.qpy")
    assert f"8 qubits, {3 * 99} gates" in printed
    refused = qrecall("export --statistics boson --levels 3 --circuit-levels 4", status=2)
    assert "without uncut bosons" in refused
