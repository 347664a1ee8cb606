"""Runs the kernel for a batch of reservoirs, given the blocks of their propagators."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from qrecall.reservoirs._kernels.lanes import WIDTH, aligned_zeros
from qrecall.reservoirs._support.arrays import Array, Complexes, Floats, dagger, restorer
from qrecall.reservoirs._support.parallel import heed_stop
from qrecall.reservoirs._support.resources import single_threaded_blas
from qrecall.reservoirs.engines import products
from qrecall.reservoirs.engines.banded import kernel
from qrecall.reservoirs.engines.banded.layout import Layout, layout_for
from qrecall.reservoirs.engines.banded.program import program_for
from qrecall.reservoirs.engines.banded.pushing import PushForward
from qrecall.reservoirs.engines.banded.readers import PullBack, Reader
from qrecall.reservoirs.engines.banded.sampling import sampling_for
from qrecall.reservoirs.engines.banded.spectral import Spectral
from qrecall.reservoirs.method import Progress, no_progress
from qrecall.reservoirs.model.channels import Channel
from qrecall.reservoirs.model.cycle import Cycle
from qrecall.reservoirs.model.dynamics.hamiltonian import Propagators
from qrecall.reservoirs.spaces.state import State

READERS: tuple[type[Reader], ...] = PullBack, PushForward, Spectral
_THREADED_WORK = 2**22
"""Entries of K times panels of σ, from which a step repays handing it to threads."""
_CACHED_SAMPLES = 2**17
_FEWEST_ROWS = 16
"""Steps read together at least, so that a large table is not fetched again for each."""
_SAMPLES_A_CALL = 2**20
"""Small reservoirs step together, so that a thread seldom has to wait for Python's lock."""
_NEVER_THREADED = 2**10
"""Samples in all, of a run too small for BLAS to start its threads."""
_SMALL_TABLE = 2**14
"""Samples times features, below which pulling back always wins."""

_Ending = tuple[Floats, float]
"""Each packed entry's weight in the norm, and the norm below which a run stops."""
_NO_ENDING: _Ending = np.empty(0), 0.0


