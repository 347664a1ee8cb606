import matplotlib
import numpy as np
import pytest
from hypothesis import settings

matplotlib.use("agg")
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


@pytest.fixture
def inputs():
    """Both ends of the range, then random values."""
    return np.concatenate([[0.0, 1.0], np.random.default_rng(0).random(28)])
