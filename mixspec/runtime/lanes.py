"""Sixteen numbers as one SIMD value in kernels.

Blocks of right-hand sides are stored 16 to a row. LLVM leaves such short loops scalar, so the
operations on a row are spelt out as vector instructions; it splits them to fit the processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model
from numpy.typing import DTypeLike

from mixspec.runtime.jit import helper, inlined

LANES = 16


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int = LANES) -> None:
        self.dtype = dtype
        self.count = count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], index, types.intp)
    return builder.gep(data, [offset])


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    vector = context.get_value_type(_Lanes(signature.args[0].dtype))
    return builder.bitcast(_address(context, builder, signature, arguments), vector.as_pointer())


@intrinsic
def element(typing_context: Any, array: Any, index: Any) -> Any:
    """array[index] of a contiguous array, without the test for a negative index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments))

    return array.dtype(array, index), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start bringing an element into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        place = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        hints = [cgutils.int32_t(code) for code in (0, 3, 1)]  # read, keep, data
        hint_types = [hint.type for hint in hints]
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *hint_types])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(function, [place, *hints])
        return context.get_dummy_value()

    return types.void(array, index), generate


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """The lanes from element `index` of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments), align=1)

    return _Lanes(array.dtype)(array, index), generate


@intrinsic
def store(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write the lanes from element `index` of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(array, index, value), generate


def _row_type(array: Any) -> _Lanes:
    """A row of a matrix is LANES numbers, and a row of a vector is one."""
    return _Lanes(array.dtype, LANES if array.ndim == 2 else 1)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array, index = signature.args[:2]
    data = context.make_array(array)(context, builder, arguments[0]).data
    rows = builder.bitcast(data, context.get_value_type(_row_type(array)).as_pointer())
    return builder.gep(rows, [context.cast(builder, arguments[1], index, types.intp)])


@intrinsic
def row(typing_context: Any, array: Any, index: Any) -> Any:
    """A row of an array from `as_rows`. So one kernel serves both a block and a single column."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=1)

    return _row_type(array)(array, index), generate


@intrinsic
def set_row(typing_context: Any, array: Any, index: Any, value: Any) -> Any:
    """Write such a row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=1)
        return context.get_dummy_value()

    return types.void(array, index, _row_type(array)), generate


@inlined
def prefetch_rows(array: np.ndarray, index: int) -> None:
    """Start bringing such a row into the cache."""
    prefetch(array, index * LANES if array.ndim == 2 else index)


@intrinsic
def zero_row(typing_context: Any, array: Any) -> Any:
    """Such a row, of zeros."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return _row_type(array)(array), generate


@intrinsic
def widened(typing_context: Any, lanes: Any) -> Any:
    """The lanes in float64."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(signature.return_type))

    return _Lanes(types.float64, lanes.count)(lanes), generate


def _spread(context: Any, builder: Any, value_type: Any, value: Any, lanes: _Lanes) -> Any:
    """The value as lanes: a plain number is copied to each one."""
    if isinstance(value_type, _Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    scalar = context.cast(builder, value, value_type, lanes.dtype)
    in_first_lane = builder.insert_element(empty, scalar, cgutils.int32_t(0))
    all_from_first = ir.Constant(ir.VectorType(cgutils.int32_t, lanes.count), None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first)


@intrinsic
def fused(typing_context: Any, scale: Any, lanes: Any, addend: Any) -> Any:
    """scale · lanes + addend, where the first and the last may be plain numbers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = []
        for value_type, value in zip(signature.args, arguments, strict=True):
            operands.append(_spread(context, builder, value_type, value, signature.return_type))
        product = builder.fmul(operands[0], operands[1], flags=["contract"])
        return builder.fadd(product, operands[2], flags=["contract"])

    return lanes(scale, lanes, addend), generate


@helper
def add_scaled(count: int, scale: float, source: np.ndarray, target: np.ndarray) -> None:
    """target[:count] += scale · source[:count]"""
    whole = count // LANES * LANES
    for i in range(0, whole, LANES):
        store(target, i, fused(scale, load(source, i), load(target, i)))
    for i in range(np.uint64(whole), np.uint64(count)):
        target[i] += scale * source[i]


@helper
def rescale(count: int, scale: float, target: np.ndarray) -> None:
    """target[:count] *= scale"""
    whole = count // LANES * LANES
    for i in range(0, whole, LANES):
        store(target, i, fused(scale, load(target, i), 0.0))
    for i in range(np.uint64(whole), np.uint64(count)):
        target[i] *= scale


def as_rows(block: np.ndarray) -> np.ndarray:
    """A view for `row`, of a contiguous array that ends in an axis of 1 or LANES columns."""
    shape = (block.size,) if block.shape[-1] == 1 else (block.size // LANES, LANES)
    return block.reshape(shape, copy=False)


def empty_lanes(*shape: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """An array (*shape, LANES) whose rows each start a cache line."""
    size = int(np.prod(shape)) * LANES
    memory = np.empty(size + LANES, dtype)
    bytes_to_line = -memory.ctypes.data % 64
    skip = bytes_to_line // memory.itemsize
    return memory[skip : skip + size].reshape(*shape, LANES)


def as_lanes(values: np.ndarray) -> np.ndarray:
    """Up to LANES columns, padded with zeros."""
    block = empty_lanes(*values.shape[:-1])
    columns = values.shape[-1]
    block[..., :columns] = values
    block[..., columns:] = 0
    return block


def lane_groups(columns: int, lanes: int = LANES) -> list[slice]:
    """The columns, up to that many at a time."""
    return [slice(first, min(columns, first + lanes)) for first in range(0, columns, lanes)]
