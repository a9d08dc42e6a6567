"""The CPU kernel for sparse @ dense.

Compilers do not vectorise rows as short as a network's (7 classes, 16 units), and keep no sums in
registers. So ``Lanes``, a run of numbers in vector registers, is spelled out for LLVM here. It
shares a file with the kernel because Numba's cache notices changes to one file only.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from nodewave.algorithms.kernels import lean_kernel


@lean_kernel
def multiply_rows(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    x: np.ndarray,
    scale: float,
    extra: np.ndarray,
    extra_scale: float,
    out: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Set rows ``start:stop`` of ``out`` to ``scale * csr @ x + extra_scale * extra``."""
    terms = indices, values, x, scale, extra, extra_scale, out
    width = x.shape[1]
    for row in range(start, stop):
        column = 0
        while width - column > 32:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 64)
            column += 64
        if width - column > 16:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 32)
        elif width - column > 8:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 16)
        elif width - column > 0:
            _multiply_run(terms, row, indptr[row], indptr[row + 1], column, 8)


@numba.njit(inline="always")
def _multiply_run(terms: Any, row: int, first: int, last: int, column: int, n_lanes: int) -> None:
    indices, values, x, scale, extra, extra_scale, out = terms
    zeros: Any = _zeros(x, n_lanes)  # type: ignore[call-arg]
    total = zeros
    for entry in range(np.uint64(first), np.uint64(last)):  # unsigned indices need no wrapping
        total = _add_scaled(total, values[entry], _load(x, indices[entry], column, zeros))
    total = _add_scaled(zeros, scale, total)
    if extra_scale:
        total = _add_scaled(total, extra_scale, _load(extra, row, column, zeros))
    _store(out, row, column, total)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.suffix = f"v{count}f{dtype.bitwidth}"
        super().__init__(f"Lanes({self.suffix})")


@register_model(Lanes)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        number = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(number, lanes.count))


@intrinsic(prefer_literal=True)
def _zeros(_: Any, matrix: Any, count: Any) -> Any:
    lanes = Lanes(matrix.dtype, count.literal_value)
    return lanes(matrix, count), lambda context, *_: context.get_constant_null(lanes)


@intrinsic
def _add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = _repeat(builder, args[1], lanes.count)
        return _call(builder, f"llvm.fmuladd.{lanes.suffix}", factors.type, factors, *args[::-2])

    return lanes(total, lanes.dtype, lanes), emit


@intrinsic
def _load(_: Any, matrix: Any, row: Any, column: Any, padding: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.masked.load.{padding.suffix}.p0"
        return _call(builder, name, args[3].type, *_run(context, builder, signature, args), args[3])

    return padding(matrix, types.intp, types.intp, padding), emit


@intrinsic
def _store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        name = f"llvm.masked.store.{lanes.suffix}.p0"
        _call(builder, name, ir.VoidType(), args[3], *_run(context, builder, signature, args))

    return types.none(matrix, types.intp, types.intp, lanes), emit


def _run(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, ...]:
    """Return the address of ``matrix[row, column]``, its alignment, and a mask of the lanes that
    lie within the row."""
    kind, count, int32 = signature.args[0], signature.args[3].count, ir.IntType(32)
    matrix = context.make_array(kind)(context, builder, args[0])
    address = cgutils.get_item_pointer(context, builder, kind, matrix, args[1:3])
    room = builder.trunc(builder.sub(builder.extract_value(matrix.shape, 1), args[2]), int32)
    lanes = ir.Constant(ir.VectorType(int32, count), list(range(count)))
    mask = builder.icmp_signed("<", lanes, _repeat(builder, room, count))
    return builder.bitcast(address, args[3].type.as_pointer()), int32(4), mask


def _repeat(builder: Any, number: Any, count: int) -> Any:
    int32, vector = ir.IntType(32), ir.Constant(ir.VectorType(number.type, count), None)
    first = builder.insert_element(vector, number, int32(0))
    return builder.shuffle_vector(first, vector, ir.Constant(ir.VectorType(int32, count), None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
