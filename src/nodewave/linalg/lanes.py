"""``Lanes``, a run of numbers in vector registers, for use inside Numba kernels.

Compilers do not vectorise rows as short as a network's (7 classes, 16 units), and keep no sums in
registers, so these operations are spelled out for LLVM. Numba's cache does not notice a
change to this file: after one, delete ``__pycache__``.
"""

from typing import Any

from llvmlite import binding, ir
from numba import config
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

FEATURES = getattr(config, "CPU_FEATURES", None) or binding.get_host_cpu_features().flatten()
HAS_MASKS = "+avx" in FEATURES  # for loads and stores; Arm's NEON has none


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


def operation(definition: Any) -> Any:
    return intrinsic(prefer_literal=True)(definition)


@operation
def zeros(_: Any, matrix: Any, count: Any) -> Any:
    """Return ``count`` zeros of the matrix's precision."""
    lanes = Lanes(matrix.dtype, count.literal_value)
    return lanes(matrix, count), lambda context, *_: context.get_constant_null(lanes)


@operation
def add_scaled(_: Any, total: Any, factor: Any, lanes: Any) -> Any:
    """Return ``total + factor * lanes``."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = _repeat(builder, args[1], lanes.count)
        return _call(builder, f"llvm.fmuladd.{lanes.suffix}", factors.type, factors, *args[::-2])

    return lanes(total, lanes.dtype, lanes), emit


@operation
def load(_: Any, matrix: Any, row: Any, column: Any, padding: Any) -> Any:
    """Read from ``matrix[row, column]`` on, and from ``padding`` beyond the row's end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name, vector = f"llvm.masked.load.{padding.suffix}.p0", args[3].type
        address, _, mask = run = _run(context, builder, signature, args)
        if HAS_MASKS or matrix.layout != "C":
            return _call(builder, name, vector, *run, args[3])
        # Without masks, each lane would be a branch. Reading on into the next row does no harm.
        array, found = (
            context.make_array(matrix)(context, builder, args[0]),
            cgutils.alloca_once(builder, vector),
        )
        end = builder.bitcast(builder.gep(array.data, [array.nitems]), address.type)
        is_inside = builder.icmp_unsigned("<=", builder.gep(address, [ir.IntType(32)(1)]), end)
        with builder.if_else(is_inside, likely=True) as (inside, at_the_end):
            with inside:
                builder.store(builder.select(mask, builder.load(address, align=4), args[3]), found)
            with at_the_end:
                builder.store(_call(builder, name, vector, *run, args[3]), found)
        return builder.load(found)

    return padding(matrix, types.intp, types.intp, padding), emit


@operation
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Write from ``matrix[row, column]`` on, as far as the row goes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        name = f"llvm.masked.store.{lanes.suffix}.p0"
        _call(builder, name, ir.VoidType(), args[3], *_run(context, builder, signature, args))

    return types.none(matrix, types.intp, types.intp, lanes), emit


@operation
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching ``matrix[row, column]`` into the cache. The place need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array, int32 = context.make_array(matrix)(context, builder, args[0]), ir.IntType(32)
        address = cgutils.get_item_pointer(context, builder, matrix, array, args[1:])
        address = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, int32(0), int32(2), int32(1))

    return types.none(matrix, types.intp, types.intp), emit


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
