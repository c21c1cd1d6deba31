"""SciPy's BLAS and LAPACK as numba intrinsics, linked by name so that callers stay cacheable.

Arguments follow the Fortran routine. Arrays stand for their first element; integers, floats and
option letters (as character codes) are passed by reference.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import get_cython_function_address, intrinsic

RIGHT, LOWER, PLAIN, TRANSPOSED = map(ord, "RLNT")


def _routine(library: str, name: str) -> Any:
    symbol = f"mixspec_{name}"
    address = get_cython_function_address(f"scipy.linalg.cython_{library}", name)
    binding.add_symbol(symbol, address)

    def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        pointers = []
        values = cgutils.unpack_tuple(builder, packed[0])
        for value_type, value in zip(signature.args[0], values, strict=True):
            if isinstance(value_type, types.Array):
                pointer = context.make_array(value_type)(context, builder, value).data
            else:
                fortran_type = types.float64 if isinstance(value_type, types.Float) else types.int32
                scalar = context.cast(builder, value, value_type, fortran_type)
                pointer = cgutils.alloca_once_value(builder, scalar)
            pointers.append(builder.bitcast(pointer, cgutils.voidptr_t))
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(pointers))
        routine = cgutils.get_or_insert_function(builder.module, prototype, symbol)
        builder.call(routine, pointers)
        return context.get_dummy_value()

    @intrinsic
    def call(typing_context: Any, arguments: Any) -> Any:
        return types.void(arguments), generate

    return call


dgemm = _routine("blas", "dgemm")
dtrsm = _routine("blas", "dtrsm")
dpotrf = _routine("lapack", "dpotrf")
spotri = _routine("lapack", "spotri")
dpotri = _routine("lapack", "dpotri")
dsyrk = _routine("blas", "dsyrk")
dtrsv = _routine("blas", "dtrsv")
