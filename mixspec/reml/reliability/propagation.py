"""PEV blocks by expectation propagation between regions.

Each region is solved exactly. A level that several regions touch, such as an AI bull, gets a
message from each: the precision that this region adds to what all the others know. The result is
exact for one region. With more, it misses what only a loop through several regions would show.
"""

from dataclasses import replace

import numpy as np

from mixspec.linalg.stacks import inverses, sandwich
from mixspec.model.design import Design
from mixspec.reml.equations import whitened_loadings
from mixspec.reml.reliability.confounding import confounded_columns
from mixspec.reml.reliability.partition import home_regions, is_permanent, record_regions
from mixspec.reml.reliability.region import Region, make_region
from mixspec.reml.residuals import Residuals
from mixspec.runtime.progress import tracked
from mixspec.runtime.threads import in_parallel

_SWEEPS = 3
_PHASES = 8  # of a sweep. A phase's regions run side by side, and see the earlier phases' messages.


class Propagation:
    """Arrays are of v, where u = Λv, so that every founder's prior is the identity."""

    def __init__(self, design: Design, roots: list[np.ndarray], usual: int) -> None:
        """A region holds about `usual` recorded animals.

        The PEVs are those given the fixed effects of `known_columns`.
        """
        assert design.genetic_term is not None
        self._design = design
        self._genetic = design.genetic_term
        self._root = roots[self._genetic]
        noise = Residuals(design, roots[len(design.terms) :])
        self._loadings = whitened_loadings(design, roots, noise)
        permanent = [is_permanent(term, design.terms[self._genetic]) for term in design.terms]
        self.record_region = record_regions(design, usual)
        self.known_columns = confounded_columns(design, self.record_region)
        given_known = _without_columns(design, self.known_columns)
        self.regions = _make_regions(given_known, self.record_region, permanent, usual)

        # By group: the levels that several regions touch, and the sum of their messages.
        self._shared = [
            np.empty(0, int) if copied else _touched_twice(self.regions, group)
            for group, copied in enumerate([*permanent, False])
        ]
        widths = [group.width for group in self.regions[0].groups]
        self._totals = [
            np.zeros((len(levels), width, width))
            for levels, width in zip(self._shared, widths, strict=True)
        ]
        self._messages: dict[Region, list[np.ndarray]] = {}
        self._boundaries = {region: _boundary(region, self._shared) for region in self.regions}
        for region in self.regions:
            self._send(region, self._first_messages(region, noise))

        animals = design.terms[self._genetic].relationship.size
        self._pev = np.zeros((animals, *self._root.shape), np.float32)

    @property
    def homes(self) -> np.ndarray:
        """The region that holds each animal's Mendelian sampling."""
        home = np.empty(len(self._pev), np.int64)
        for k, region in enumerate(self.regions):
            home[region.levels[self._genetic][region.is_home[self._genetic]]] = k
        return home

    @property
    def shared_equations(self) -> int:
        return sum(total.shape[0] * total.shape[1] for total in self._totals)

    def pev(self) -> tuple[np.ndarray, np.ndarray]:
        """Animals × effects × effects of u, and how far the last sweep moved their diagonals."""
        for _ in tracked(range(_SWEEPS), "Reliabilities", _SWEEPS):
            before = self._pev.diagonal(0, 1, 2).copy()
            self._sweep()
        return self._pev, np.abs(self._pev.diagonal(0, 1, 2) - before)

    def _sweep(self) -> None:
        phases = min(_PHASES, (len(self.regions) + 1) // 2)
        for places in np.array_split(np.arange(len(self.regions)), phases):
            regions = [self.regions[place] for place in places]
            for region, messages in zip(regions, in_parallel(self._solve, regions), strict=True):
                self._send(region, messages)
        covariances = inverses(self._totals[self._genetic])
        self._pev[self._shared[self._genetic]] = sandwich(self._root, covariances)

    def _first_messages(self, region: Region, noise: Residuals) -> list[np.ndarray]:
        """A random level starts from its prior, and a fixed one as if all else were known."""
        *random, (fixed_places, _) = self._boundaries[region]
        messages = []
        for k, (places, _) in enumerate(random):
            prior = region.is_home[k][places].astype(float)
            messages.append(prior[:, None, None] * np.eye(region.groups[k].width))
        (x,) = region.groups[-1].incidences
        design = self._design
        by_block = noise.precisions.diagonal(0, 1, 2)
        blocks = design.patterns[0][region.records]
        by_record = design.weight[region.records, None] * by_block[blocks]
        information = (x.power(2).T @ by_record)[fixed_places]
        return [*messages, information[:, :, None] * np.eye(design.traits)]

    def _solve(self, region: Region) -> list[np.ndarray]:
        """Store the PEVs of its animals, and return its new messages."""
        boundary = self._boundaries[region]
        own_places = [places for places, _ in boundary]
        outside = [
            total[among_shared] - sent
            for total, (_, among_shared), sent in zip(
                self._totals, boundary, self._messages[region], strict=True
            )
        ]
        covariances = region.covariances(self._loadings, own_places, outside)
        is_home = region.is_home[self._genetic]
        animals = region.levels[self._genetic][is_home]
        self._pev[animals] = sandwich(self._root, covariances[self._genetic][is_home])
        messages = []
        for blocks, places, known in zip(covariances, own_places, outside, strict=True):
            added = inverses(blocks[places]) - known
            messages.append((added + added.mT) / 2)  # or roundoff would grow with every phase
        return messages

    def _send(self, region: Region, messages: list[np.ndarray]) -> None:
        earlier = self._messages.get(region, [0.0] * len(messages))
        parts = zip(self._totals, self._boundaries[region], messages, earlier, strict=True)
        for total, (_, among_shared), new, old in parts:
            total[among_shared] += new - old
        self._messages[region] = messages


def _without_columns(design: Design, columns: np.ndarray) -> Design:
    """They keep their places, but reach no record."""
    if not len(columns):
        return design
    x = design.x.copy()
    x.data[np.isin(x.indices, columns)] = 0
    x.eliminate_zeros()
    return replace(design, x=x)


def _make_regions(
    design: Design, record_region: np.ndarray, permanent: list[bool], usual: int
) -> list[Region]:
    homes = [
        None if copied else home_regions(term, record_region, usual)
        for term, copied in zip(design.terms, permanent, strict=True)
    ]
    count = 1 + max(int(home.max()) for home in [record_region, *homes] if home is not None)
    homed = [[None] * count if home is None else _members(home, count) for home in homes]
    return [
        make_region(design, records, [levels[k] for levels in homed])
        for k, records in enumerate(_members(record_region, count))
    ]


def _boundary(region: Region, shared: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """By group, the places of its shared levels: among its own, and among all shared ones."""
    places = []
    for own_levels, shared_levels in zip(region.levels, shared, strict=True):
        first = np.searchsorted(shared_levels, own_levels)
        is_shared = np.searchsorted(shared_levels, own_levels, side="right") > first
        places.append((np.flatnonzero(is_shared), first[is_shared]))
    return places


def _members(codes: np.ndarray, count: int) -> list[np.ndarray]:
    ends = np.cumsum(np.bincount(codes, minlength=count))
    return np.split(np.argsort(codes, kind="stable"), ends[:-1])


def _touched_twice(regions: list[Region], group: int) -> np.ndarray:
    touched = np.concatenate([region.levels[group] for region in regions])
    return np.flatnonzero(np.bincount(touched) > 1)
