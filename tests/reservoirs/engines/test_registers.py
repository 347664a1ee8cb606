import os
import subprocess
import sys

import numpy as np
import oracles

import qrecall as qr

SCRIPT = """
import numpy as np
from qrecall.reservoirs._kernels import lanes
lanes.WIDE_REGISTERS = not lanes.WIDE_REGISTERS
import qrecall as qr
reservoir = qr.Reservoir.random("boson", 3, seed=1, levels=3, phases=True, input_sites=2)
np.save("features.npy", qr.simulate(reservoir, np.load("inputs.npy")).features)
"""


def test_the_kernel_for_the_other_kind_of_processor_matches_the_oracle(inputs, tmp_path):
    np.save(tmp_path / "inputs.npy", inputs)
    uncached = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=uncached, check=True)
    reservoir = qr.Reservoir.random("boson", 3, seed=1, levels=3, phases=True, input_sites=2)
    expected, _ = oracles.run(reservoir, inputs)
    np.testing.assert_allclose(np.load(tmp_path / "features.npy"), expected, atol=1e-12)
