"""Square blocks in kernels, whose width is a constant of the compiled code.

An array of blocks is contiguous, as blocks × width × width, and a block is named by its array and
its index. `width` is a tuple of that length, for which numba compiles anew.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mixspec.runtime.jit import helper

_REGISTERS = 9  # for the sums of a product, of the 16 that AVX2 has
_FUSE = ("contract",)


def _pieces(width: int) -> list[tuple[int, int]]:
    """The first column and the length of each SIMD value in a row."""
    pieces = []
    column = 0
    for length in (4, 2, 1):
        while column + length <= width:
            pieces.append((column, length))
            column += length
    return pieces


def _first_value(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.gep(data, [offset])


def _piece_at(builder: Any, first: Any, offset: int, length: int) -> Any:
    address = builder.gep(first, [cgutils.intp_t(offset)])
    return builder.bitcast(address, ir.VectorType(ir.DoubleType(), length).as_pointer())


def _spread(builder: Any, value: Any, length: int) -> Any:
    empty = ir.Constant(ir.VectorType(ir.DoubleType(), length), ir.Undefined)
    in_first_lane = builder.insert_element(empty, value, cgutils.int32_t(0))
    all_from_first = ir.Constant(ir.VectorType(cgutils.int32_t, length), None)
    return builder.shuffle_vector(in_first_lane, empty, all_from_first)


def _emit_rows(
    builder: Any, width: int, rows: range, sign: Any, firsts: list[Any], transposed: bool
) -> None:
    """Code for these rows of the product, whose sums stay in registers."""
    left, right, target = firsts
    row_step, inner_step = (1, width) if transposed else (width, 1)
    sums = {}
    for row in rows:
        for column, length in _pieces(width):
            address = _piece_at(builder, target, row * width + column, length)
            total = cgutils.alloca_once_value(builder, builder.load(address, align=8))
            sums[row, column] = address, total
    with cgutils.for_range(builder, cgutils.intp_t(width)) as inner:
        of_left = builder.gep(left, [builder.mul(inner.index, cgutils.intp_t(inner_step))])
        of_right = builder.gep(right, [builder.mul(inner.index, cgutils.intp_t(width))])
        for row in rows:
            entry = builder.load(builder.gep(of_left, [cgutils.intp_t(row * row_step)]))
            for column, length in _pieces(width):
                piece = builder.load(_piece_at(builder, of_right, column, length), align=8)
                scale = _spread(builder, builder.fmul(sign, entry), length)
                _, total = sums[row, column]
                product = builder.fmul(scale, piece, flags=_FUSE)
                builder.store(builder.fadd(builder.load(total), product, flags=_FUSE), total)
    for address, total in sums.values():
        builder.store(builder.load(total), address, align=8)


def _product(transposed: bool) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        width = len(signature.args[0])
        firsts = []
        for block_type, block in zip(signature.args[2:], arguments[2:], strict=True):
            array, index = cgutils.unpack_tuple(builder, block)
            index = context.cast(builder, index, block_type[1], types.intp)
            offset = builder.mul(index, cgutils.intp_t(width * width))
            firsts.append(_first_value(context, builder, block_type[0], array, offset))
        together = max(1, _REGISTERS // len(_pieces(width)))
        for row in range(0, width, together):
            rows = range(row, min(row + together, width))
            _emit_rows(builder, width, rows, arguments[1], firsts, transposed)
        return context.get_dummy_value()

    @intrinsic
    def call(typing_context: Any, width: Any, sign: Any, left: Any, right: Any, target: Any) -> Any:
        return types.void(width, types.float64, left, right, target), generate

    return call


# Each takes the width, the sign, and then left, right and target as pairs of array and index.
add_product = _product(transposed=False)  # target += sign · left · right
add_transposed_product = _product(transposed=True)  # target += sign · left' · right


@helper
def invert_block(width: tuple, block: np.ndarray) -> bool:
    """Gauss-Jordan elimination in place. Returns whether the block was positive definite."""
    size = len(width)
    flat = block.reshape(-1)
    for k in range(size):
        if not flat[k * size + k] > 0:
            return False
        reciprocal = 1 / flat[k * size + k]
        flat[k * size + k] = 1.0
        for j in range(size):
            flat[k * size + j] *= reciprocal
        for i in range(size):
            if i != k:
                factor = flat[i * size + k]
                flat[i * size + k] = 0.0
                for j in range(size):
                    flat[i * size + j] -= factor * flat[k * size + j]
    return True
