"""Sums of columns: four complex numbers each, stored as four real parts and four imaginary ones.

A sum takes two registers on any processor. Narrow ones hold its real and imaginary parts. Wide
ones hold whole columns times the factors' real parts and times their imaginary parts, which are
combined at the end, so that a product takes two instructions in place of four.
"""

from typing import Any

from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._kernels.lanes import (
    WIDE_REGISTERS,
    WIDTH,
    add_product,
    item,
    joined,
    load,
    splat,
    splat_joined,
    store,
    subtract_product,
    swapped,
)
from qrecall.reservoirs._support.arrays import Floats


@inner_loop
def load_column(array: Floats, at: int) -> Any:
    return load(array, at), load(array, at + WIDTH)


if WIDE_REGISTERS:

    @inner_loop
    def empty_sum() -> Any:
        return splat_joined(0.0), splat_joined(0.0)

    @inner_loop
    def add_to_sum(total: Any, column: Any, factors: Floats, at: int) -> Any:
        """total + column · conj(the number at `at`)."""
        whole = joined(column[0], column[1])
        return (
            add_product(total[0], whole, splat_joined(item(factors, at))),
            add_product(total[1], whole, splat_joined(item(factors, at + WIDTH))),
        )

    @inner_loop
    def store_sum(array: Floats, at: int, total: Any) -> None:
        store(array, at, add_product(total[0], swapped(total[1]), joined(splat(1.0), splat(-1.0))))

else:

    @inner_loop
    def empty_sum() -> Any:
        return splat(0.0), splat(0.0)

    @inner_loop
    def add_to_sum(total: Any, column: Any, factors: Floats, at: int) -> Any:
        (real, imag), a, b = column, splat(item(factors, at)), splat(item(factors, at + WIDTH))
        return (
            add_product(add_product(total[0], real, a), imag, b),
            subtract_product(add_product(total[1], imag, a), real, b),
        )

    @inner_loop
    def store_sum(array: Floats, at: int, total: Any) -> None:
        store(array, at, total[0])
        store(array, at + WIDTH, total[1])
