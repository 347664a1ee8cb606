"""Circuits as OpenQASM 3, OpenQASM 2, QPY and drawings."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

from matplotlib.figure import Figure
from qiskit import ClassicalRegister, QuantumCircuit, qasm2, qasm3, qpy
from qiskit.circuit import Measure, Reset
from qiskit.converters import circuit_to_dag, dag_to_circuit

from qrecall.circuits.hardware.devices.chip import mark_physical, with_operations
from qrecall.reservoirs._support import checks
from qrecall.reservoirs._support.arrays import Floats
from qrecall.reservoirs._support.files import PathLike, checked_output, replacing
from qrecall.reservoirs._support.quotas import TooLargeError

Format = Literal["qasm3", "qasm2", "qpy"]
SUFFIXES = {"qasm3": ".qasm", "qasm2": ".qasm", "qpy": ".qpy"}
FILE_SUFFIXES = (".qasm", ".qasm3", ".qasm2", ".qpy")
DRAWING_SUFFIXES = (".png", ".pdf", ".svg", ".txt")
MOST_DRAWN = 1500

# Qiskit writes these as if qelib1.inc had them, but its own loader knows that it does not.
_UNLISTED_GATES = {
    "sx": "gate sx a { rx(pi/2) a; }",
    "p": "gate p(lam) a { u1(lam) a; }",
    "u": "gate u(theta,phi,lam) a { u3(theta,phi,lam) a; }",
    "sxdg": "gate sxdg a { rx(-pi/2) a; }",
    "swap": "gate swap a,b { cx a,b; cx b,a; cx a,b; }",
    "cp": "gate cp(lam) a,b { cu1(lam) a,b; }",
    "crx": "gate crx(theta) a,b { cu3(theta,-pi/2,pi/2) a,b; }",
    "cry": "gate cry(theta) a,b { cu3(theta,0,0) a,b; }",
    "cswap": "gate cswap a,b,c { cx c,b; ccx a,b,c; cx c,b; }",
    "rzz": "gate rzz(theta) a,b { cx a,b; rz(theta) b; cx a,b; }",
    "rxx": "gate rxx(theta) a,b { cx a,b; rx(theta) a; cx a,b; }",
}


def write_circuit(circuit: QuantumCircuit, path: Path, format: Format) -> None:
    if format == "qpy":
        write_qpy([circuit], path)
    else:
        path.write_text((_qasm2 if format == "qasm2" else _qasm3)(circuit) + "\n", encoding="utf-8")


def write_qpy(circuits: list[QuantumCircuit], path: Path) -> None:
    """In the version that every Qiskit 2 reads. The default is the newest."""
    with path.open("wb") as file:
        qpy.dump(circuits, file, version=qpy.QPY_COMPATIBILITY_VERSION)


def assigned(circuit: QuantumCircuit, angles: Floats, name: str, register: str) -> QuantumCircuit:
    """An experiment's circuit for one row of angles, with a new name for its first register."""
    first, *others = circuit.cregs
    result = QuantumCircuit(
        *circuit.qregs, ClassicalRegister(len(first), register), *others, name=name
    )
    result.compose(circuit.assign_parameters(angles), inplace=True, copy=False)
    return mark_physical(result)


def write_assigned(
    circuit: QuantumCircuit, angles: Floats, files: Sequence[tuple[Path, str]], format: Format
) -> None:
    """For each row of an experiment's angles, a file at this path with this first register."""
    if format != "qasm3":
        for row, (path, register) in zip(angles, files, strict=True):
            write_circuit(assigned(circuit, row, path.stem, register), path, format)
        return
    # Qiskit takes 14 µs a gate, and the files differ in these numbers and that name alone.
    undeclared, first = re.sub(r"input float\[64\] \w+;\n", "", _qasm3(circuit)), circuit.cregs[0]
    parts = re.split(rf"\b(angle_\d+|{first.name})\b", undeclared)
    names = [parameter.name for parameter in circuit.parameters]
    for row, (path, register) in zip(angles.tolist(), files, strict=True):
        values = dict(zip(names, (f"({angle!r})" for angle in row), strict=True))
        text = "".join(map((values | {first.name: register}).get, parts, parts, strict=True))
        path.write_text(text + "\n", encoding="utf-8")


def _portable(circuit: QuantumCircuit) -> QuantumCircuit:
    """With the ordinary measurement and reset for a device's own kinds, which OpenQASM lacks."""
    kinds = {name: name.partition("_")[0] for name in circuit.count_ops() if "_" in name}
    plain = {"measure": Measure(), "reset": Reset()}
    return with_operations(circuit, {name: plain[k] for name, k in kinds.items() if k in plain})


