"""Print U: the seconds of the best of three float64 Cholesky factorisations of order 10,000."""

import time

import numpy as np
import scipy.linalg

matrix = np.empty((10_000, 10_000), order="F")
times = []
for _ in range(3):
    matrix[:] = 1e-3
    np.fill_diagonal(matrix, 2)
    start = time.perf_counter()
    scipy.linalg.cholesky(matrix, overwrite_a=True, check_finite=False)
    times.append(time.perf_counter() - start)
print(min(times))
