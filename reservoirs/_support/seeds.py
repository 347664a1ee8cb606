"""What a `seed` argument may be."""

import numpy as np

from qrecall.reservoirs._support import checks

Seed = int | np.random.SeedSequence | np.random.Generator | None


def seeded(seed: Seed) -> np.random.Generator:
    if seed is not None and not isinstance(seed, np.random.SeedSequence | np.random.Generator):
        checks.integer("seed", seed)
    return np.random.default_rng(seed)