def _qasm3(circuit: QuantumCircuit) -> str:
    # Without disable_constants, angles near a fraction of π are rounded to it.
    return str(qasm3.dumps(_portable(circuit), disable_constants=True))


def _qasm2(circuit: QuantumCircuit) -> str:
    if circuit.parameters:
        raise ValueError("OpenQASM 2 has no parameters: assign them, or use qasm3 or qpy")
    dag = circuit_to_dag(_portable(circuit))
    # The language has no delay either. A device schedules the circuit again.
    dag.remove_all_ops_named("delay")
    text = str(qasm2.dumps(dag_to_circuit(dag)))
    used = (name for name in _UNLISTED_GATES if re.search(rf"(^|[;{{]\s*){name}[ (]", text, re.M))
    include = 'include "qelib1.inc";'
    return text.replace(include, "\n".join([include, *map(_UNLISTED_GATES.__getitem__, used)]), 1)


def checked_format(format: str) -> None:
    checks.choice("format", format, get_args(Format))


def export_circuit(
    circuit: QuantumCircuit,
    path: PathLike,
    format: Format | None = None,
    *,
    overwrite: bool = False,
) -> None:
    """Write a circuit to a file that Qiskit's own loaders read back.

    Args:
        circuit: Any Qiskit circuit, such as one from `to_circuit`.
        path: The file's name, which ends in .qasm, .qasm3, .qasm2 or .qpy.
        format: "qasm3", "qasm2" or "qpy". None takes it from the name's ending, where .qasm means
            OpenQASM 3. OpenQASM 2 has no delays, so they are left out there.
        overwrite: Whether a file that already has this name may be replaced.

    Raises:
        FileExistsError: If the file exists and `overwrite` is False.
        ValueError: If the format does not match the ending, or if it is "qasm2" and the circuit has
            parameters without values.

    Examples:
        >>> from qrecall import Compact, Reservoir, to_circuit
        >>> circuit = to_circuit(Reservoir.random("fermion"), [0.2], Compact())
        >>> export_circuit(circuit, "step.qasm")
    """
    path = checked_output(path, FILE_SUFFIXES, overwrite)
    ending = path.suffix.lower()[1:]
    chosen = format or ("qasm3" if ending == "qasm" else ending)
    checked_format(chosen)
    if not chosen.startswith(ending):
        raise ValueError(f"a {chosen} file must end in {SUFFIXES[chosen]}; got {path.name}")
    with replacing(path, overwrite) as scratch:
        write_circuit(circuit, scratch, chosen)  # type: ignore[arg-type]


def require_drawable(circuit: QuantumCircuit) -> None:
    if (count := len(circuit) - circuit.count_ops().get("delay", 0)) > MOST_DRAWN:
        raise TooLargeError(
            f"a drawing takes at most {MOST_DRAWN:,} gates; got {count:,}: draw fewer inputs, or "
            "a shorter synthesis such as Compact()"
        )


def draw_circuit(
    circuit: QuantumCircuit, path: PathLike | None = None, *, overwrite: bool = False
) -> Figure | None:
    """Draw a circuit, without its idle qubits and its delays.

    Args:
        circuit: Any Qiskit circuit of up to 1,500 gates.
        path: The file to draw to, which ends in .png, .pdf, .svg or .txt. None writes no file.
        overwrite: Whether a file that already has this name may be replaced.

    Returns:
        The Matplotlib figure if `path` is None, and otherwise None.

    Raises:
        FileExistsError: If the file exists and `overwrite` is False.
        TooLargeError: If the circuit has more than 1,500 gates.

    Examples:
        >>> from qrecall import Compact, Reservoir, to_circuit
        >>> draw_circuit(to_circuit(Reservoir.random("fermion"), [0.2], Compact()), "step.txt")
    """
    file = None if path is None else checked_output(path, DRAWING_SUFFIXES, overwrite)
    shown = circuit.copy_empty_like()
    shown.global_phase = 0
    require_drawable(circuit)
    for gate in circuit.data:
        if gate.name != "delay":
            shown.append(gate)
    if file is None:
        return shown.draw("mpl", idle_wires=False)
    with replacing(file, overwrite) as scratch:
        if file.suffix.lower() == ".txt":
            scratch.write_text(
                str(shown.draw("text", idle_wires=False, fold=120)), encoding="utf-8"
            )
        else:
            shown.draw("mpl", filename=str(scratch), idle_wires=False)
    return None
