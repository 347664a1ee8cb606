"""How a step depends on its inputs. With several input sites, site 0's index is the fastest."""

import numpy as np

from qrecall.reservoirs.arrays import Floats

SAMPLED_INPUTS = (1.0, 0.0, 0.5)
FROM_SAMPLES = np.array([[1, 0, 0], [0, 1, 0], [-1, -1, 2]])
"""Takes anything linear in the injected state, at those inputs, to its factors of the weights."""


def _joint(by_site: Floats) -> Floats:
    """[step, site, choice] to [step, choices of all sites]."""
    joint = by_site[:, 0]
    for site in range(1, by_site.shape[1]):
        joint = (by_site[:, site, :, None] * joint[:, None]).reshape(
            len(joint), by_site.shape[2] ** (site + 1)
        )
    return joint


def amplitudes(inputs: Floats) -> Floats:
    """Products of √u and √(1−u), from inputs [step, input site]."""
    return _joint(np.sqrt(np.stack([inputs, 1 - inputs], axis=-1)))


def weights(inputs: Floats) -> Floats:
    """Products of u, 1−u and √(u(1−u)): the entries of the injected density matrix."""
    return _joint(np.stack([inputs, 1 - inputs, np.sqrt(inputs * (1 - inputs))], axis=-1))
