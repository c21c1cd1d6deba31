"""Hard fits against a dense optimiser, and estimates against true values.

python -m benchmarks.soundness [FITS [REPLICATES]]
"""

import logging
import sys
from collections import Counter
from itertools import chain

from joblib import Parallel, delayed

from tests.hard_fits import judge
from tests.recovery import replicate, summary


def _outcome(seed: int) -> str:
    logging.disable(logging.WARNING)  # in each worker process
    return judge(seed).outcome


def _recovery_rows(seed: int) -> list[tuple[str, str, float]]:
    logging.disable(logging.WARNING)
    return list(replicate(seed, cows=3000, traits=2))


def main(fits: int = 600, replicates: int = 300) -> None:
    outcomes = Parallel(n_jobs=-1)(delayed(_outcome)(seed) for seed in range(fits))
    for outcome, count in Counter(outcomes).most_common():
        seeds = [seed for seed in range(fits) if outcomes[seed] == outcome]
        print(f"| {outcome} | {count} |", *seeds[:8])
    if replicates:
        by_seed = Parallel(n_jobs=-1)(delayed(_recovery_rows)(seed) for seed in range(replicates))
        rows = list(chain.from_iterable(by_seed))
        print(summary(rows).round(4).unstack().to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
