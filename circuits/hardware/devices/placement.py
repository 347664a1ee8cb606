"""Which of a device's qubits to use: the best line, since the shortest circuits run on one."""

import heapq
import math
from collections import defaultdict

import rustworkx
from qiskit.circuit import Gate
from qiskit.transpiler import Target

_Group = tuple[float, tuple[int, ...]]
_Steps = dict[int, dict[int, float]]

_BEAM = 8
_STEPS = 4
"""A reading reflects about this many steps of gates and waiting, and one readout."""
_GATES_A_STEP = 4


def error_of(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    properties = target[name].get(qubits) if name in target else None
    return getattr(properties, "error", None) or 0.0


def duration_of(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    properties = target[name].get(qubits) if name in target else None
    return getattr(properties, "duration", None) or 0.0


def idle_error(target: Target, qubit: int, seconds: float) -> float:
    """The average infidelity of waiting."""
    known = target.qubit_properties[qubit] if target.qubit_properties else None
    t1, t2 = (getattr(known, name, None) or math.inf for name in ("t1", "t2"))
    return (3 - math.exp(-seconds / t1) - 2 * math.exp(-seconds / min(t2, 2 * t1))) / 6


def bonds_of(target: Target) -> dict[int, dict[int, float]] | None:
    """Each qubit's working neighbours and their gate errors, or None if any pair can interact."""
    bonds: dict[int, dict[int, float]] = defaultdict(dict)
    for name in target.operation_names:
        gate = target.operation_from_name(name)
        if isinstance(gate, Gate) and gate.num_qubits == 2:
            if (pairs := target.qargs_for_operation_name(name)) is None:
                return None
            for a, b in pairs:
                if (error := error_of(target, name, (a, b))) < bonds[a].get(b, 0.5):
                    bonds[a][b] = bonds[b][a] = error
    return bonds


def is_connected(target: Target) -> bool:
    """Whether working gates link all the qubits."""
    if (bonds := bonds_of(target)) is None:
        return True
    graph = rustworkx.generators.empty_graph(target.num_qubits)
    graph.add_edges_from_no_data([(a, b) for a in bonds for b in bonds[a]])
    return bool(rustworkx.is_connected(graph))


def best_qubits(target: Target, count: int) -> tuple[int, ...]:
    """A line of low error if there is one, and otherwise any connected group."""
    bonds = bonds_of(target)
    if bonds is None:
        return tuple(range(count))
    costs = {qubit: _qubit_cost(target, qubit) for qubit in range(target.num_qubits)}
    steps = {
        qubit: {
            new: costs[new] + _STEPS * _GATES_A_STEP * error for new, error in bonds[qubit].items()
        }
        for qubit in costs
    }
    starts: list[_Group] = [
        (costs[q], (q,)) for q in costs if target.instruction_supported("reset", (q,))
    ]
    found = (
        _lines(starts, steps, count, roomy=False)
        or _lines(starts, steps, count, roomy=True)
        or [group for start in starts if (group := _cluster(start, steps, count))]
    )
    if not found:
        raise ValueError(
            f"the device has no {count} connected, working qubits: use fewer sites or levels"
        )
    return min(found)[1]


def _lines(lines: list[_Group], steps: _Steps, count: int, roomy: bool) -> list[_Group]:
    """A beam search, for low cost or, where lines are scarce, for the most room left ahead."""

    def room(line: _Group) -> float:
        seen, frontier = set(line[1]), [line[1][-1]]
        for qubit in frontier:
            frontier += (fresh := steps[qubit].keys() - seen)
            seen |= fresh
        return -len(seen)

    for _ in range(count - 1):
        by_end = defaultdict(list)
        for cost, line in lines:
            for new in steps[line[-1]].keys() - line:
                by_end[new].append((cost + steps[line[-1]][new], (*line, new)))
        # A few for every last qubit, so that not all lines head into one dead end.
        lines = [
            line
            for ending in by_end.values()
            for line in heapq.nsmallest(_BEAM, sorted(ending), room if roomy else None)
        ]
    return lines


def _cluster(group: _Group, steps: _Steps, count: int) -> _Group | None:
    total, members = group
    while len(members) < count:
        near = [(c, new) for q in members for new, c in steps[q].items() if new not in members]
        if not near:
            return None
        total, members = total + min(near)[0], (*members, min(near)[1])
    return total, members


def _qubit_cost(target: Target, qubit: int) -> float:
    waiting = idle_error(target, qubit, duration_of(target, "reset", (qubit,)))
    turning = 2 * _GATES_A_STEP * error_of(target, "sx", (qubit,))
    return error_of(target, "measure", (qubit,)) + _STEPS * (waiting + turning)
