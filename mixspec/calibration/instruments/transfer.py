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
    own: np.ndarray, master: np.ndarray, stretches: np.ndarray, half_width: int, factors: int
) -> tuple[np.ndarray, np.ndarray]:
    """PLS of each of the master's points on a window of the other's: bands and offsets."""
    near, inside = _windows(stretches, half_width)
    x, everyone = centred(own)[:, near].transpose(1, 0, 2), np.ones((len(near), len(own)), bool)
    found = extract(x, master.T[..., None], everyone, factors, columns=inside, directions=True)
    bands = found.coefficients()[..., 0]
    return bands, master.mean(axis=0) - (bands * own.mean(axis=0)[near]).sum(axis=1)


def transfer_matrix(bands: np.ndarray, stretches: np.ndarray) -> Any:
    """Sparse, from an instrument's points to the master's."""
    import scipy.sparse

    near, inside = _windows(stretches, bands.shape[1] // 2)
    return scipy.sparse.csr_array(
        (bands[inside], (np.nonzero(inside)[0], near[inside])), (len(near),) * 2
    )
