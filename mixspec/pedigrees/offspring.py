"""Counts of each animal's recorded offspring, and of their herds."""

import numpy as np


def count_daughters(parents: np.ndarray, recorded: np.ndarray) -> np.ndarray:
    """Each animal's offspring with records."""
    return np.bincount(parents[recorded].ravel() + 1, minlength=len(parents) + 1)[1:]


def count_herds(parents: np.ndarray, animals: np.ndarray, herds: np.ndarray) -> np.ndarray:
    """From pairs of a recorded animal and a herd: the herds of each animal's offspring."""
    width = int(herds.max(initial=0)) + 1
    pairs = np.unique((parents[animals].astype(np.int64) + 1) * width + herds[:, None])
    return np.bincount(pairs // width, minlength=len(parents) + 1)[1:]
