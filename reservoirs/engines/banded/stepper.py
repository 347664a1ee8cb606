"""Runs the kernel for a batch of reservoirs, given the blocks of their propagators."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from qrecall.reservoirs._kernels.lanes import WIDTH, aligned_zeros
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, dagger, restorer
from qrecall.reservoirs._support.quotas import require_memory
from qrecall.reservoirs._support.resources import single_threaded_blas
from qrecall.reservoirs.engines.banded import injection, kernel
from qrecall.reservoirs.engines.banded.features import LARGEST_TABLE, Reader, sampling_for
from qrecall.reservoirs.engines.banded.layout import Layout, layout_for
from qrecall.reservoirs.engines.banded.program import program_for
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.model.channels import Channel
from qrecall.reservoirs.model.hamiltonian import block_space
from qrecall.reservoirs.model.reservoir import Reservoir
from qrecall.reservoirs.spaces.fock import shared
from qrecall.reservoirs.spaces.state import State

_THREADED_WORK = 2**22
"""Entries of K times panels of σ, from which a step repays handing it to threads."""
_CACHED_SAMPLES = 2**17
_FEWEST_ROWS = 16
"""Steps read together at least, so that a large table is not fetched again for each."""
_SAMPLES_A_CALL = 2**20
"""Small reservoirs step together, so that a thread seldom has to wait for Python's lock."""

_Ending = tuple[Floats, float]
"""Each packed entry's weight in the norm, and the norm below which a run stops."""
_NO_ENDING: _Ending = np.empty(0), 0.0


def checked_memory(reservoir: Reservoir, method: str = "Exact", copies: int = 1) -> int:
    """An upper estimate of the engine's bytes. Raises if they do not fit."""
    what = (
        f"{method} on {reservoir.sites} {reservoir.statistics}s with levels={reservoir.site_levels}"
    )
    if reservoir.site_levels is None:
        advice = "use fewer sites, or observables of lower order"
    elif reservoir.statistics == "boson":
        advice = "use fewer sites or levels"
    else:
        advice = "use fewer sites"
    if reservoir.virtual_nodes > 1:
        advice += ", or fewer virtual nodes"
    space = block_space(reservoir)
    states = 112 * space.rest.size**2
    # Checked alone first: counting a huge space's blocks would itself take long.
    require_memory(states, what, advice)
    blocks = sum(size**2 for size in space.block_sizes)
    kraus = 180 * 2**reservoir.input_sites if space.conserved else 200
    nodes, observables = reservoir.virtual_nodes, len(reservoir.observable_set.names)
    table = min(LARGEST_TABLE, 8 * blocks * nodes * observables)
    memory = copies * (states + blocks * (kraus + 32 * nodes) + table)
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

    def shrink(self, inputs: Floats, enough: float) -> Floats:
        """Feed each reservoir until its state's Frobenius norm is below `enough`; return those."""
        multiplicity, size = self._layout.multiplicity, self._layout.state_size
        self._feed(inputs, None, no_progress, (multiplicity, enough))
        both = self._work[:, : 2 * size].reshape(-1, 2, size)
        return np.sqrt(both[np.arange(len(both)), self._steps % 2] ** 2 @ multiplicity)

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        self._feed(inputs, features, progress, _NO_ENDING)

    def _feed(
        self, inputs: Floats, features: Floats | None, progress: Progress, ending: _Ending
    ) -> None:
        (count, steps, _), size = inputs.shape, max(16, self._sampling.size)
        rows = max(1, min(steps, max(_FEWEST_ROWS, _CACHED_SAMPLES // size)))
        together = min(count, max(1, _SAMPLES_A_CALL // (rows * size)))
        history = np.empty((together, 0 if features is None else rows, self._sampling.size))
        step = self._step_threaded if len(self._program.parts) > 1 else self._step
        # BLAS threads spin after each product, on the cores that the kernel needs.
        with single_threaded_blas():
            for first, start in product(range(0, count, together), range(0, steps, rows)):
                group, span = slice(first, first + together), slice(start, start + rows)
                # Always a copy: Numba would compile again for a view that is read-only.
                chunk = inputs[group, span].copy()
                step(group, chunk, ending, history)
                if features is not None:
                    self._read(
                        group, history[: len(chunk), : chunk.shape[1]], features[group, span]
                    )
                progress(len(chunk) * chunk.shape[1])

    def _offsets(self, index: int) -> tuple[int, int]:
        """Where the current state is, and where the next one goes."""
        size = self._layout.state_size
        return (size, 0) if self._steps[index] % 2 else (0, size)

    def _step(self, group: slice, inputs: Floats, ending: _Ending, history: Floats) -> None:
        batch = self._last_amplitudes, self._parts, self._work, self._steps
        plan = *self._program.parts[0], self._program.mirrors, self._packed_channel
        kernel.run_steps(
            inputs,
            tuple(array[group] for array in batch),
            (*plan, self._sampling.samples, self._layout.state_size),
            (self._weights, self._kraus),
            ending,
            history,
        )

    def _step_threaded(
        self, group: slice, inputs: Floats, ending: _Ending, history: Floats
    ) -> None:
        multiplicity, enough = ending
        with ThreadPoolExecutor(len(self._program.parts) - 1) as pool:
            for index, (series, samples) in enumerate(
                zip(inputs, history, strict=False), group.start
            ):
                for step, row in enumerate(series):
                    state = self._work[index], self._offsets(index)[0]
                    looks = enough > 0 and step % kernel.STEPS_A_LOOK == 0
                    if looks and kernel.squared_norm(multiplicity, *state) < enough**2:
                        break
                    self._share_step(pool, index, row, samples[step] if len(samples) else None)

    def _share_step(self, pool: Executor, index: int, row: Floats, samples: Floats | None) -> None:
        own, *others = self._program.parts
        work, (old, new) = self._work[index], self._offsets(index)
        injection.amplitudes(row, self._last_amplitudes[index])
        kernel.mix_kraus(self._last_amplitudes[index], self._parts[index], self._kraus)
        shared = (self._kraus, work, old, new)
        jobs = [pool.submit(kernel.multiply_tiles, *part, *shared) for part in others]
        if samples is not None:
            injection.weights(row, self._weights)
            kernel.sample_injected(self._weights, self._sampling.samples, work, old, samples)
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


@lru_cache(maxsize=4)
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
