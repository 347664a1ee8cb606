"""Runs the kernel for a batch of reservoirs, given the blocks of their propagators."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any

import numpy as np

from qrecall.reservoirs import injection
from qrecall.reservoirs.arrays import Array, Complexes, Floats, dagger, restorer
from qrecall.reservoirs.channels import Channel
from qrecall.reservoirs.engine import kernel
from qrecall.reservoirs.engine.features import LARGEST_TABLE, Reader, sampling_for
from qrecall.reservoirs.engine.layout import Layout, layout_for
from qrecall.reservoirs.engine.program import program_for
from qrecall.reservoirs.fock import shared
from qrecall.reservoirs.hamiltonian import block_space
from qrecall.reservoirs.lanes import WIDTH, aligned_zeros
from qrecall.reservoirs.method import Progress
from qrecall.reservoirs.model import Reservoir
from qrecall.reservoirs.resources import require_memory, single_threaded_blas
from qrecall.reservoirs.state import State

_THREADED_WORK = 2**22
"""Entries of K times panels of σ, from which a step repays handing it to threads."""
_CACHED_SAMPLES = 2**17
_FEWEST_ROWS = 16
"""Steps read together at least, so that a large table is not fetched again for each."""


def checked_memory(reservoir: Reservoir, method: str = "Exact") -> int:
    """An upper estimate of the engine's bytes. Raises if they do not fit."""
    what = f"{method} on {reservoir.sites} {reservoir.statistics}s with levels={reservoir.levels}"
    if reservoir.levels is None:
        advice = "use fewer sites, or observables of lower order"
    elif reservoir.statistics == "boson":
        advice = "use fewer sites or levels, or levels=None, which needs only moments"
    else:
        advice = "use fewer sites"
    space = block_space(reservoir)
    states = 112 * space.rest.size**2
    # Checked alone first: counting a huge space's blocks would itself take long.
    require_memory(states, what, advice)
    blocks = sum(size**2 for size in space.block_sizes)
    kraus = 180 * 2**reservoir.input_sites if space.conserved else 200
    nodes, observables = reservoir.virtual_nodes, len(reservoir.observable_set.names)
    table = min(LARGEST_TABLE, 8 * blocks * nodes * observables)
    memory = states + blocks * (kraus + 32 * nodes) + table
    require_memory(memory, what, advice)
    return memory