class BandedStepper:
    def __init__(
        self, cycles: Sequence[Cycle], propagators: Propagators, reduced: Complexes, threads: int
    ) -> None:
        self._cycles, self._propagators, self._threads = cycles, propagators, threads
        cycle, count = cycles[0], len(cycles)
        self._replace = cycle.replace
        self._layout = layout = layout_for(cycle.blocked_space, cycle.replace.excitation, reduced)
        self._packed_channel = _pack_channel(layout, cycle.channel)
        threaded = layout.kraus.size * layout.panels >= _THREADED_WORK
        self._program = program = program_for(layout, threads if threaded else 1)
        self._sampling = sampling_for(layout, cycle.observables)
        self._whole_step = [block[:, -1] for block in propagators.blocks]
        parts = 2**cycle.replace.sites
        self._parts = aligned_zeros(count * parts * layout.kraus.size).reshape(count, -1)
        layout.kraus.pack(self._whole_step, self._parts)
        self._work = aligned_zeros(count * program.work_size).reshape(count, -1)
        layout.pack(reduced, self._work)
        self._steps = np.zeros(count, np.int64)
        self._last_vector = np.zeros((count, parts))
        self._weights, self._kraus = (
            np.empty(3**cycle.replace.sites),
            aligned_zeros(layout.kraus.size),
        )
        self._batch = self._last_vector, self._parts, self._work, self._steps
        self._plan = (
            *program.parts[0],
            program.mirrors,
            self._packed_channel,
            self._sampling.samples,
            layout.state_size,
        )
        self._step = self._step_threaded if len(program.parts) > 1 else self._step_in_kernel
        self._readers: dict[type[Reader], Reader] = {}
        self._steps_read = self._choose_again_at = self._chosen_for_rows = 0
        self._everyone, self._one_row = slice(0, count), np.empty((count, 1, self._sampling.size))

    def advance(self, inputs: Floats, features: Floats | None, progress: Progress) -> None:
        if inputs.shape[1] != 1 or features is None or len(self._program.parts) > 1:
            return self._feed(inputs, features, progress, _NO_ENDING)
        # A closed loop's one step needs none of the chunks.
        self._step(self._everyone, inputs, _NO_ENDING, self._one_row)
        self._reader(1, 1)(self._everyone, self._one_row, features)
        progress(len(inputs))
        return None

    def _feed(
        self, inputs: Floats, features: Floats | None, progress: Progress, ending: _Ending
    ) -> None:
        (count, steps, _), size = inputs.shape, max(16, self._sampling.size)
        rows = max(1, min(steps, max(_FEWEST_ROWS, _CACHED_SAMPLES // size)))
        together = min(count, max(1, _SAMPLES_A_CALL // (rows * size)))
        history = np.empty((together, 0 if features is None else rows, self._sampling.size))
        # BLAS threads spin after each product, on the cores that the kernel needs.
        with single_threaded_blas() if inputs.size * size > _NEVER_THREADED else nullcontext():
            read = None if features is None else self._reader(steps, rows)
            for first, start in product(range(0, count, together), range(0, steps, rows)):
                group, span = slice(first, first + together), slice(start, start + rows)
                chunk = inputs[group, span]
                self._step(group, chunk, ending, history)
                if read and features is not None:
                    read(group, history[: len(chunk), : chunk.shape[1]], features[group, span])
                progress(len(chunk) * chunk.shape[1])

    def _reader(self, steps: int, rows: int) -> Reader:
        """The cheapest for all steps so far, so that a set-up is bought once it would have paid."""
        self._steps_read += steps
        if self._steps_read >= self._choose_again_at or rows != self._chosen_for_rows:
            kind = self._cheapest_reader(rows)
            if kind not in self._readers:
                threads = len(self._program.parts)
                self._readers[kind] = kind(self._sampling, self._propagators, threads)
            self._chosen, self._chosen_for_rows = self._readers[kind], rows
            self._choose_again_at = 2 * self._steps_read
        return self._chosen

    def _cheapest_reader(self, rows: int) -> type[Reader]:
        if self._sampling.size * self._cycles[0].feature_count < _SMALL_TABLE:
            return PullBack
        totals = {}
        for kind in READERS:
            if price := kind.price(self._sampling, self._propagators, rows):
                totals[kind] = (
                    price.set_up * (kind not in self._readers) + self._steps_read * price.step
                )
        return min(totals, key=totals.__getitem__)

    def _offsets(self, index: int) -> tuple[int, int]:
        """Where the current state is, and where the next one goes."""
        size = self._layout.state_size
        return (size, 0) if self._steps[index] % 2 else (0, size)

    def _step_in_kernel(
        self, group: slice, inputs: Floats, ending: _Ending, history: Floats
    ) -> None:
        batch = self._batch if group is self._everyone else tuple(a[group] for a in self._batch)
        empty, excited = products.amplitude_arrays(self._replace, inputs)
        kernel.run_steps(
            empty, excited, batch, self._plan, (self._weights, self._kraus), ending, history
        )

    def _step_threaded(
        self, group: slice, inputs: Floats, ending: _Ending, history: Floats
    ) -> None:
        (multiplicity, enough), amplitudes = (
            ending,
            products.amplitude_arrays(self._replace, inputs),
        )
        with ThreadPoolExecutor(len(self._program.parts) - 1) as pool:
            for member, index in enumerate(range(group.start, group.start + len(inputs))):
                for step in range(inputs.shape[1]):
                    heed_stop()
                    state = self._work[index], self._offsets(index)[0]
                    looks = enough > 0 and step % kernel.STEPS_A_LOOK == 0
                    if looks and kernel.squared_norm(multiplicity, *state) < enough**2:
                        break
                    samples = history[member, step] if history.shape[1] else None
                    self._share_step(
                        pool, index, [each[member, step] for each in amplitudes], samples
                    )

    def _share_step(
        self, pool: Executor, index: int, amplitudes: list[Floats], samples: Floats | None
    ) -> None:
        own, *others = self._program.parts
        work, (old, new) = self._work[index], self._offsets(index)
        products.vector(*amplitudes, self._last_vector[index])
        kernel.mix_kraus(self._last_vector[index], self._parts[index], self._kraus)
        shared = (self._kraus, work, old, new)
        running = [pool.submit(kernel.multiply_tiles, *part, *shared) for part in others]
        if samples is not None:
            products.weights(*amplitudes, self._weights)
            kernel.sample_injected(self._weights, self._sampling.samples, work, old, samples)
        kernel.multiply_tiles(*own, *shared)
        for share in running:
            share.result()
        kernel.finish_step(self._program.mirrors, self._packed_channel, work, new)
        self._steps[index] += 1

    def checkpoint(self) -> Callable[[], None]:
        return restorer(self._work, self._steps, self._last_vector)

    def forgetting(self, inputs: Floats, enough: float) -> Floats:
        """A step is linear, so one run of the two starts' difference gives it."""
        rest = self._cycles[0].space.rest
        empty, full = (rest.product_state(np.full(rest.sites, held)) for held in (0, 1))
        run = BandedStepper(self._cycles, self._propagators, full - empty, self._threads)
        multiplicity, size = run._layout.multiplicity, run._layout.state_size
        run._feed(inputs, None, no_progress, (multiplicity, enough))
        both = run._work[:, : 2 * size].reshape(-1, 2, size)
        return np.sqrt(both[np.arange(len(both)), run._steps % 2] ** 2 @ multiplicity)

    def state(self, index: int) -> State:
        layout, work, cycle = self._layout, self._work[index], self._cycles[index]
        now, before = (work[start : start + layout.state_size] for start in self._offsets(index))
        blocks = [block[index].copy() for block in self._whole_step]
        last = before.copy(), self._last_vector[index].copy()
        return State(
            cycle.space,
            layout.unpack(now),
            partial(_whole_state, layout, cycle.channel, blocks, *last),
        )

    def details(self, index: int) -> Mapping[str, Any]:
        return {**self._cycles[index].motion.details, "engine": "Banded"}


@lru_cache(maxsize=4)
def _pack_channel(layout: Layout, channel: Channel) -> tuple[Floats, tuple[Array, ...]]:
    coherence = aligned_zeros(layout.state_size if channel else 0)
    factor, (sources, amplitudes) = channel.on(layout.space.rest, layout.space.fed)
    if channel:
        layout.pack((1 + 1j) * factor, coherence)
    shape = *sources.shape[:2], layout.panels * WIDTH
    losses = layout.slot, np.zeros(shape, np.int64), np.zeros(shape)
    losses[1][..., layout.slot], losses[2][..., layout.slot] = layout.slot[sources], amplitudes
    return coherence, losses


def _whole_state(
    layout: Layout, channel: Channel, blocks: list[Complexes], before: Floats, vector: Floats
) -> Complexes:
    """The last step again, this time keeping the input sites."""
    space, injected = layout.space, np.zeros(len(layout.injection))
    injected[list(layout.branches[0].levels_in)] = vector
    kraus = np.zeros((space.size, space.rest.size), complex)
    for states, block, kept in zip(space.blocks, blocks, layout.injected, strict=True):
        sources = states[kept]
        columns = block[:, kept] * injected[space.input_level[sources]]
        np.add.at(kraus, np.ix_(states, space.rest_of[sources]), columns)
    whole = kraus @ layout.unpack(before) @ dagger(kraus)
    return channel.apply(space, whole) if channel else whole
