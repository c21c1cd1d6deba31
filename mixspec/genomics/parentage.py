"""Conflicts with the recorded parents, and the search for the true ones.

A parent and its offspring share an allele at every autosomal SNP, so they are homozygous for
different alleles only through errors.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from mixspec.genomics.families import Families
from mixspec.genomics.findings import KEPT, LEFT_OUT, findings
from mixspec.genomics.panel import FEWEST_SNPS, Panel, allowances, count_opposing
from mixspec.runtime.jit import helper, kernel
from mixspec.runtime.threads import in_parallel

_ROLES = ("sire", "dam")
_FEWEST_OPPOSING = 3  # fewer are no conflict, however few SNPs are compared
_FEWEST_AGAINST_PARENT = 3  # conflicts that cast doubt on a parent's own sample
_SEARCHES_AT_ONCE = 32  # their calls stay in the cache while all candidates pass by


@dataclass(frozen=True, eq=False)
class Parentage:
    """The tests of the links between genotyped animals. The arrays are animals × (sire, dam)."""

    panel: Panel
    families: Families
    limit: float  # the share of opposing homozygotes that errors may explain
    shares: np.ndarray  # NaN where there was no test
    conflicts: np.ndarray

    @classmethod
    def test(
        cls,
        panel: Panel,
        families: Families,
        is_usable: np.ndarray,
        is_inbred_line: np.ndarray,
        limit: float,
    ) -> Parentage:
        """A line that came from its parents by selfing can oppose either, and is not tested."""
        parents = families.genotyped_parents
        is_offspring = is_usable & ~is_inbred_line
        is_link = is_offspring[:, None] & (parents >= 0) & is_usable[parents]
        counts = panel.compare(np.nonzero(is_link)[0], parents[is_link])
        compared = np.where(counts.compared >= FEWEST_SNPS, counts.compared, np.nan)
        shares = np.full(parents.shape, np.nan)
        shares[is_link] = counts.opposing / compared
        conflicts = shares > limit
        conflicts[is_link] &= counts.opposing >= _FEWEST_OPPOSING
        return cls(panel, families, limit, shares, conflicts)

    @property
    def agreements(self) -> np.ndarray:
        return ~np.isnan(self.shares) & ~self.conflicts

    def _as_parent(self, links: np.ndarray) -> np.ndarray:
        """For each animal, in how many of these links it is the parent."""
        return np.bincount(self.families.genotyped_parents[links], minlength=len(links))

    def doubted_parents(self) -> np.ndarray:
        """Those that conflict with most of their offspring, and with several or with a parent."""
        against = self._as_parent(self.conflicts)
        is_enough = (against >= _FEWEST_AGAINST_PARENT) | self.conflicts.any(axis=1)
        return is_enough & (against > self._as_parent(self.agreements))

    def _swapped_parents(self, parents: np.ndarray, fitting: list[np.ndarray]) -> np.ndarray:
        """Pairs that each fit all conflicting offspring of the other. The arguments are by link.

        With one offspring each, it is as likely the offspring that were swapped.
        """
        against = self._as_parent(self.conflicts)
        is_suspect = against > self._as_parent(self.agreements)
        substitutes: dict[int, set[int]] = {}
        for parent, found in zip(parents.tolist(), fitting, strict=True):
            if is_suspect[parent]:
                fits = set(found.tolist())
                substitutes[parent] = substitutes.get(parent, fits) & fits
        is_swapped = np.zeros(len(against), bool)
        for parent, others in substitutes.items():
            for other in others:
                is_enough = against[parent] + against[other] >= _FEWEST_AGAINST_PARENT
                if is_enough and parent in substitutes.get(other, ()):
                    is_swapped[parent] = True
        return is_swapped

    def _own_conflicts(self) -> np.ndarray:
        """Those that a wrong sample of the parent does not explain."""
        return self.conflicts & ~self.doubted_parents()[self.families.genotyped_parents]

    def confirmed(self) -> np.ndarray:
        """The animals that agree with a relative, and whose samples are in no doubt."""
        agrees = self.agreements.any(axis=1) | (self._as_parent(self.agreements) > 0)
        return agrees & ~self._own_conflicts().any(axis=1) & ~self.doubted_parents()

    def findings(self, ids: pa.Array, is_candidate: np.ndarray) -> list[pd.DataFrame]:
        """`is_candidate` marks the animals that may be named as true parents."""
        animals, roles = np.nonzero(self.conflicts)
        parents = self.families.genotyped_parents[animals, roles]
        fitting = self._search(animals, roles, np.flatnonzero(is_candidate))
        is_doubted = self.doubted_parents() | self._swapped_parents(parents, fitting)
        names = ids.to_pylist()
        messages = []
        for animal, role, parent, found in zip(animals, roles, parents, fitting, strict=True):
            message = (
                f"It opposes its recorded {_ROLES[role]} {names[parent]!r} at "
                f"{self.shares[animal, role]:.1%} of the SNPs. "
            )
            if is_doubted[parent]:
                message += "That parent's sample is in doubt. "
            messages.append(message + _in_words([names[k] for k in found], _ROLES[role]))
        table = findings(
            "parent_conflict",
            np.where(is_doubted[parents], KEPT, LEFT_OUT),
            messages,
            id=ids.take(animals),
            value=self.shares[animals, roles],
            other_id=ids.take(parents),
            likely_parent=[names[found[0]] if len(found) else None for found in fitting],
        )
        return [table, self._doubts(ids, is_doubted)]

    def _doubts(self, ids: pa.Array, is_doubted: np.ndarray) -> pd.DataFrame:
        against = self._as_parent(self.conflicts)[is_doubted]
        tested = against + self._as_parent(self.agreements)[is_doubted]
        messages = [
            f"It conflicts with {count:,} of its {total:,} genotyped offspring, so the sample may "
            "be another animal's."
            for count, total in zip(against, tested, strict=True)
        ]
        own_ids = ids.filter(is_doubted)
        return findings(
            "offspring_conflict", LEFT_OUT, messages, id=own_ids, value=against / tested
        )

    def _search(
        self, animals: np.ndarray, roles: np.ndarray, candidates: np.ndarray
    ) -> list[np.ndarray]:
        """For each link, the animals that could be the parent, with the likeliest first."""
        words = self.panel.words
        allowed = allowances(self.panel, self.limit)
        mates = np.where(self.agreements, self.families.genotyped_parents, -1)[animals, 1 - roles]
        sex = self.families.sex[candidates]

        def search(links: np.ndarray) -> list[np.ndarray]:
            role = roles[links[0]]
            of_that_sex = candidates[sex != 1 - role]
            passes = np.zeros((len(links), len(of_that_sex)), bool)
            _screen(words[animals[links]], words, of_that_sex, allowed, passes)
            return [
                self._ranked(animals[link], mates[link], of_that_sex[passed])
                for link, passed in zip(links, passes, strict=True)
            ]

        jobs = []
        for role in range(len(_ROLES)):
            of_role = np.flatnonzero(roles == role)
            jobs += np.split(of_role, range(_SEARCHES_AT_ONCE, len(of_role), _SEARCHES_AT_ONCE))
        jobs = [links for links in jobs if len(links)]
        results = itertools.chain(*in_parallel(search, jobs))
        by_link = dict(zip(itertools.chain(*jobs), results, strict=True))
        return [by_link[link] for link in range(len(animals))]

    def _ranked(self, animal: int, mate: int, candidates: np.ndarray) -> np.ndarray:
        """Those that fit as a parent. `mate` is the other parent if it is confirmed, or -1."""
        parents = self.families.genotyped_parents
        born = self.families.born
        is_ruled_out = np.isin(candidates, parents[animal]) | (born[candidates] >= born[animal])
        is_ruled_out |= (parents[candidates] == animal).any(axis=1)
        candidates = candidates[~is_ruled_out]
        counts = self.panel.compare(np.full(len(candidates), animal), candidates)
        errors = counts.opposing
        if mate >= 0:
            errors = errors + self.panel.trio_errors(animal, mate, candidates)
        fits = (counts.compared >= FEWEST_SNPS) & (errors <= self.limit * counts.compared)
        # A mixed sample opposes nobody, for want of homozygotes, and nor does the animal itself.
        fits &= 10 * counts.homozygous >= counts.compared
        fits &= 10 * counts.differing >= counts.compared
        shares = errors[fits] / counts.homozygous[fits]
        return candidates[fits][np.argsort(shares, kind="stable")]


def _in_words(names: list[str], role: str) -> str:
    if not names:
        return f"No genotyped animal fits as its {role}."
    if len(names) == 1:
        return f"{names[0]!r} fits as its {role}."
    return f"{len(names):,} animals fit as its {role}: {names[0]!r} best, and then {names[1]!r}."


@helper
def _may_be_parent(animal: np.ndarray, candidate: np.ndarray, allowed: np.ndarray) -> bool:
    opposing = 0
    for k in range(len(allowed)):
        opposing += count_opposing(animal[k], candidate[k])
        if opposing > allowed[k]:
            return False
    return True


@kernel
def _screen(
    animals: np.ndarray,
    words: np.ndarray,
    candidates: np.ndarray,
    allowed: np.ndarray,
    passes: np.ndarray,
) -> None:
    for column in range(len(candidates)):
        candidate = words[candidates[column]]
        for row in range(len(animals)):
            if _may_be_parent(animals[row], candidate, allowed):
                passes[row, column] = True
