"""Vectors and raw pointers for numba, as portable LLVM code.

Each operation is one vector instruction, so nothing is left to the auto-vectoriser. Widths are
fixed, so a sum is taken in one order whatever the CPU or the alignment. There are two:

- LANES neighbouring numbers of one problem, behind a `pointer`. A product and a sum may fuse.
- BATCH separate problems, one a lane, as a row of a C-ordered (rows, BATCH) array. Only `fma`
  fuses, so that a formula which is symmetric on paper is so to the bit.

Nothing here checks bounds, and a pointer does not keep its array alive.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from wtsne_dask.kernels.jit import kernel

LANES = 8
BATCH = 16  # four AVX2 registers: enough independent work to hide the latency of each step
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_BIASED = 2.0**52 + 1023  # adding it to a whole number leaves that exponent in the lowest bits

Lanes = Any  # for annotations: vectors exist only inside compiled code

# An int32 or a literal as an argument would compile a function once more, for that type.
wide: Callable[[Any], Any] = np.int64

# For functions of pointers, which Python cannot call: leaving out their wrappers saves compiling.
inner = kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Vector(types.Type):
    """Numbers in registers. `+`, `-`, `*` and `/` work lane by lane."""

    def __init__(self, dtype: types.Number, width: int = LANES) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(name=f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


def _operation(result: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """Declare an operation by the function that emits it. Callers leave out the builder.

    `result` gives its type from those of the arguments.
    """

    def declare(emit: Callable[..., Any]) -> Any:
        type_callable(emit)(lambda _: result)

        @lower_builtin(emit, types.VarArg(types.Any))
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = list(args)
            for k, kind in enumerate(signature.args):
                if isinstance(kind, types.Array):
                    values[k] = context.make_array(kind)(context, builder, args[k])
                elif isinstance(kind, types.Integer):
                    values[k] = context.cast(builder, args[k], kind, types.int64)
            return emit(builder, *values)

        return emit

    return declare


def _lanewise(function: Any, emit: Callable[..., Any]) -> Any:
    """Define a function of two vectors. Either may be a number, which goes into every lane."""

    @type_callable(function)
    def result(_: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    @lower_builtin(function, types.Number, Vector)
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, values = signature.return_type, list(args)
        for k, kind in enumerate(signature.args):
            if not isinstance(kind, Vector):
                number = context.cast(builder, args[k], kind, vector.dtype)
                values[k] = splat(builder, number, vector.width)
        return emit(builder, *values)

    return function


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(
        a, b, flags=["contract"] if a.type.count == LANES else []
    )


def _llvm(name: str, *flags: str) -> Callable[..., Any]:
    """Return what emits a call of one of LLVM's own functions, of vectors or of numbers."""

    def emit(builder: Any, *args: Lanes) -> Lanes:
        kind = args[0].type
        is_vector = isinstance(kind, ir.VectorType)
        suffix = f"v{kind.count}{kind.element.intrinsic_name}" if is_vector else kind.intrinsic_name
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind] * len(args)), f"llvm.{name}.{suffix}"
        )
        return builder.call(function, args, fastmath=flags)

    return emit


for _name in ("add", "sub", "mul", "truediv"):
    for _symbol in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _lanewise(_symbol, _arithmetic(f"f{_name[-3:]}"))
type_callable(operator.neg)(lambda _: lambda a: a if isinstance(a, Vector) else None)
lower_builtin(operator.neg, Vector)(lambda _, builder, __, args: builder.fneg(*args))

# Not a compare and select: LLVM would make masked stores of those, which crawl on AMD.
minimum = _lanewise(lambda a, b: None, _llvm("minnum", "nnan", "nsz"))
maximum = _lanewise(lambda a, b: None, _llvm("maxnum", "nnan", "nsz"))
sqrt = _operation(lambda x: x)(_llvm("sqrt"))
fabs = _operation(lambda x: x)(_llvm("fabs"))
rint = _operation(lambda x: x)(_llvm("rint"))
copysign = _operation(lambda size, sign: size)(_llvm("copysign"))
fma = _operation(lambda x, y, z: x)(_llvm("fmuladd"))  # x·y + z, fused if the CPU can


@_operation(lambda array: types.CPointer(array.dtype))
def pointer(builder: Any, array: Any) -> Any:
    """Return a contiguous array's address: indexing it skips the test for negative indices."""
    return array.data


@_operation(lambda address, index: address)
def offset(builder: Any, address: Any, index: Any) -> Any:
    """Return the address of address[index]."""
    return builder.gep(address, [index])


def _vector_at(builder: Any, memory: Any, index: Any) -> Any:
    if isinstance(memory, ir.Value):
        kind = ir.VectorType(memory.type.pointee, LANES)
        return builder.bitcast(builder.gep(memory, [index]), kind.as_pointer())
    kind = ir.VectorType(memory.data.type.pointee, BATCH)
    return builder.gep(builder.bitcast(memory.data, kind.as_pointer()), [index])


@_operation(lambda at, index: Vector(at.dtype, BATCH if isinstance(at, types.Array) else LANES))
def load(builder: Any, memory: Any, index: Any) -> Lanes:
    """Return pointer[index : index + LANES], or rows[index]."""
    return builder.load(_vector_at(builder, memory, index), align=4)


@_operation(lambda at, index, vector: types.void if vector.dtype == at.dtype else None)
def store(builder: Any, memory: Any, index: Any, vector: Lanes) -> None:
    """Write a vector of either width from pointer[index] on, or set rows[index]."""
    place = builder.bitcast(_vector_at(builder, memory, index), vector.type.as_pointer())
    builder.store(vector, place, align=4)


