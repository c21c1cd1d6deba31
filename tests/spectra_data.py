"""Small made-up spectra of four overlapping bands."""

import numpy as np
import pandas as pd

POINTS = np.arange(1000, 1160, 4)
SPECTRAL = [str(point) for point in POINTS]


def samples(seed=0, count=80):
    rng = np.random.default_rng(seed)
    centres = np.array([[1030], [1070], [1090], [1130]])
    bands = np.exp(-(((POINTS - centres) / 15) ** 2))
    amounts = rng.normal(1, 0.1, (count, 4))
    absorbances = amounts @ bands + rng.normal(0, 0.003, (count, len(POINTS)))
    fat = amounts @ [4, 1, -2, 0] + rng.normal(0, 0.1, count)
    return pd.DataFrame(absorbances, columns=SPECTRAL).assign(fat=fat, lot=np.arange(count) % 8)
