"""A numba type for LANES float64 values that move through a calculation together.

Each lane holds one pair of units. Every operation is one LLVM vector instruction, so nothing is
left to the auto-vectoriser, and a lane's result cannot depend on its neighbours or its place.
In memory, values are the rows of a C-ordered (rows, LANES) array.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import ConcreteTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from wtsne_dask.kernels.memory import aligned_empty

LANES = 16  # four AVX2 registers: enough independent work to hide the latency of each step

Lanes = Any  # for annotations: the values exist only inside compiled code

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ROWS = types.Array(types.float64, 2, "C")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def empty_rows(*shape: int) -> np.ndarray:
    """Return an array of shape (*shape, LANES) whose rows do not straddle cache lines."""
    return aligned_empty((*shape, LANES))


def _register(function: Any, signature: Any, emit: Callable[..., Any]) -> None:
    """Make compiled code that calls `function` run the instructions of `emit(builder, *args)`."""
    template = type(
        "Template", (ConcreteTemplate,), {"key": staticmethod(function), "cases": [signature]}
    )
    infer_global(function, types.Function(template))

    @lower_builtin(function, *signature.args)
    def lower(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data if kind == _ROWS else value
            for kind, value in zip(signature.args, args, strict=True)
        ]
        return emit(builder, *values)


def _operation(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Declare an operation by the function that emits it. Callers leave out the builder."""

    def declare(emit: Callable[..., Any]) -> Any:
        _register(emit, signature, emit)
        return emit

    return declare


for _plain, _in_place, _emit in (
    (operator.add, operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, operator.isub, ir.IRBuilder.fsub),
    (operator.mul, operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, operator.itruediv, ir.IRBuilder.fdiv),
):
    _register(_plain, _LANES(_LANES, _LANES), _emit)
    _register(_in_place, _LANES(_LANES, _LANES), _emit)
_register(operator.neg, _LANES(_LANES), ir.IRBuilder.fneg)


def _llvm(builder: Any, name: str, *args: Lanes) -> Lanes:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(args))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, args)


def _address(builder: Any, rows: Any, row: Any) -> Any:
    return builder.gep(builder.bitcast(rows, _VECTOR.as_pointer()), [row])


@_operation(_LANES(_ROWS, types.intp))
def load(builder: Any, rows: Any, row: Any) -> Lanes:
    """Return rows[row]."""
    return builder.load(_address(builder, rows, row), align=8)


@_operation(types.void(_ROWS, types.intp, _LANES))
def store(builder: Any, rows: Any, row: Any, value: Lanes) -> None:
    """Set rows[row]."""
    builder.store(value, _address(builder, rows, row), align=8)


@_operation(types.void(_ROWS, types.intp, _LANES))
def store_flat(builder: Any, matrix: Any, start: Any, value: Lanes) -> None:
    """Set matrix.flat[start : start + LANES], in a matrix of any width."""
    builder.store(value, _address(builder, builder.gep(matrix, [start]), start.type(0)), align=8)


@_operation(_LANES(types.float64))
def splat(builder: Any, number: Any) -> Lanes:
    """Return the number in every lane."""
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


@_operation(_LANES(_LANES, _LANES, _LANES))
def fma(builder: Any, x: Lanes, y: Lanes, z: Lanes) -> Lanes:
    """Return x·y + z, fused if the CPU can."""
    return _llvm(builder, "fmuladd", x, y, z)


@_operation(_LANES(_LANES))
def sqrt(builder: Any, x: Lanes) -> Lanes:
    """Return the square root."""
    return _llvm(builder, "sqrt", x)


@_operation(_LANES(_LANES, _LANES))
def copysign(builder: Any, size: Lanes, sign: Lanes) -> Lanes:
    """Return the size of the first with the sign of the second."""
    return _llvm(builder, "copysign", size, sign)


@_operation(_LANES(_LANES))
def fabs(builder: Any, x: Lanes) -> Lanes:
    """Return the absolute value."""
    return _llvm(builder, "fabs", x)


@_operation(_LANES(_LANES, _LANES, _LANES, _LANES))
def if_greater(builder: Any, x: Lanes, y: Lanes, then: Lanes, otherwise: Lanes) -> Lanes:
    """Return `then` where x > y, and `otherwise` elsewhere, NaN included."""
    return builder.select(builder.fcmp_ordered(">", x, y), then, otherwise)


@_operation(types.boolean(_LANES, _LANES))
def any_greater(builder: Any, x: Lanes, y: Lanes) -> Any:
    """Tell whether x > y in some lane."""
    bits = builder.bitcast(builder.fcmp_ordered(">", x, y), ir.IntType(LANES))
    return builder.icmp_unsigned("!=", bits, bits.type(0))
