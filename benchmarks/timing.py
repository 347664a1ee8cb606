"""Timing and reporting that all benchmarks share."""

import os
import sys
import time


def unthrottled():
    """The environment for a new process with all cores, as a user's script has them."""
    free = {name: value for name, value in os.environ.items() if "NUM_THREADS" not in name}
    return free | {"PYTHONPATH": os.pathsep.join(sys.path)}


def timed(work, repeats=3):
    """The best time of a few calls, and the result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def in_turns(works, rounds):
    """`timed` for each of several, taking turns so that a slow spell of the machine hits all."""
    best = [(float("inf"), None)] * len(works)
    for _ in range(rounds):
        for index, work in enumerate(works):
            # Results are not piled up: a virtual machine is slow to hand over untouched memory.
            seconds, result = timed(work, 1)
            best[index] = min(seconds, best[index][0]), result
    return best


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= scale or unit == "µs":
            return f"{float(f'{seconds / scale:.3g}'):,g} {unit}"
    raise AssertionError


def header(*columns):
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def ratio_header():
    header("Work", "Peer", "Peer's time", "qrecall", "Ratio", "Difference")


def require_agreement(work, peer, difference, allowed):
    """A ratio between results that disagree would mean nothing."""
    if not difference <= allowed:
        raise AssertionError(f"{work}: {peer} differs by {difference:.1e}, above {allowed:.1e}")


def ratio(theirs, ours):
    return f"{theirs / ours:,.0f}x" if theirs > 10 * ours else f"{theirs / ours:.1f}x"


def ratio_row(work, peer, theirs, ours, difference, allowed):
    require_agreement(work, peer, difference, allowed)
    row(work, peer, duration(theirs), duration(ours), ratio(theirs, ours), f"{difference:.0e}")
