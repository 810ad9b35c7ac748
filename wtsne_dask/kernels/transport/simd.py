"""Raw pointers and eight-lane vectors for numba, as portable LLVM code.

The lane count is fixed, so a sum is taken in one order whatever the CPU or the alignment.
Nothing here checks bounds, and a pointer does not keep its array alive.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from wtsne_dask.kernels.jit import kernel

LANES = 8
_I32 = ir.IntType(32)

# An int32 or a literal as an argument would compile a function once more, for that type.
wide: Callable[[Any], Any] = np.int64

# Callers leave out an intrinsic's first argument, which numba's own annotations do not allow.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

# For functions of pointers, which Python cannot call: leaving out their wrappers saves compiling.
inner = kernel(no_cpython_wrapper=True, no_cfunc_wrapper=True)


class Vector(types.Type):
    """LANES floats in registers. `+`, `-`, `*` and `/` work lane by lane."""

    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_I32, LANES), lanes))


def _operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return the arguments as vectors of the result's type: a number goes into every lane."""
    vector, operands = signature.return_type, []
    for value, given in zip(args, signature.args, strict=True):
        if not isinstance(given, Vector):
            number = context.cast(builder, value, given, vector.dtype)
            empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
            value = _shuffle(builder, builder.insert_element(empty, number, _I32(0)), [0] * LANES)
        operands.append(value)
    return operands


def _across(emit: Callable[..., Any]) -> Any:
    """Make a reduction of a vector's lanes to one number."""

    @intrinsic
    def reduction(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            for step in (4, 2, 1):
                partner = _shuffle(builder, value, [lane ^ step for lane in range(LANES)])
                value = emit(builder, value, partner)
            return builder.extract_element(value, _I32(0))

        return vector.dtype(vector), generate

    return reduction


def _overload_operator(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda a, b: next((kind for kind in (a, b) if isinstance(kind, Vector)), None)

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Number)
    @lower_builtin(symbol, types.Number, Vector)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # `contract` lets a product and a sum fuse into one instruction.
        operands = _operands(context, builder, signature, args)
        return getattr(builder, instruction)(*operands, flags=["contract"])


_overload_operator(operator.add, "fadd")
_overload_operator(operator.iadd, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")


def _extreme(name: str) -> Any:
    """Make a lane-wise minimum or maximum of a vector and a vector or number."""

    @intrinsic
    def extreme(_: Any, a: Any, b: Any) -> Any:
        # Not a compare and select: LLVM would make masked stores of those, which crawl on AMD.
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            kind = ir.FunctionType(args[0].type, [args[0].type] * 2)
            full_name = f"{name}.v{LANES}f{a.dtype.bitwidth}"
            function = cgutils.get_or_insert_function(builder.module, kind, full_name)
            operands = _operands(context, builder, signature, args)
            return builder.call(function, operands, fastmath=["nnan", "nsz"])

        return a(a, b), generate

    return extreme


minimum, maximum = _extreme("llvm.minnum"), _extreme("llvm.maxnum")
lane_min = _across(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
lane_sum = _across(lambda builder, a, b: builder.fadd(a, b))


@intrinsic
def pointer(_: Any, array: Any) -> Any:
    """Return a contiguous array's address: indexing it skips the test for negative indices."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.make_array(array)(context, builder, args[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic
def load(_: Any, address: Any, index: Any) -> Any:
    """Return address[index:index + LANES]."""
    vector = Vector(address.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(vector).as_pointer()
        return builder.load(builder.bitcast(builder.gep(args[0], [args[1]]), kind), align=4)

    return vector(address, types.int64), generate


@intrinsic
def store(_: Any, address: Any, index: Any, vector: Any) -> Any:
    """Set address[index:index + LANES]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = builder.bitcast(builder.gep(args[0], [args[1]]), args[2].type.as_pointer())
        builder.store(args[2], place, align=4)

    return types.void(address, types.int64, Vector(address.dtype)), generate


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """Return a float in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _operands(context, builder, signature, args)[0]

    return Vector(number)(number), generate


def _comparison(symbol: str) -> Any:
    """Make a test of two vectors, whose result has bit k set if it holds in lane k."""

    @intrinsic
    def comparison(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            bits = builder.bitcast(builder.fcmp_ordered(symbol, *args), ir.IntType(LANES))
            return builder.zext(bits, ir.IntType(64))

        return types.int64(a, a), generate

    return comparison


lanes_below, lanes_equal = _comparison("<"), _comparison("==")


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(types.int64), generate


@intrinsic
def narrow(_: Any, vector: Any) -> Any:
    """Round float64 lanes to float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fptrunc(args[0], ir.VectorType(ir.FloatType(), LANES))

    return Vector(types.float32)(vector), generate


@intrinsic
def from_bits(_: Any, vector: Any) -> Any:
    """Read each float32 lane, a number from 0 to 2³¹, as the bits of a float32: a rough 2ˣ."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.fptosi(args[0], ir.VectorType(_I32, LANES)), args[0].type)

    return vector(vector), generate


@intrinsic
def to_bits(_: Any, vector: Any) -> Any:
    """Undo `from_bits`: a rough logarithm."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(builder.bitcast(args[0], ir.VectorType(_I32, LANES)), args[0].type)

    return vector(vector), generate


@intrinsic
def transpose_block(
    _: Any, origin: Any, start: Any, step: Any, copy: Any, place: Any, stride: Any
) -> Any:
    """Write the transpose of the square at origin[start] to copy[place]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(Vector(origin.dtype)).as_pointer()

        def row(square: Any, k: int) -> Any:
            address, first, gap = square
            index = builder.add(first, builder.mul(gap, gap.type(k)))
            return builder.bitcast(builder.gep(address, [index]), kind)

        rows = [builder.load(row(args[:3], k), align=4) for k in range(LANES)]
        for bit in (1, 2, 4):  # swap this bit between the row's and the lane's number
            low = [(k ^ bit) + LANES if k & bit else k for k in range(LANES)]
            masks = [ir.VectorType(_I32, LANES)([k + up for k in low]) for up in (0, bit)]
            rows = [
                builder.shuffle_vector(rows[k & ~bit], rows[k | bit], masks[bool(k & bit)])
                for k in range(LANES)
            ]
        for k in range(LANES):
            builder.store(rows[k], row(args[3:], k), align=4)

    index = types.int64
    return types.void(origin, index, index, copy, index, index), generate


@intrinsic
def offset(_: Any, address: Any, index: Any) -> Any:
    """Return the address of address[index]."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return address(address, types.int64), generate


@kernel(inline="always")
def padded(count: int) -> int:
    """Round up to whole vectors."""
    return (count + LANES - 1) & -LANES


@intrinsic
def as_float(_: Any, vector: Any) -> Any:
    """Convert int32 lanes to float32."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], ir.VectorType(ir.FloatType(), LANES))

    return Vector(types.float32)(vector), generate
