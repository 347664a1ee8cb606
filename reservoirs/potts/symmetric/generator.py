"""The Lindblad generator on symmetric states.

As in the dense generator, ρ is held as M = Re ρ + Im ρ, and dM/dt = (HM)ᵀ − H Mᵀ + D(M). H acts on
kets, so within a block. The rates depend on the counts alone: a block's own for the bra, and those
of the transposed entry's block for the ket.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from qrecall.reservoirs._support.arrays import Complexes, Floats
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs.potts.basis import MOST_DENSE_STATES, widest_gap
from qrecall.reservoirs.potts.evolution import Deferred, Request
from qrecall.reservoirs.potts.network import PottsNetwork
from qrecall.reservoirs.potts.rates import DOWN, UP, rates_in
from qrecall.reservoirs.potts.symmetric import kernel
from qrecall.reservoirs.potts.symmetric.classes import Classes
from qrecall.reservoirs.potts.symmetric.layout import Layout, density_matrix
from qrecall.reservoirs.potts.symmetric.reading import CountObserver, class_populations

_ENTRIES_A_CALL = 2**21
_THREADED_SIZE = 10**5


class SymmetricGenerator:
    name = "Symmetric"

    def __init__(self, network: PottsNetwork, classes: Classes, threads: int) -> None:
        self._layout = layout = Layout(classes)
        self._drive, self.states = network.drive, network.levels**network.sites
        self._jumps, self.energy = _jumps_of(network, layout)
        self.fastest_decay = 2 * float(self._jumps.decay.max())
        self.widest_gap = widest_gap(network)
        self.log_configurations = layout.log_configurations
        self._to_chances = np.exp(layout.log_configurations / 2)
        threads = threads if layout.entries >= _THREADED_SIZE else 1
        self._map: Any = ThreadPoolExecutor(threads).map if threads > 1 else map
        pieces = max(4 * threads - 3, layout.entries // _ENTRIES_A_CALL)
        cuts = layout.blocks.offsets.searchsorted(np.linspace(0, layout.entries, pieces + 1))
        self._pieces = list(pairwise(np.unique(cuts).tolist()))
        self._transposed, self._kets = np.empty((2, layout.entries), np.uint32)
        self._by_blocks(
            kernel.find_transposes, layout.counts, layout.blocks, self._transposed, self._kets
        )

    @cached_property
    def _flipped(self) -> Floats:
        return self.new()

    @cached_property
    def _scale(self) -> Floats:
        return self._layout.natural_scale()

    def new(self) -> Floats:
        return np.zeros(self._layout.entries)

    def product(self, start: Complexes) -> Floats:
        return self._layout.product(start)

    def mixture(self, chances: Floats) -> Floats:
        flat = self.new()
        flat[self._layout.diagonal] = chances / self._to_chances
        return flat

    def chances(self, flat: Floats) -> Floats:
        return flat[self._layout.diagonal] * self._to_chances

    def populations(self, chances: Floats) -> Floats:
        return self._layout.classes.by_site(class_populations(self._layout, chances))

    def observer(self, request: Request) -> CountObserver:
        return CountObserver(request, self._layout, self.energy)

    def density_matrix(self, flat: Floats) -> Deferred | None:
        fits = self.states <= MOST_DENSE_STATES
        return Deferred(density_matrix, self._layout.classes, flat) if fits else None

    def packed(self, flat: Floats) -> Floats:
        return flat * self._scale

    def unpacked(self, vector: Floats) -> Floats:
        return vector / self._scale

    def apply(self, source: Floats, scale: float, shift: float, keep: float, out: Floats) -> None:
        layout, flipped = self._layout, self._flipped
        tables = layout.counts, layout.blocks, self._jumps, self._kets
        factors = float(scale), float(shift), float(keep), scale * self._drive
        transposing = layout.blocks.offsets, self._transposed
        if self._drive:
            self._by_blocks(kernel.transpose, *transposing, source, flipped)
        self._by_blocks(kernel.add_block_terms, *tables, factors, source, flipped, out)
        if self._drive:
            self._by_blocks(kernel.add_transposed, *transposing, flipped, out)

    def _by_blocks(self, loop: Callable[..., None], *arguments: Any) -> None:
        for _ in self._map(partial(loop, *arguments), *zip(*self._pieces, strict=True)):
            heed_stop()


def _jumps_of(network: PottsNetwork, layout: Layout) -> tuple[kernel.Jumps, Floats]:
    """And the energy of each block's counts."""
    q, held, classes = network.levels, layout.held, layout.classes
    chosen = classes.members[:, None], classes.frames[classes.members]
    matches, duals = (terms[chosen].astype(float) for terms in (network.matches, network.duals))
    couplings = np.einsum("cap,dbp->cadb", matches, duals) / network.sites
    of_all = -np.tensordot(held, couplings, ([1, 2], [2, 3]))
    energy, decay, rows = np.zeros(len(held)), np.zeros(len(held)), []
    for group, level in np.ndindex(held.shape[1:]):
        # On a site of this class and level, which takes no part in its own field.
        fields, count = of_all[:, group] + couplings[group, :, group, level], held[:, group, level]
        rates = network.rate * rates_in(fields, network.temperature)
        energy += count * fields[:, level] / 2
        decay += count * rates[:, level].sum(axis=1) / 2
        arriving: dict[int, Floats] = {}
        # With two levels both signs are one jump.
        for origin, sign in (((level - 1) % q, UP), ((level + 1) % q, DOWN)):
            arriving[origin] = arriving.get(origin, 0) + rates[:, origin, sign] * (count > 0)
        for origin, rate in arriving.items():
            before = held.copy()
            before[:, group, [level, origin]] += np.outer(count > 0, [-1, 1])
            rows.append((group * q + origin, group * q + level, layout.block_of(before), rate**0.5))
    leaves, enters, sources, amplitudes = map(np.array, zip(*rows, strict=True))
    return kernel.Jumps(leaves, enters, sources, amplitudes, decay), energy
