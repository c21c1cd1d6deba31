"""The error of approximate reliabilities, measured by solving for exact ones in each class.

Each class is checked on the animals that are hardest to approximate, so that its error is nearer
to the worst case than to the average.
"""

from dataclasses import dataclass

import numpy as np

from mixspec.model.design import Design, Term
from mixspec.reml.reduced.quantities import Quantity, error_variances
from mixspec.reml.reduced.solver import Solver
from mixspec.reml.reliability.confounding import shares_across_regions
from mixspec.reml.reliability.partition import contemporary_groups, pedigree_of, records_sharing

_TOLERANCE = 5e-3  # relative residual, whose square is about the relative error of a PEV
_PROVEN = 5  # recorded offspring
_FEWEST, _MOST = 1, 8  # animals of a class, of which sixteen share a solve
_MORE_BOUND = 3  # times as many herd-bound sires, whose errors vary the most
_CHECKED_EQUATIONS = 1.5e6  # of all solves of a class together
_BOUND, _YOUNG, _RECORDED = "herd-bound sires", "young animals", "recorded animals"
UNPROVEN = (_YOUNG, _RECORDED, "dams")  # the classes whose animals may have few offspring


@dataclass(frozen=True, eq=False)
class Sample:
    """Pairs of an animal and an effect, with their exact PEVs."""

    animals: np.ndarray
    effects: np.ndarray
    prior: np.ndarray
    exact: np.ndarray

    def errors(self, pev: np.ndarray) -> np.ndarray:
        """In reliability, for the approximate blocks of all animals."""
        approximate = pev[self.animals, self.effects, self.effects].clip(0, self.prior)
        return np.asarray(np.abs(approximate - self.exact) / self.prior)


def sample_classes(
    solver: Solver, unsettled: np.ndarray, record_region: np.ndarray, seed: int
) -> dict[str, Sample]:
    """`unsettled`, of animals × effects, is how far the approximation last moved each PEV."""
    design = solver.design
    genetic = design.genetic_term
    assert genetic is not None
    term, root = design.terms[genetic], solver.roots[genetic]
    variances = (root**2).sum(axis=1)
    varying = np.flatnonzero(variances > 0)
    if not len(varying):
        return {}
    count = int(np.clip(_CHECKED_EQUATIONS / max(solver.reduced.size, 1), _FEWEST, _MOST))
    doubt = unsettled[:, varying] / variances[varying]
    rankings = _rankings(
        design, term, doubt.max(axis=1), record_region, np.random.default_rng(seed)
    )
    chosen = {name: _highest(ranking, count) for name, ranking in rankings.items()}
    chosen[_BOUND] = _highest(rankings[_BOUND], _MORE_BOUND * count)
    animals = np.concatenate(list(chosen.values()))
    effects = varying[doubt[animals].argmax(axis=1)]

    loadings = np.eye(len(root))

    quantities = [
        Quantity(np.array([animal]), np.ones(1), loadings[effect])
        for animal, effect in zip(animals, effects, strict=True)
    ]
    exact = error_variances(solver, genetic, quantities, _TOLERANCE)
    prior = term.relationship.diagonal[animals] * variances[effects]
    class_of = np.repeat(list(chosen), [len(members) for members in chosen.values()])
    samples = {}
    for name in dict.fromkeys(class_of.tolist()):
        places = class_of == name
        samples[name] = Sample(animals[places], effects[places], prior[places], exact[places])
    return samples


def _highest(ranking: np.ndarray, count: int) -> np.ndarray:
    members = np.flatnonzero(ranking > 0)
    return np.asarray(members[np.argsort(-ranking[members], kind="stable")[:count]])


def _rankings(
    design: Design,
    term: Term,
    doubt: np.ndarray,
    record_region: np.ndarray,
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """For each class, a score by animal: 0 outside it, and highest for those to check."""
    records = term.records_by_level
    chance = rng.random(len(records))
    pedigree = pedigree_of(term)
    parents = pedigree.parents
    as_sire = _count(parents[records > 0, 0], len(records))
    as_dam = _count(parents[records > 0, 1], len(records))
    is_proven = as_sire + as_dam >= _PROVEN
    is_young = (records == 0) & (_count(parents.ravel(), len(records)) == 0)
    confounding = (as_sire >= _PROVEN) * _half_sib_shares(design, term, parents[:, 0])
    return {
        "most used sires": as_sire,
        _BOUND: confounding * (doubt + 1e-6),
        "dams": (as_dam > 0) * (as_dam + chance),
        "least settled parents": is_proven * doubt,
        "most inbred parents": is_proven * pedigree.inbreeding,
        "parents confounded across regions": is_proven
        * shares_across_regions(design, record_region),
        _RECORDED: records * chance,
        _YOUNG: is_young * chance,
    }


def _count(animals: np.ndarray, size: int) -> np.ndarray:
    """An unknown animal, -1, is not counted."""
    return np.bincount(animals + 1, minlength=size + 1)[1:]


def _half_sib_shares(design: Design, term: Term, sires: np.ndarray) -> np.ndarray:
    """By sire: the share that his offspring have of their contemporary groups' records.

    It is shrunk for a sire of few records, who has little information to lose.
    """
    sire = sires[term.by_record(0)[0]] + 1
    group = contemporary_groups(design) + 1
    share = records_sharing(sire, group) / np.bincount(group)[group]
    shares = np.bincount(sire, share, len(sires) + 1)
    records = np.bincount(sire, minlength=len(sires) + 1)
    return np.asarray(shares / (records + _PROVEN))[1:]
