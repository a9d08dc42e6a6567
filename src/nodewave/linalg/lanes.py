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
HAS_FAST_STORES = "+avx512f" in FEATURES  # AVX2's masked ones are slow on AMD
INT = ir.IntType(32)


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
        found, mask = _read(context, builder, signature, args)
        return found if HAS_MASKS else builder.select(mask, found, args[3])

    return padding(matrix, types.intp, types.intp, padding), emit


@operation
def peek(_: Any, matrix: Any, row: Any, column: Any, like: Any) -> Any:
    """Read from ``matrix[row, column]`` on. Lanes beyond the row's end may hold anything."""
    return like(matrix, types.intp, types.intp, like), lambda *given: _read(*given)[0]


@operation
def store(_: Any, matrix: Any, row: Any, column: Any, lanes: Any) -> Any:
    """Write from ``matrix[row, column]`` on, as far as the row goes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array, address, room, mask = _run(context, builder, signature, args)
        if HAS_FAST_STORES:
            name = f"llvm.masked.store.{lanes.suffix}.p0"
            _call(builder, name, ir.VoidType(), args[3], address, INT(4), mask)
            return
        with builder.if_else(builder.icmp_signed(">=", room, INT(lanes.count))) as (whole, part):
            with whole:
                builder.store(args[3], address, align=4)
            with part:
                spilled = cgutils.alloca_once_value(builder, args[3])
                size = builder.select(builder.icmp_signed(">", room, INT(0)), room, INT(0))
                size = builder.zext(size, cgutils.intp_t)
                to, source = (builder.bitcast(own, array.data.type) for own in (address, spilled))
                cgutils.raw_memcpy(builder, to, source, size, array.itemsize)

    return types.none(matrix, types.intp, types.intp, lanes), emit


@operation
def prefetch(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start fetching ``matrix[row, column]`` into the cache. The place need not exist."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        array = context.make_array(matrix)(context, builder, args[0])
        address = cgutils.get_item_pointer(context, builder, matrix, array, args[1:])
        address = builder.bitcast(address, cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, INT(0), INT(2), INT(1))

    return types.none(matrix, types.intp, types.intp), emit


def _read(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any]:
    """Return the lanes, and the mask of those that are right."""
    array, address, _, mask = _run(context, builder, signature, args)
    masked = f"llvm.masked.load.{signature.args[3].suffix}.p0", args[3].type, address, INT(4), mask
    if HAS_MASKS or signature.args[0].layout != "C":
        return _call(builder, *masked, args[3]), mask
    # Without masks, each lane would be a branch. Reading on into the next row does no harm.
    end = builder.bitcast(builder.gep(array.data, [array.nitems]), address.type)
    is_inside = builder.icmp_unsigned("<=", builder.gep(address, [INT(1)]), end)
    found = cgutils.alloca_once(builder, args[3].type)
    with builder.if_else(is_inside, likely=True) as (inside, at_the_end):
        with inside:
            builder.store(builder.load(address, align=4), found)
        with at_the_end:
            builder.store(_call(builder, *masked, args[3]), found)
    return builder.load(found), mask


def _run(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, ...]:
    """Return the matrix, the address of ``matrix[row, column]``, the room from there to the row's
    end, and a mask of the lanes that lie within that."""
    kind, count = signature.args[0], signature.args[3].count
    matrix = context.make_array(kind)(context, builder, args[0])
    address = cgutils.get_item_pointer(context, builder, kind, matrix, args[1:3])
    room = builder.trunc(builder.sub(builder.extract_value(matrix.shape, 1), args[2]), INT)
    lanes = ir.Constant(ir.VectorType(INT, count), list(range(count)))
    mask = builder.icmp_signed("<", lanes, _repeat(builder, room, count))
    return matrix, builder.bitcast(address, args[3].type.as_pointer()), room, mask


def _repeat(builder: Any, number: Any, count: int) -> Any:
    vector = ir.Constant(ir.VectorType(number.type, count), None)
    first = builder.insert_element(vector, number, INT(0))
    return builder.shuffle_vector(first, vector, ir.Constant(ir.VectorType(INT, count), None))


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
