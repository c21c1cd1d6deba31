"""PLS on each spectrum's neighbours: LOCAL (Shenk et al. 1997) and the local changepoint method."""

from dataclasses import dataclass

import numpy as np

from mixspec.calibration.methods.extraction import Extraction, centred, extract, held_out_paths
from mixspec.runtime.threads import in_parallel
from mixspec.spectra.components import Space

DISTANCE_COMPONENTS = 4
FEWEST_NEIGHBOURS = 21
_BLOCK = 1 << 20  # neighbours' values held at a time
_EDGE = 0.9  # the quantile of distance at which the edge begins


def _unit_rows(x: np.ndarray) -> np.ndarray:
    x = x - x.mean(axis=1, keepdims=True)
    return np.asarray(x / np.maximum(np.linalg.norm(x, axis=1, keepdims=True), 1e-300))


@dataclass(frozen=True, eq=False)
class Local:
    """LOCAL, whose neighbours are the most correlated spectra.

    Factor counts from `fewest` to `most` are averaged with the weights
    1 / (rms spectral residual × rms coefficient).
    """

    x: np.ndarray
    y: np.ndarray
    spread: np.ndarray  # divides the columns before PLS
    spectral: int  # the leading columns, which choose the neighbours
    neighbours: int
    fewest: int
    most: int
    modified: bool

    def predict(self, x: np.ndarray) -> np.ndarray:
        library = _unit_rows(self.x[:, : self.spectral])
        count = min(self.neighbours, len(library))

        def predict_block(targets: np.ndarray) -> np.ndarray:
            correlations = _unit_rows(targets[:, : self.spectral]) @ library.T
            near = np.argpartition(-correlations, count - 1, axis=1)[:, :count]
            return self._regress(targets, near)

        size = max(1, _BLOCK // (count * x.shape[1]))
        blocks = np.split(x, range(size, len(x), size))
        return np.concatenate(in_parallel(predict_block, blocks))

    def _regress(self, targets: np.ndarray, near: np.ndarray) -> np.ndarray:
        """Each target follows its neighbours, as a last row that is not trained on."""
        x = np.concatenate([self.x[near], targets[:, None]], axis=1)
        x -= x[:, :-1].mean(axis=1, keepdims=True)
        x /= self.spread
        y = np.pad(self.y[near], ((0, 0), (0, 1), (0, 0)))
        is_neighbour = np.arange(x.shape[1]) < near.shape[1]
        training = np.tile(is_neighbour, (len(x), 1))
        averaged = self.fewest < self.most
        extraction = extract(x, y, training, self.most, modified=self.modified, directions=averaged)

        last_rows = np.full(len(x), -1)
        path = extraction.predictions(np.arange(len(x)), last_rows)[:, self.fewest - 1 :]
        if not averaged:
            return path[:, 0]
        weight = _shenk_weights(x, extraction)[:, self.fewest - 1 :, None]
        return np.asarray((weight * path).sum(axis=1) / weight.sum(axis=1))


def _shenk_weights(x: np.ndarray, extraction: Extraction) -> np.ndarray:
    """Targets × factor counts: 1 / (|spectral residual| |coefficients|)."""
    scores = extraction.scores
    loadings = scores[..., :-1] @ x[:, :-1] / np.maximum(extraction.squares, 1e-300)[..., None]
    unexplained = x[:, -1:] - np.cumsum(scores[..., -1:] * loadings, axis=1)
    coefficients = np.cumsum(extraction.rotation * extraction.y_loadings, axis=1)
    product = np.linalg.norm(unexplained, axis=2) * np.linalg.norm(coefficients, axis=2)
    return np.asarray(1 / np.maximum(product, 1e-100))


@dataclass(frozen=True, eq=False)
class LocalChangepoint:
    """The local changepoint method of Frizzarin et al. (2021).

    The neighbours end at the first change in the sorted squared distances that leaves more than
    20. Leave-one-out among them chooses the factor count.
    """

    x: np.ndarray
    y: np.ndarray
    spread: np.ndarray
    space: Space  # of the leading, spectral columns
    penalty: str
    fewest: int
    most: int

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.details(x)[:, :1]

    def details(self, x: np.ndarray) -> np.ndarray:
        """For each spectrum: the prediction, and the counts of neighbours and of factors."""
        spectral = len(self.space.mean)
        library = self.space.whitened(self.x[:, :spectral])
        places = self.space.whitened(x[:, :spectral])
        details = np.empty((len(x), 3))
        for row, (target, place) in enumerate(zip(x, places, strict=True)):
            distances = ((library - place) ** 2).sum(axis=1)
            details[row] = self._regress(target, self._neighbours(distances))
        return details

    def _neighbours(self, distances: np.ndarray) -> np.ndarray:
        from mixspec.calibration.methods.changepoint import changepoints  # loads numba

        order = np.argsort(distances, kind="stable")
        for end in changepoints(distances[order], self.penalty):
            if end >= FEWEST_NEIGHBOURS:
                return order[:end]
        return order

    def _regress(self, target: np.ndarray, near: np.ndarray) -> tuple[float, int, int]:
        count = len(near)
        x = centred(np.vstack([self.x[near], target]) / self.spread)
        if x.shape[1] > len(x):  # PLS needs only the rows' inner products.
            x = np.transpose(np.linalg.qr(x.T, "r"))
        y = np.append(self.y[near], 0)[:, None]
        most = max(1, min(self.most, count - 2))
        fewest = min(self.fewest, most)

        # Set k leaves out neighbour k and the target. The last set leaves out the target alone.
        training = ~np.eye(count + 1, dtype=bool)
        training[:, -1] = False
        sets = training if fewest < most else training[-1:]
        paths = [path[0, :, 0] for path in held_out_paths(x, y, sets, most)]
        *neighbour_paths, target_path = paths
        factors = most
        if neighbour_paths:
            squares = ((np.array(neighbour_paths) - y[:-1]) ** 2).sum(axis=0)
            factors = fewest + int(squares[fewest - 1 :].argmin())
        return target_path[factors - 1], count, factors


def at_edge(space: Space, x: np.ndarray) -> np.ndarray:
    """Which spectra lie farther out than nine tenths of them."""
    distances = space.squared_distances(x)
    return np.asarray(distances > np.quantile(distances, _EDGE))
