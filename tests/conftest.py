import os
import sys

import matplotlib
import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture
def inputs():
    """Both ends of the range, then random values."""
    return np.concatenate([[0.0, 1.0], np.random.default_rng(0).random(28)])


@pytest.fixture(autouse=True)
def _close_figures():
    """Pyplot warns once twenty are open, which would fail whichever test drew the next."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def pytest_configure(config):
    # Two test processes would each start a thread for every core, and those spin while they wait.
    # The variables reach SciPy's BLAS and Aer, which load later, and every process that is started.
    threadpool_limits(1, user_api="blas")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
