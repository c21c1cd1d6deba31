"""Piecewise direct standardisation (Wang et al. 1991): one instrument's spectra as another's."""

from typing import Any

import numpy as np

from mixspec.calibration.methods.extraction import centred, extract


def _windows(stretches: np.ndarray, half_width: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's neighbours, and which of them lie in its own stretch."""
    run = np.repeat(np.arange(len(stretches) - 1), np.diff(stretches))
    near = np.arange(len(run))[:, None] + np.arange(-half_width, half_width + 1)
    inside = (near >= stretches[run, None]) & (near < stretches[run + 1, None])
    return near.clip(0, len(run) - 1), inside


def fit_transfer(
    spectra: np.ndarray, master: np.ndarray, stretches: np.ndarray, half_width: int, factors: int
) -> tuple[np.ndarray, np.ndarray]:
    """PLS of each of the master's points on a window of `spectra`: bands and offsets."""
    near, inside = _windows(stretches, half_width)
    x = centred(spectra)[:, near].transpose(1, 0, 2)  # points × samples × window
    all_samples = np.ones((len(near), len(spectra)), bool)
    y = master.T[..., None]
    extraction = extract(x, y, all_samples, factors, columns=inside, directions=True)
    bands = extraction.coefficients()[..., 0]
    offsets = master.mean(axis=0) - (bands * spectra.mean(axis=0)[near]).sum(axis=1)
    return bands, offsets


def transfer_matrix(bands: np.ndarray, stretches: np.ndarray) -> Any:
    """Sparse, from an instrument's points to the master's."""
    import scipy.sparse

    near, inside = _windows(stretches, bands.shape[1] // 2)
    rows, _ = np.nonzero(inside)
    shape = len(near), len(near)
    return scipy.sparse.csr_array((bands[inside], (rows, near[inside])), shape)
