"""Any combination of the model's features, as a user would give it and as dense matrices."""

import itertools

import numpy as np
import pandas as pd
import scipy.linalg
from numpy.polynomial.legendre import legvander

from tests.dense import Gls, pedigree_table, random_covariance, random_parents, tabular_a

FEATURES = ["maternal", "curve", "groups", "weights", "classes", "own terms", "matrix", "gaps"]
CURVE = "legendre(dim, 1, 5, 305)"


def polynomials(dim, degree=1):
    return legvander((np.asarray(dim) - 155) / 150, degree) * np.sqrt(np.arange(degree + 1) + 0.5)


def dummies(values):
    return pd.get_dummies(values).to_numpy(float)


class Dense:
    """Vectors run over effects or traits, and within one over levels or records."""

    def __init__(self, seed, features=(), traits=2, animals=50, records=110, skew=0):
        rng = np.random.default_rng(seed)
        self.features = features
        self.traits = [f"y{k + 1}" for k in range(traits)]
        parents = random_parents(rng, animals)
        cows = np.flatnonzero(parents[:, 1] >= 0)[:-4]
        shares = rng.dirichlet(np.full(len(cows), 1 / skew)) if skew else None
        cow = rng.choice(cows, records, p=shares)
        self.records = pd.DataFrame(
            {
                "cow": cow + 1,
                "dam": parents[cow, 1] + 1,
                "herd": rng.permutation(np.arange(records) % max(6, records // 20)),
                "parity": rng.permutation(np.arange(records) % 3),
                "dim": rng.integers(5, 306, records),
                "w": rng.uniform(0.3, 3, records) if "weights" in features else 1.0,
            }
        )
        self.pedigree = pedigree_table(parents)
        self.a = tabular_a(parents)
        self.options = {}
        self._add_terms(rng, cow, parents)
        self._add_residuals()
        self._add_formulas()
        self._add_fixed(rng, parents)
        self.truth = [random_covariance(rng, len(effects)) for _, _, _, effects in self.terms]
        self.seen = np.ones((traits, records), bool)
        if "gaps" in features and traits > 1:
            self.seen = rng.random(self.seen.shape) > 0.2
            self.seen[0] |= ~self.seen.any(axis=0)
        y = 5 + np.tile(self.records["parity"], traits)
        for (_, _, k, effects), g in zip(self.terms, self.truth, strict=True):
            u = np.linalg.cholesky(k) @ rng.normal(size=(len(k), len(g))) @ np.linalg.cholesky(g).T
            y = y + self._z(effects) @ u.T.ravel()
        self.records[self.traits] = np.where(self.seen, y.reshape(traits, -1), np.nan).T
        if "own terms" in features and traits > 1:  # the first trait alone needs the herd
            self.records["herd"] = self.records["herd"].mask(np.arange(records) < 3)
            self.seen[0, :3] = False

    def _add_terms(self, rng, cow, parents):
        """Each is a name, a residual class, K, and a list of (trait, effect, Z)."""
        features = self.features
        records = self.records
        every = range(len(self.traits))
        with_herd = [0] if "own terms" in features else every  # and with any maternal effect
        eye = np.eye(len(parents))
        phi = polynomials(records["dim"])
        shapes = [("0", phi[:, :1]), ("1", phi[:, 1:])] if "curve" in features else [(None, 1)]
        genetic = []
        permanent = []
        for (name, x), trait in itertools.product(shapes, every):
            genetic.append((trait, name, eye[cow] * x))
            permanent.append((trait, name, dummies(cow) * x))
        if "maternal" in features:
            genetic += [(trait, "maternal", eye[parents[cow, 1]]) for trait in with_herd]
        herd = [(trait, None, dummies(records["herd"])) for trait in with_herd]
        k = self.a
        if "matrix" in features:
            markers = rng.normal(size=(len(k), 200))
            k = 0.5 * k + 0.5 * markers @ markers.T / 200
            ids = pd.Index(self.pedigree["id"], name="id")
            self.options["matrix"] = {"animal": pd.DataFrame(k, ids, ids)}
        self.terms = [
            ("animal", None, k, genetic),
            ("pe", None, np.eye(len(set(cow))), permanent),
            ("herd", None, np.eye(records["herd"].nunique()), herd),
        ]

    def _add_residuals(self):
        features = self.features
        records = self.records
        every = range(len(self.traits))
        classes = {None: True}
        if "classes" in features:
            classes = {"[5, 120)": records["dim"] < 120, "[120, 305]": records["dim"] >= 120}
            self.options["residual_classes"] = "cut(dim, [5, 120, 305])"
        for name, rows in classes.items():
            z = np.diag(rows / np.sqrt(records["w"]))
            self.terms.append(("residual", name, np.eye(len(z)), [(t, None, z) for t in every]))
        if "weights" in features:
            self.options["weights"] = "w"

    def _add_formulas(self):
        ids = f"cow, {CURVE}" if "curve" in self.features else "cow"
        common = f"C(parity) + animal({ids}) + pe({ids})"
        first = f"{common} + dim + (1 | herd)"
        if "maternal" in self.features:
            first += " + maternal(dam)"
        self.model = [f"{' + '.join(self.traits)} ~ {first}"]
        if "own terms" in self.features:
            self.model = [f"y1 ~ {first}", *(f"{trait} ~ {common}" for trait in self.traits[1:])]

    def _add_fixed(self, rng, parents):
        parity = dummies(self.records["parity"])
        self.x = []
        for trait in range(len(self.traits)):
            columns = [np.ones(len(parity)), parity[:, 1:]]
            if trait == 0 or "own terms" not in self.features:
                columns.append(self.records["dim"])
            self.x.append(np.column_stack(columns))
        self.q = np.zeros((len(parents) + 1, 0))
        if "groups" in self.features and "matrix" not in self.features:
            group = np.where(parents < 0, rng.integers(3, size=parents.shape), 0)  # 0 is no group
            self.pedigree[["sire", "dam"]] -= group
            self.options["groups"] = "negative"
            self.q = np.zeros((len(parents) + 1, 2))
            for animal, side in itertools.product(range(len(parents)), range(2)):
                self.q[animal] += (
                    self.q[parents[animal, side]] + np.eye(3)[group[animal, side], 1:]
                ) / 2
        self.q = self.q[:-1]

    def _z(self, effects):
        eye = np.eye(len(self.traits))
        return np.hstack([np.kron(eye[:, [trait]], z) for trait, _, z in effects])

    def whole_x(self):
        """The groups come last, effect by effect."""
        groups = self._z([(t, name, z @ self.q) for t, name, z in self.terms[0][3]])
        return np.hstack([scipy.linalg.block_diag(*self.x), groups])[self.seen.ravel()]

    def parts(self, matrices):
        pairs = zip(self.terms, matrices, strict=True)
        return [
            (self._z(effects)[self.seen.ravel()], np.kron(g, k)) for (_, _, k, effects), g in pairs
        ]

    def gls(self, matrices):
        parts = self.parts(matrices)
        y = self.records[self.traits].to_numpy().T[self.seen]
        return Gls(y, self.whole_x(), parts[:3], sum(z @ g @ z.T for z, g in parts[3:]))

    def gradients(self, matrices):
        """∂l/∂G = ½ Z'(Py y'P - P)Z, summed against K."""
        gls = self.gls(matrices)
        py = gls.p @ gls.y
        gradients = []
        for (z, _), (_, _, k, effects) in zip(self.parts(matrices), self.terms, strict=True):
            inner = z.T @ (np.outer(py, py) - gls.p) @ z
            blocks = inner.reshape(len(effects), len(k), len(effects), len(k))
            gradients.append(np.einsum("aibj,ij->ab", blocks, k) / 2)
        return gradients

    def breeding_values(self, gls):
        """Animals × effects, and their PEV blocks."""
        size = len(self.truth[0])
        animals = len(self.a)
        groups = gls.fixed[len(gls.fixed) - size * self.q.shape[1] :].reshape(size, -1)
        blocks = gls.pev(0).reshape(size, animals, size, animals).diagonal(0, 1, 3)
        return gls.effects(0).reshape(size, -1).T + self.q @ groups.T, blocks.transpose(2, 0, 1)

    def components(self, matrices):
        rows = []
        for (term, residual_class, _, effects), g in zip(self.terms, matrices, strict=True):
            for i, j in itertools.combinations_with_replacement(range(len(effects)), 2):
                trait1, effect1, _ = effects[i]
                trait2, effect2, _ = effects[j]
                traits = self.traits[trait1], self.traits[trait2]
                rows.append((term, *traits, effect1, effect2, residual_class, g[i, j]))
        return pd.DataFrame(
            rows, columns=["term", "trait1", "trait2", "effect1", "effect2", "class", "estimate"]
        )

    def matrices(self, fit):
        keys = ["term", "trait1", "trait2", "effect1", "effect2", "class"]
        blanks = dict.fromkeys(keys, "")
        wanted = self.components(self.truth)[keys].fillna(blanks)
        fitted = fit.components[[*keys, "estimate"]].fillna(blanks)
        values = iter(wanted.merge(fitted, "left")["estimate"])
        matrices = [np.zeros_like(g) for g in self.truth]
        for matrix in matrices:
            for i, j in zip(*np.triu_indices(len(matrix)), strict=True):
                matrix[i, j] = matrix[j, i] = next(values)
        return matrices

    @property
    def inputs(self):
        pedigree = None if "matrix" in self.features else self.pedigree
        return {"records": self.records, "pedigree": pedigree, "model": self.model} | self.options

    def in_order(self, fit, values):
        """From the order of a fit's animals to that of the pedigree."""
        ids = fit.ebv["id"].unique().astype(int)
        return np.reshape(values, (len(ids), -1, *np.shape(values)[2:]))[np.argsort(ids)]
