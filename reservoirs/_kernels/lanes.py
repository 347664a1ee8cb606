"""Four doubles in one vector register, or eight once `joined`, for Numba kernels.

Numba's own vectorizer does not keep a tile of sums in registers. LLVM lowers these operations to
whatever the processor has, so they are portable. Indices are not checked.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, models, overload, register_model

from qrecall.reservoirs._kernels.jit import inner_loop
from qrecall.reservoirs._support.arrays import Floats

WIDTH = 4
SPAN = 4 * WIDTH
WIDE_REGISTERS = "+avx512f" in (
    get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
"""Whether the processor that Numba compiles for holds eight doubles in a register."""
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_CACHE_LINE = 64

_Typed = tuple[Any, Callable[..., Any]]


class _Lanes(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


_lanes, _joined = _Lanes(WIDTH), _Lanes(2 * WIDTH)


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.width))


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + _CACHE_LINE // 8)
    start = -spare.ctypes.data % _CACHE_LINE // 8
    return spare[start : start + size]


def _address(context: Any, builder: Any, signature: Any, args: Any, width: int = WIDTH) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    vector = ir.VectorType(context.get_data_type(signature.args[0].dtype), width)
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


def _call(builder: Any, name: str, *operands: Any) -> Any:
    vector = operands[0].type
    kind, name = (
        ir.FunctionType(vector, [vector] * len(operands)),
        f"llvm.{name}.v{vector.count}f64",
    )
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _shuffle(builder: Any, left: Any, right: Any, *lanes: int) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _constant(value: float) -> Any:
    return _VECTOR([value] * WIDTH)


@intrinsic
def load(_: Any, array: Any, index: Any) -> _Typed:
    """array[index : index + 4] of a contiguous float64 or int8 array, taken as flat."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        values = builder.load(address, align=array.dtype.bitwidth // 8)
        return values if array.dtype == types.float64 else builder.sitofp(values, _VECTOR)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, value.width), align=8)

    return types.void(array, types.intp, value), build


@intrinsic
def joined(_: Any, low: Any, high: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[1], *range(2 * WIDTH))

    return _joined(_lanes, _lanes), build


@intrinsic
def swapped(_: Any, value: Any) -> _Typed:
    """A joined vector with its halves exchanged."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], args[0], *range(WIDTH, 2 * WIDTH), *range(WIDTH))

    return _joined(_joined), build


@intrinsic
def store_transposed(_: Any, array: Any, index: Any, stride: Any, rows: Any) -> _Typed:
    """Write the columns of four vectors at index, index + stride, and so on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        shuffle = partial(_shuffle, builder)
        a, b, c, d = cgutils.unpack_tuple(builder, args[3])
        at = args[1]
        for half in (0, 2):
            for odd in (0, 1):
                top, bottom = (
                    shuffle(*pair, odd, odd + 4, odd + 2, odd + 6) for pair in ((a, b), (c, d))
                )
                column = shuffle(top, bottom, half, half + 1, half + 4, half + 5)
                builder.store(column, _address(context, builder, signature, (args[0], at)), align=8)
                at = builder.add(at, args[2])

    return types.void(array, types.intp, types.intp, types.UniTuple(_lanes, WIDTH)), build


@intrinsic
def splat(_: Any, value: Any) -> _Typed:
    """The same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        undefined = ir.Constant(_VECTOR, ir.Undefined)
        first = builder.insert_element(undefined, args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, undefined, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _lanes(types.float64), build


@intrinsic
def item(_: Any, array: Any, index: Any) -> _Typed:
    """array[index], without the test for a negative index."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, args[0]).data
        return builder.load(builder.gep(data, [args[1]]))

    return array.dtype(array, types.intp), build


def _lanewise(count: int, emit: Callable[..., Any]) -> Any:
    """An operation on `count` vectors, from a function that emits its instructions."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return emit(builder, *args)

    def typed(kind: Any) -> _Typed:
        return kind(*[kind] * count), build

    by_count = lambda _, a: typed(a), lambda _, a, b: typed(a), lambda _, a, b, c: typed(a)
    return intrinsic(by_count[count - 1])


def _above(builder: Any, value: Any, threshold: Any, chosen: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", value, threshold), chosen, otherwise)


def _decay(builder: Any, x: Any) -> Any:
    """exp(−x) = 2ⁿ · exp(r), with a Taylor series for |r| ≤ ln(2) / 2."""
    # Adding 1.5 · 2⁵² rounds to a whole number and leaves it in the low bits.
    magic, words = _constant(1.5 * 2**52), ir.VectorType(ir.IntType(64), WIDTH)
    rounded = _call(builder, "fmuladd", x, _constant(-1 / math.log(2)), magic)
    whole = builder.fsub(rounded, magic)
    rest = _call(builder, "fmuladd", whole, _constant(-math.log(2)), builder.fneg(x))
    # Summed in pairs, which is three times shallower than Horner's rule.
    terms = [_constant(1 / math.factorial(power)) for power in range(12)]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        summed = [_call(builder, "fmuladd", high, rest, low) for low, high in pairs]
        terms, rest = summed + terms[2 * len(summed) :], builder.fmul(rest, rest)
    exponent = builder.shl(builder.bitcast(rounded, words), words([52] * WIDTH))
    scaled = builder.bitcast(builder.add(builder.bitcast(terms[0], words), exponent), _VECTOR)
    return _above(builder, x, _constant(600.0), _constant(0.0), scaled)


add_product = _lanewise(3, lambda b, total, x, y: _call(b, "fmuladd", x, y, total))
subtract_product = _lanewise(3, lambda b, total, x, y: _call(b, "fmuladd", b.fneg(x), y, total))
magnitude = _lanewise(1, lambda b, x: _call(b, "fabs", x))
larger = _lanewise(2, lambda b, x, y: _above(b, x, y, x, y))
zero_unless_above = _lanewise(2, lambda b, x, y: _above(b, x, y, x, _constant(0.0)))
decay = _lanewise(1, _decay)
"""exp(−x) for x ≥ 0, and 0 from x = 600 on."""


def _define(symbol: Any, instruction: str) -> None:
    operation = _lanewise(2, lambda builder, x, y: getattr(builder, instruction)(x, y))

    @overload(symbol, jit_options={"forceinline": True})
    def _(x, y):  # type: ignore[no-untyped-def]  # Numba compares the two signatures.
        return (lambda x, y: operation(x, y)) if x == y and isinstance(x, _Lanes) else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@inner_loop
def load_joined(array: Floats, at: int) -> Any:
    return joined(load(array, at), load(array, at + WIDTH))


@inner_loop
def splat_joined(value: float) -> Any:
    return joined(splat(value), splat(value))


@inner_loop
def empty_span() -> Any:
    """SPAN zeros, in two joined vectors."""
    return splat_joined(0.0), splat_joined(0.0)


@inner_loop
def add_span(total: Any, factor: float, array: Floats, at: int) -> Any:
    """total + factor · array[at : at + SPAN]."""
    return (
        add_product(total[0], splat_joined(factor), load_joined(array, at)),
        add_product(total[1], splat_joined(factor), load_joined(array, at + SPAN // 2)),
    )


@inner_loop
def store_span(array: Floats, at: int, span: Any) -> None:
    store(array, at, span[0])
    store(array, at + SPAN // 2, span[1])
