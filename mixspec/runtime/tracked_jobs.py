"""Jobs that run side by side in threads, and report their progress as each one ends."""

import threading
from collections.abc import Callable, Sequence

from mixspec.runtime.progress import report_progress
from mixspec.runtime.threads import in_parallel


def tracked_in_parallel[T, R](function: Callable[[T], R], jobs: Sequence[T], task: str) -> list[R]:
    """As `in_parallel`. A lone job has no progress to report."""
    if len(jobs) < 2:
        return in_parallel(function, jobs)
    lock = threading.Lock()
    done = 0

    def run(job: T) -> R:
        nonlocal done
        result = function(job)
        with lock:
            done += 1
            report_progress(task, done, len(jobs))
        return result

    report_progress(task, 0, len(jobs))
    return in_parallel(run, jobs)