class NativeStepper:
    def __init__(
        self,
        model: Reservoir,
        propagators: list[Complexes],
        initial: State,
        threads: int,
        details: Sequence[Mapping[str, Any]],
    ) -> None:
        """`propagators` holds U's blocks, [realization, virtual node, row, column].

        One block alone means that the particle number is not conserved.
        """
        self._space, self._channel = initial.space, model.channel
        space = shared(replace(initial.space, conserved=len(propagators) > 1))
        self._layout = layout = layout_for(space, model.excitation, initial.reduced)
        self._packed_channel = _pack_channel(layout, self._channel)
        threaded = layout.kraus.size * layout.panels >= _THREADED_WORK
        self._program = program_for(layout, threads if threaded else 1)
        self._sampling, self._propagators = sampling_for(layout, model.observable_set), propagators
        self._whole_step = [block[:, -1] for block in propagators]
        self._details = details
        count, parts = len(propagators[0]), 2**model.input_sites
        self._parts = aligned_zeros(count * parts * layout.kraus.size).reshape(count, -1)
        layout.kraus.pack(self._whole_step, self._parts)
        self._kraus = aligned_zeros(layout.kraus.size)
        self._work = aligned_zeros(count * self._program.work_size).reshape(count, -1)
        layout.pack(initial.reduced, self._work)
        self._steps = np.zeros(count, np.int64)
        self._weights = np.empty(3**model.input_sites)
        self._last_amplitudes = np.zeros((count, parts))

    @cached_property
    def _read(self) -> Reader:
        return self._sampling.reader(self._propagators)

    def shrink(self, index: int, inputs: Floats, enough: float) -> float:
        """Feed one reservoir until its state's Frobenius norm is below `enough`, and return it."""
        history, done, layout = np.empty((0, self._sampling.size)), 0, self._layout
        step = self._step_threaded if len(self._program.parts) > 1 else self._step
        while True:
            now = self._work[index, self._offsets(index)[0] :][: layout.state_size]
            norm = math.sqrt(now**2 @ layout.multiplicity)
            if norm < enough or done >= len(inputs):
                return norm
            # A small step takes less time than this loop, so the stretches grow.
            chunk = np.ascontiguousarray(inputs[done : 2 * done + 150])
            step(index, chunk, history)
            done += len(chunk)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        rows = max(_FEWEST_ROWS, _CACHED_SAMPLES // max(16, self._sampling.size))
        recorded = 0 if features is None else min(rows, inputs.shape[1])
        history = np.empty((recorded, self._sampling.size))
        step = self._step_threaded if len(self._program.parts) > 1 else self._step
        # BLAS threads spin after each product, on the cores that the kernel needs.
        with single_threaded_blas():
            for index, start in product(range(len(inputs)), range(0, inputs.shape[1], rows)):
                chunk = np.ascontiguousarray(inputs[index, start : start + rows])
                step(index, chunk, history)
                if features is not None:
                    self._read(index, history[: len(chunk)], features[index, start : start + rows])
                progress(len(chunk))

    def _offsets(self, index: int) -> tuple[int, int]:
        """Where the current state is, and where the next one goes."""
        size = self._layout.state_size
        return (size, 0) if self._steps[index] % 2 else (0, size)

    def _step(self, index: int, inputs: Floats, history: Floats) -> None:
        kernel.run_steps(
            inputs,
            self._last_amplitudes[index],
            self._weights,
            *self._program.parts[0],
            self._program.mirrors,
            self._packed_channel,
            self._sampling.samples,
            self._parts[index],
            self._kraus,
            self._work[index],
            *self._offsets(index),
            history,
        )
        self._steps[index] += len(inputs)

    def _step_threaded(self, index: int, inputs: Floats, history: Floats) -> None:
        work, (own, *others) = self._work[index], self._program.parts
        with ThreadPoolExecutor(len(others)) as pool:
            for step, row in enumerate(inputs):
                old, new = self._offsets(index)
                injection.amplitudes(row, self._last_amplitudes[index])
                kernel.mix_kraus(self._last_amplitudes[index], self._parts[index], self._kraus)
                shared = (self._kraus, work, old, new)
                jobs = [pool.submit(kernel.multiply_tiles, *part, *shared) for part in others]
                if step < len(history):
                    injection.weights(row, self._weights)
                    kernel.sample_injected(
                        self._weights, self._sampling.samples, work, old, history[step]
                    )
                kernel.multiply_tiles(*own, *shared)
                for job in jobs:
                    job.result()
                kernel.finish_step(self._program.mirrors, self._packed_channel, work, new)
                self._steps[index] += 1

    def checkpoint(self) -> Callable[[], None]:
        return restorer(self._work, self._steps, self._last_amplitudes)

    def state(self, index: int) -> State:
        layout, work = self._layout, self._work[index]
        now, before = (work[start : start + layout.state_size] for start in self._offsets(index))
        blocks = [block[index].copy() for block in self._whole_step]
        whole = partial(
            _whole_state,
            layout,
            self._channel,
            blocks,
            before.copy(),
            self._last_amplitudes[index].copy(),
        )
        return State(self._space, layout.unpack(now), whole)

    def details(self, index: int) -> Mapping[str, Any]:
        return self._details[index]


def _pack_channel(layout: Layout, channel: Channel) -> tuple[Floats, tuple[Array, ...]]:
    rest, coherence = layout.space.rest, aligned_zeros(layout.state_size if channel else 0)
    if channel:
        layout.pack((1 + 1j) * channel.coherence(rest, layout.space.input_sites), coherence)
    sources, amplitudes = channel.losses(rest)
    shape = *sources.shape[:2], layout.panels * WIDTH
    losses = layout.slot, np.zeros(shape, np.int64), np.zeros(shape)
    losses[1][..., layout.slot], losses[2][..., layout.slot] = layout.slot[sources], amplitudes
    return coherence, losses


def _whole_state(
    layout: Layout, channel: Channel, blocks: list[Complexes], before: Floats, amplitudes: Floats
) -> Complexes:
    """The last step again, this time keeping the input sites."""
    space, injected = layout.space, np.zeros(len(layout.injection))
    injected[list(layout.branches[0].levels_in)] = amplitudes
    kraus = np.zeros((space.size, space.rest.size), complex)
    for states, block, kept in zip(space.blocks, blocks, layout.injected, strict=True):
        sources = states[kept]
        columns = block[:, kept] * injected[space.input_level[sources]]
        np.add.at(kraus, np.ix_(states, layout.rest_of[sources]), columns)
    whole = kraus @ layout.unpack(before) @ dagger(kraus)
    return channel.apply(space, whole) if channel else whole
