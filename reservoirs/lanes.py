"""Four doubles in one vector register, for Numba kernels.

Numba's own vectorizer does not keep a tile of sums in registers. LLVM lowers these operations to
whatever the processor has, so they are portable. Indices are not checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from qrecall.reservoirs.arrays import Floats

WIDTH = 4
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_CACHE_LINE = 64

_Typed = tuple[Any, Callable[..., Any]]


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _Lanes()


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def aligned_zeros(size: int) -> Floats:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(size + _CACHE_LINE // 8)
    start = -spare.ctypes.data % _CACHE_LINE // 8
    return spare[start : start + size]


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


def _fused(builder: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f64")
    return builder.call(function, operands)


@intrinsic
def load(_: Any, array: Any, index: Any) -> _Typed:
    """array[index : index + 4] of a contiguous float64 array, taken as flat."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8)

    return _lanes(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _lanes), build


@intrinsic
def store_transposed(_: Any, array: Any, index: Any, stride: Any, rows: Any) -> _Typed:
    """Write the columns of four vectors at index, index + stride, and so on."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def shuffle(left: Any, right: Any, *lanes: int) -> Any:
            return builder.shuffle_vector(left, right, ir.VectorType(ir.IntType(32), WIDTH)(lanes))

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


@intrinsic
def add_product(_: Any, total: Any, left: Any, right: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fused(builder, args[1], args[2], args[0])

    return _lanes(_lanes, _lanes, _lanes), build


@intrinsic
def subtract_product(_: Any, total: Any, left: Any, right: Any) -> _Typed:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _fused(builder, builder.fneg(args[1]), args[2], args[0])

    return _lanes(_lanes, _lanes, _lanes), build
