"""Hard fits against a dense optimiser, and estimates against true values.

python -m benchmarks.soundness [FITS [REPLICATES]]
"""

import logging
import sys
from collections import Counter

from joblib import Parallel, delayed

from tests.hard_fits import judge
from tests.recovery import replicate, summary


def _quietly(function, *arguments):
    logging.disable(logging.WARNING)
    found = function(*arguments)
    return found if function is judge else list(found)


def main(fits=600, replicates=300):
    verdicts = Parallel(-1)(delayed(_quietly)(judge, seed) for seed in range(fits))
    for outcome, count in Counter(verdict.outcome for verdict in verdicts).most_common():
        seeds = [seed for seed, verdict in enumerate(verdicts) if verdict.outcome == outcome]
        print(f"| {outcome} | {count} |", *seeds[:8])
    if replicates:
        found = Parallel(-1)(
            delayed(_quietly)(replicate, seed, 3000, 2) for seed in range(replicates)
        )
        print(summary([row for rows in found for row in rows]).round(4).unstack().to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
