"""Changes in the mean of a sequence with unit variance, by PELT (Killick et al. 2012)."""

import numpy as np

from mixspec.runtime.jit import kernel


@kernel
def _pelt(
    sums: np.ndarray,
    by_length: np.ndarray,
    penalty: float,
    best: np.ndarray,
    last: np.ndarray,
    starts: np.ndarray,
    costs: np.ndarray,
) -> None:
    """A segment costs its residual squares; Σx² is the same for all segmentations, so left out."""
    best[0], starts[0], open_count = -penalty, 0, 1
    for end in range(1, len(sums)):
        least = np.inf
        for k in range(open_count):
            start = starts[k]
            total, length = sums[end] - sums[start], end - start
            costs[k] = best[start] - total * total / length + by_length[length] + penalty
            if costs[k] < least:
                least, last[end] = costs[k], start
        best[end], kept = least, 0
        for k in range(open_count):
            if costs[k] <= least + penalty:
                starts[kept] = starts[k]
                kept += 1
        starts[kept], open_count = end, kept + 1


def changepoints(values: np.ndarray, penalty: str) -> list[int]:
    """The number of values before each change.

    `sic` costs 2 ln n a change. `mbic` costs 3 ln n, plus ln(length) a segment; it prunes as R's
    changepoint does, which for that cost can miss the optimum.
    """
    size, modified = len(values) + 1, penalty == "mbic"
    by_length = np.log(np.maximum(np.arange(size), 1)) * modified
    last, starts = np.zeros((2, size), np.int64)
    best, costs = np.zeros((2, size))
    sums = np.concatenate([[0], np.cumsum(values)])
    _pelt(sums, by_length, (2 + modified) * np.log(len(values)), best, last, starts, costs)
    found = [int(last[-1])]
    while found[-1]:
        found.append(int(last[found[-1]]))
    return found[-2::-1]
