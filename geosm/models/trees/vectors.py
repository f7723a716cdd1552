"""Vectors as values in Numba kernels. LLVM fits them to whatever registers the processor has.

A vector holds 512 bits of integers that stand for bits or bytes, and otherwise 16 numbers.
Nothing here checks a bound.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Whether one instruction can look up bytes in a table. Numba keys its cache by the same features.
PERMUTES = "+avx512vbmi," in cpu_target.target_context.codegen().magic_tuple()[2] + ","

_I1, _I32 = ir.IntType(1), ir.IntType(32)
_intrinsic: Callable[[Any], Any] = intrinsic  # callers leave out the first argument


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype, self.lanes = dtype, {types.uint64: 8, types.uint8: 64}.get(dtype, 16)
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.lanes))


def _define(operation: Callable[..., Any], for_integers: str, for_floats: str = "") -> None:
    @type_callable(operation)
    def typed(_: Any) -> Any:
        return lambda first, second: (
            first if isinstance(first, Vector) and first == second else None
        )

    @lower_builtin(operation, Vector, Vector)
    def lowered(_: Any, builder: Any, signature: Any, values: Any) -> Any:
        is_float = isinstance(signature.return_type.dtype, types.Float)
        return getattr(builder, for_floats if is_float else for_integers)(*values)


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.add, "add", "fadd")


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Of the element that the first two arguments name, in a flat array."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _loaded(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


def _shuffled(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_I32, len(order))(order))


def _called(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


@_intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return _loaded(builder, _address(context, builder, signature, values), kind)

    return Vector(array.dtype)(array, at), build


@_intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, values[2].type.as_pointer()), align=1)

    return types.void(array, at, Vector(array.dtype)), build


@_intrinsic
def splat(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        first = builder.insert_element(kind(None), values[0], _I32(0))
        return _shuffled(builder, first, first, [0] * kind.count)

    return Vector(number)(number), build


@_intrinsic
def doubled(_: Any, vector: Any) -> Any:
    """Float32 as float64."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fpext(values[0], context.get_value_type(signature.return_type))

    return Vector(types.float64)(vector), build


@_intrinsic
def above(_: Any, first: Any, second: Any) -> Any:
    """A bit for each of 16 lanes, which is also set for NaN."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = (
            builder.fcmp_unordered if isinstance(first.dtype, types.Float) else builder.icmp_signed
        )
        return builder.bitcast(compare(">", *values), ir.IntType(16))

    return types.uint16(first, first), build


@_intrinsic
def where(_: Any, bits: Any, chosen: Any, other: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            builder.bitcast(values[0], ir.VectorType(_I1, chosen.lanes)), *values[1:]
        )

    return chosen(getattr(types, f"uint{chosen.lanes}"), chosen, chosen), build


@_intrinsic
def gather(_: Any, array: Any, at: Any, index: Any) -> Any:
    """array[at + index]."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        start = _address(context, builder, signature, values)
        found = context.get_value_type(signature.return_type)(None)
        for lane in map(_I32, range(index.lanes)):
            value = builder.load(builder.gep(start, [builder.extract_element(values[2], lane)]))
            found = builder.insert_element(found, value, lane)
        return found

    return Vector(array.dtype)(array, at, index), build


@_intrinsic
def permute(_: Any, array: Any, at: Any, index: Any) -> Any:
    """array[at + index % 32] of float32, or array[at + index % 128] of bytes; if `PERMUTES`."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        name = {types.uint8: "qi", types.float32: "ps"}.get(array.dtype)
        if not (PERMUTES and name):
            return kind(None)  # in a branch that is never taken
        start = _address(context, builder, signature, values)
        low, high = (_loaded(builder, builder.gep(start, [_I32(n)]), kind) for n in (0, kind.count))
        return _called(
            builder, f"llvm.x86.avx512.vpermi2var.{name}.512", kind, low, values[2], high
        )

    return Vector(array.dtype)(array, at, index), build


@_intrinsic
def as_floats(_: Any, lowest: Any, low: Any, high: Any, highest: Any) -> Any:
    """Four vectors of float32 from their bytes. Vector q holds lanes 16 g + 4 q + (0 to 3)."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def woven(first: Any, second: Any, width: int, half: int) -> Any:
            # Within each 16 bytes, which is one cheap instruction.
            starts = [g + half + at for g in range(0, 64, 16) for at in range(0, 8, width)]
            order = [at + side + n for at in starts for side in (0, 64) for n in range(width)]
            return _shuffled(builder, first, second, order)

        b0, b1, b2, b3 = values
        floats = [
            builder.bitcast(
                woven(woven(b0, b1, 1, half), woven(b2, b3, 1, half), 2, quarter),
                ir.VectorType(ir.FloatType(), 16),
            )
            for half in (0, 8)
            for quarter in (0, 8)
        ]
        return context.make_tuple(builder, signature.return_type, floats)

    return types.UniTuple(Vector(types.float32), 4)(lowest, low, high, highest), build
