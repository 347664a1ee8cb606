import numpy as np
import pytest
from scipy.integrate import solve_ivp


@pytest.fixture(scope="session")
def lorenz():
    """3,000 rows of Lorenz-63, 0.02 apart: 55 rows to a Lyapunov time."""

    def flow(_, v):
        return 10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]

    times = 10 + 0.02 * np.arange(3000)
    return solve_ivp(flow, (0, 70), [2, 3, 20], "DOP853", times, rtol=1e-11, atol=1e-11).y.T
