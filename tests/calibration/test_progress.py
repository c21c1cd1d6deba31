import logging

import pytest

import mixspec
from tests.spectra_data import samples


@pytest.fixture
def counts_done(caplog):
    """The (done, total) pairs that a task has reported."""
    caplog.set_level(logging.DEBUG, "mixspec.progress")

    def of_task(task):
        reports = [record.progress for record in caplog.records if hasattr(record, "progress")]
        return [(report.done, report.total) for report in reports if report.task == task]

    return of_task


def test_splits_and_chains_report_their_progress(counts_done):
    mixspec.calibrate(samples(), trait="fat", method="bayes-rr", iterations=50, chains=2, folds=3)
    assert counts_done("Validation splits") == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert counts_done("Chains") == [(0, 2), (1, 2), (2, 2)]


def test_compared_methods_report_their_progress(counts_done):
    mixspec.compare(samples(), trait="fat", method=["pls", "mpls"], factors=2)
    assert counts_done("Methods") == [(0, 2), (1, 2), (2, 2)]
