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
    """Fill `last` with the start of the last segment, in the best segmentation of each prefix.

    A segment costs its residual squares. Σx² is the same for all segmentations, and is left out.
    """
    best[0] = -penalty
    starts[0] = 0
    open_count = 1
    for end in range(1, len(sums)):
        least = np.inf
        for k in range(open_count):
            start = starts[k]
            total = sums[end] - sums[start]
            length = end - start
            costs[k] = best[start] - total * total / length + by_length[length] + penalty
            if costs[k] < least:
                least = costs[k]
                last[end] = start
        best[end] = least

        # A start that trails by more than one penalty can never lead again.
        kept = 0
        for k in range(open_count):
            if costs[k] <= least + penalty:
                starts[kept] = starts[k]
                kept += 1
        starts[kept] = end
        open_count = kept + 1


def changepoints(values: np.ndarray, penalty: str) -> list[int]:
    """The number of values before each change.

    `sic` costs 2 ln n a change. `mbic` costs 3 ln n, plus ln(length) a segment; it prunes as R's
    changepoint does, which for that cost can miss the optimum.
    """
    size = len(values) + 1
    if penalty == "mbic":
        by_change = 3 * np.log(len(values))
        by_length = np.log(np.maximum(np.arange(size), 1))
    else:
        by_change = 2 * np.log(len(values))
        by_length = np.zeros(size)
    last, starts = np.zeros((2, size), np.int64)
    best, costs = np.zeros((2, size))
    sums = np.concatenate([[0], np.cumsum(values)])
    _pelt(sums, by_length, by_change, best, last, starts, costs)

    changes = []
    start = int(last[-1])
    while start:
        changes.append(start)
        start = int(last[start])
    return changes[::-1]
