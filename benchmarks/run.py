"""Runs the benchmarks named on the command line, or all of them, on one thread."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

SECTIONS = (
    "scripts",
    "steps",
    "sizes",
    "loops",
    "field",
    "moments",
    "scale",
    "responsiveness",
    "survey",
    "memory",
    "potts",
    "symmetric",
    "network_circuits",
    "gates",
    "noise",
    "bosons",
    "trajectories",
    "chip",
    "device",
    "forecasts",
    "chaos",
    "m3",
    "fits",
    "digits",
    "figures",
)

if __name__ == "__main__":
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"):
        os.environ[variable] = "1"
    # The tests' dense twins supply the peers' matrices.
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
    # Importing the paper's package leaves a log file in the current folder.
    os.chdir(tempfile.mkdtemp())
    for name in sys.argv[1:] or SECTIONS:
        section = importlib.import_module(name)
        print(f"\n{section.__doc__}\n")
        section.main()