@_operation(lambda number: Vector(number))
def splat(builder: Any, number: Any, width: int = LANES) -> Lanes:
    """Return a float in each of LANES lanes."""
    first = builder.insert_element(ir.VectorType(number.type, width)(None), number, _I32(0))
    return _shuffle(builder, first, first, [0] * width)


@_operation(lambda number: Vector(number, BATCH))
def batch(builder: Any, number: Any) -> Lanes:
    """Return a float in each of BATCH lanes."""
    return splat(builder, number, BATCH)


def _shuffle(builder: Any, a: Lanes, b: Lanes, lanes: list[int]) -> Lanes:
    return builder.shuffle_vector(a, b, ir.VectorType(_I32, len(lanes))(lanes))


def _across(combine: Callable[..., Any]) -> Any:
    """Make a reduction of LANES lanes to one number."""

    @_operation(lambda vector: vector.dtype)
    def reduction(builder: Any, vector: Lanes) -> Any:
        for step in (4, 2, 1):
            partner = _shuffle(builder, vector, vector, [lane ^ step for lane in range(LANES)])
            vector = combine(builder, vector, partner)
        return builder.extract_element(vector, _I32(0))

    return reduction


lane_min = _across(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
lane_sum = _across(ir.IRBuilder.fadd)


def _comparison(symbol: str) -> Any:
    """Make a test of two vectors, whose result has bit k set if it holds in lane k."""

    @_operation(lambda a, b: types.int64)
    def comparison(builder: Any, a: Lanes, b: Lanes) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(symbol, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, _I64)

    return comparison


lanes_below, lanes_equal, lanes_above = _comparison("<"), _comparison("=="), _comparison(">")


@_operation(lambda x, y, then, otherwise: then)
def if_greater(builder: Any, x: Lanes, y: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Return `then` where x > y, and `otherwise` elsewhere, NaN included."""
    return builder.select(builder.fcmp_ordered(">", x, y), then, otherwise)


@_operation(lambda bits: types.int64)
def lowest_bit(builder: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit."""
    return builder.cttz(bits, cgutils.true_bit)


@_operation(lambda vector: Vector(types.float32))
def narrow(builder: Any, vector: Lanes) -> Lanes:
    """Round float64 or int32 lanes to float32."""
    convert = builder.sitofp if vector.type.element == _I32 else builder.fptrunc
    return convert(vector, ir.VectorType(ir.FloatType(), LANES))


@_operation(lambda vector: vector)
def from_bits(builder: Any, vector: Lanes) -> Lanes:
    """Read each float32 lane, a number from 0 to 2³¹, as the bits of a float32: a rough 2ˣ."""
    return builder.bitcast(builder.fptosi(vector, ir.VectorType(_I32, LANES)), vector.type)


@_operation(lambda vector: vector)
def to_bits(builder: Any, vector: Lanes) -> Lanes:
    """Undo `from_bits`: a rough logarithm."""
    return builder.sitofp(builder.bitcast(vector, ir.VectorType(_I32, LANES)), vector.type)


@_operation(lambda vector: vector)
def exponent_of(builder: Any, vector: Lanes) -> Lanes:
    """Return the binary exponent of each float64 lane, none negative. That of zero is −1023."""
    whole = ir.VectorType(_I64, LANES)
    biased = builder.lshr(builder.bitcast(vector, whole), whole([52] * LANES))
    shifted = builder.bitcast(builder.or_(biased, whole([0x433 << 52] * LANES)), vector.type)
    return builder.fsub(shifted, vector.type([_BIASED] * LANES))


@_operation(lambda vector: vector)
def two_to(builder: Any, vector: Lanes) -> Lanes:
    """Return 2ᵏ for whole numbers k from −1022 to 1023 in float64 lanes, and zero for −1023."""
    whole = ir.VectorType(_I64, LANES)
    biased = builder.bitcast(builder.fadd(vector, vector.type([_BIASED] * LANES)), whole)
    return builder.bitcast(builder.shl(biased, whole([52] * LANES)), vector.type)


@_operation(lambda origin, start, step, copy, place, stride: types.void)
def transpose_block(
    builder: Any, origin: Any, start: Any, step: Any, copy: Any, place: Any, stride: Any
) -> None:
    """Write the transpose of the square at origin[start] to copy[place]."""

    def row(first: Any, gap: Any, k: int) -> Any:
        return builder.add(first, builder.mul(gap, _I64(k)))

    rows = [load(builder, origin, row(start, step, k)) for k in range(LANES)]
    for bit in (1, 2, 4):  # swap this bit between the row's and the lane's number
        low = [(k ^ bit) + LANES if k & bit else k for k in range(LANES)]
        rows = [
            _shuffle(builder, rows[k & ~bit], rows[k | bit], [lane + (k & bit) for lane in low])
            for k in range(LANES)
        ]
    for k in range(LANES):
        store(builder, copy, row(place, stride, k), rows[k])


@_operation(lambda at, index: types.void)
def prefetch(builder: Any, start: Any, index: Any) -> None:
    """Ask for the cache line of start[index], which need not exist."""
    address = builder.bitcast(builder.gep(start, [index]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _I32(0), _I32(3), _I32(1)])  # to read, soon, as data


@kernel(inline="always")
def padded(count: int) -> int:
    """Round up to whole vectors."""
    return (count + LANES - 1) & -LANES
