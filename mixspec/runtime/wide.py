"""Dense symmetric operations on matrices too wide for a threaded BLAS.

OpenBLAS's threaded `syrk`, on which its Cholesky factorisation rests, packs each thread's columns
into a buffer of fixed size. With AVX-512 that overflows, and kills the process, from about 17,000
columns. NumPy calls `syrk` for every product of a matrix with its own transpose.
"""

from contextlib import AbstractContextManager, nullcontext

import numpy as np

from mixspec.runtime.threads import serial_blas

WIDEST = 10_240  # columns that fit the buffer even if one thread takes them all


def blas_for(columns: int) -> AbstractContextManager[object]:
    """One thread for a wider matrix, as the serial routines work through it in blocks."""
    if columns > WIDEST:
        return serial_blas()
    return nullcontext()


def cross_products(x: np.ndarray) -> np.ndarray:
    """X'X, for any number of columns."""
    with blas_for(x.shape[1]):
        return np.asarray(x.T @ x)
