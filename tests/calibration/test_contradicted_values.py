"""A far laboratory value is an error only if its spectrum does not bear it out."""

import numpy as np

from mixspec.calibration.contradicted import contradicted_values


def test_the_spectrum_tells_a_slip_from_a_rich_sample():
    rng = np.random.default_rng(1)
    protein = rng.normal(3.5, 0.3, 200)
    protein[0] = 9  # colostrum
    spectra = np.outer(protein, rng.normal(size=30)) + rng.normal(0, 0.1, (200, 30))
    protein[[1, 2]] = 9, -9
    assert np.flatnonzero(contradicted_values(protein, spectra)).tolist() == [1, 2]
    assert not contradicted_values(protein, rng.normal(size=(200, 30))).any()
