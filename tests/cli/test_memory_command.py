import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qrecall as qr


def test_the_comparison_checks_circuits_and_draws_four_curves(qrecall):
    output = qrecall("memory --size 20 --out all.nc")
    assert "3 bosons, 4 levels" in output
    stored = qr.load_results("all.nc")
    assert stored.reservoir.values.tolist() == ["qubit", "fermion", "boson, e=1", "boson, e=2"]
    expected = qr.memory_capacity(qr.Ensemble("fermion", size=20))
    assert (stored.sel(reservoir="fermion") == expected).all()
    assert f"{expected.median('realization')[0]:.3f}".lstrip("0") in output
    assert Path("memory.png").read_bytes().startswith(b"\x89PNG")


def test_it_says_how_much_the_start_changes_the_numbers(qrecall):
    output = " ".join(qrecall("memory --statistics fermion --size 30 --washout 1500").split())
    empty, full = (
        qr.memory_capacity(qr.Ensemble("fermion", size=30), washout=1500, initial=[held] * 4)
        for held in (0, 1)
    )
    medians = abs(full.median("realization") - empty.median("realization")).max()
    assert f"medians by at most {medians:.3f} " in output
    assert f"capacity by at most {abs(full - empty).max():.3f}." in output
    assert f"{(~empty.forgotten).sum():d} of the 30 keep" in output
    assert 0 < empty.forgotten.sum() < 30
    assert "trace" not in qrecall("memory --statistics qubit --size 2 --washout 20000")


def test_own_couplings_on_aer(qrecall):
    couplings = qr.random_couplings(3, seed=1, phases=True)
    np.savetxt("j.txt", couplings)
    qrecall(
        "memory --statistics Fermion --couplings j.txt --method aer --order 2 --steps 50 "
        "--delays 0,2-3 --degree 1-2 --washout 10 --train 100 --test 30 --out m.csv --plot m.svg"
    )
    expected = qr.memory_capacity(
        qr.Reservoir("fermion", couplings),
        [0, 2, 3],
        degree=[1, 2],
        method=qr.Aer(qr.Trotter(order=2, steps=50)),
        washout=10,
        train=100,
        test=30,
    )
    np.testing.assert_allclose(pd.read_csv("m.csv").capacity, expected.values.ravel(), atol=1e-9)


def test_files_are_not_replaced_unasked(qrecall):
    Path("memory.png").write_text("mine")
    line = "memory --statistics qubit --size 2"
    assert "memory-2.png" in qrecall(line)
    assert "--overwrite" in qrecall(line + " --plot memory.png", status=2)
    assert Path("memory.png").read_text() == "mine"
    Path("j.csv").write_text("0,1\n1,0\n")
    assert "never overwritten" in qrecall("memory --couplings j.csv --out j.csv --overwrite", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--method aer", "pass --levels"),
        ("--delays 8-1", "rising ranges"),
        ("--train 5", "too few samples"),
        ("--steps 10", "add --method aer"),
        ("--statistics qubit --levels 4", "without bosons"),
        ("--excitation 5 --levels 5", "excitation must be below levels"),
        ("--sites 30", "GB of memory"),
        ("--out missing/a.nc", "does not exist"),
        ("--out a.txt", ".nc, .csv"),
        ("--couplings none.csv", "none.csv"),
    ],
)
def test_errors_come_before_any_work(qrecall, line, message):
    output = qrecall("memory " + line, status=2)
    assert output.startswith("Error: ")
    assert message in output


def test_help_loads_no_numerical_library():
    code = "import sys, qrecall.cli; print({'numpy', 'qiskit'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("options", "model"),
    [
        (
            "--inject angle --loss 0,0.2 --dephasing 0.1 --measure x --strength 0.5",
            qr.Ensemble(
                "qubit",
                2,
                2,
                input=qr.Inject("angle"),
                loss=[0, 0.2],
                dephasing=0.1,
                measurement=qr.Measurement(None, 0.5, "x"),
            ),
        ),
        (
            "--inject coherent --scale 2",
            qr.Ensemble("boson", 2, 2, input=qr.Inject("coherent", scale=2)),
        ),
    ],
)
def test_inputs_dissipation_and_measurement_reach_the_model(qrecall, options, model):
    qrecall(f"memory --sites 2 --size 2 --washout 8 --train 30 --test 10 --out m.nc {options}")
    expected = qr.memory_capacity(model, washout=8, train=30, test=10)
    np.testing.assert_allclose(qr.load_results("m.nc"), [expected], atol=1e-9)
    assert "no effect without --measure" in qrecall("memory --strength 0.5", status=2)
