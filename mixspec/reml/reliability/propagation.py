"""PEV blocks by expectation propagation between regions.

Each region is solved exactly. A level that several regions touch, such as an AI bull, gets a
message from each: the precision that this region adds to what all the others know. The result is
exact for one region. With more, it misses what only a loop through several regions would show.
"""

import math
import threading
from dataclasses import dataclass, replace

import numpy as np

from mixspec.linalg.block_inverse import bytes_to_invert
from mixspec.linalg.stacks import inverses, sandwich
from mixspec.model.design import Design
from mixspec.reml.reliability.confounding import columns_taken_as_known
from mixspec.reml.reliability.partition import home_regions, is_permanent, members_of
from mixspec.reml.reliability.region import Region
from mixspec.reml.reliability.rows import Rows
from mixspec.runtime.memory import require_memory
from mixspec.runtime.progress import tracked
from mixspec.runtime.threads import WORKERS, in_parallel

_SWEEPS = 3


@dataclass(eq=False)
class _Site:
    """A region, with what it exchanges. Blocks are the diagonal ones among its coefficients."""

    region: Region
    animals: np.ndarray  # those that no other region touches
    animal_blocks: np.ndarray
    shared: np.ndarray  # the places of its shared nodes among all shared ones
    shared_blocks: np.ndarray
    messages: np.ndarray  # to those


class Propagation:
    """Arrays are of v, where u = Λv, so that every founder's prior is the identity."""

    def __init__(
        self, design: Design, roots: list[np.ndarray], record_region: np.ndarray, usual: int
    ) -> None:
        """A region holds about `usual` recorded animals.

        The PEVs are those given the fixed effects of `known_columns`.
        """
        genetic = design.genetic_term
        assert genetic is not None
        self.known_columns, negligible = columns_taken_as_known(design, record_region)
        design = _without_columns(design, np.append(self.known_columns, negligible))
        permanent = [is_permanent(term, design.genetic) for term in design.terms]
        # By term: the region of each row of its W.
        homes = [
            record_region if is_copied else home_regions(term, record_region, usual)
            for term, is_copied in zip(design.terms, permanent, strict=True)
        ]
        self.homes = homes[genetic]  # the region that holds each animal's Mendelian sampling
        rows = Rows(design, roots, permanent)
        self.regions = _make_regions(rows, record_region, homes)

        self._width = rows.width
        self._of_thread = threading.local()
        self._root = np.zeros((len(roots[genetic]), rows.width))
        self._root[:, : len(self._root)] = roots[genetic]
        self._first_animal = rows.first_node[genetic]
        self._is_shared = _touched_twice(self.regions, rows.first_node, permanent)
        self._shared = np.flatnonzero(self._is_shared)
        *of_terms, fixed = np.split(self._shared, self._shared.searchsorted(rows.first_node[1:-1]))
        shared_homes = []
        self.shared_equations = len(fixed) * design.traits
        for k, nodes in enumerate(of_terms):
            shared_homes.append(homes[k][nodes - rows.first_node[k]])
            self.shared_equations += len(nodes) * len(design.terms[k].effects)
        self._home_of_shared = np.concatenate([*shared_homes, np.full(len(fixed), -1)])

    def pev(self) -> tuple[np.ndarray, np.ndarray]:
        """Animals × effects × effects of u, and how far the last sweep moved their diagonals."""
        largest = max(bytes_to_invert(region.fill, self._width) for region in self.regions)
        require_memory(
            WORKERS * largest,
            "Solving the regions of the reliabilities",
            "Fit fewer traits or factors together, or fewer herds.",
        )
        sites = in_parallel(self._site, self.regions)
        # The sum of the messages to each shared node.
        totals = np.zeros((len(self._shared), self._width, self._width))
        self._start(sites, totals)
        effects = len(self._root)
        pev = np.zeros((len(self.homes), effects, effects), np.float32)
        moved = np.empty((len(pev), effects), np.float32)
        for sweep in tracked(range(_SWEEPS), "Reliabilities", _SWEEPS):
            moved[:] = pev.diagonal(0, 1, 2)
            self._sweep(sites, totals, pev if sweep >= _SWEEPS - 2 else None)
        moved -= pev.diagonal(0, 1, 2)
        return pev, np.abs(moved, out=moved)

    def _space(self) -> np.ndarray:
        """Room for any region's blocks. Each thread reuses its own, as fresh pages are slow."""
        if not hasattr(self._of_thread, "space"):
            blocks = max(region.fill.start[-1] for region in self.regions)
            self._of_thread.space = np.empty((blocks, self._width, self._width))
        return np.asarray(self._of_thread.space)

    def _site(self, region: Region) -> _Site:
        is_shared = self._is_shared[region.nodes]
        is_own_animal = self._is_animal(region.nodes) & ~is_shared
        return _Site(
            region=region,
            animals=region.nodes[is_own_animal] - self._first_animal,
            animal_blocks=region.diagonal_blocks(region.places[is_own_animal]),
            shared=np.searchsorted(self._shared, region.nodes[is_shared]),
            shared_blocks=region.diagonal_blocks(region.places[is_shared]),
            messages=np.zeros((is_shared.sum(), self._width, self._width), np.float32),
        )

    def _is_animal(self, nodes: np.ndarray) -> np.ndarray:
        return (nodes >= self._first_animal) & (nodes < self._first_animal + len(self.homes))

    def _sweep(self, sites: list[_Site], totals: np.ndarray, pev: np.ndarray | None) -> None:
        """Renew every region's messages, and the PEVs unless `pev` is None."""

        def solve(site: _Site) -> np.ndarray:
            """Store the PEVs of its animals, and return the change in its messages."""
            outside = totals[site.shared] - site.messages
            covariances = site.region.covariances(self._space(), site.shared_blocks, outside)
            if pev is not None:
                pev[site.animals] = sandwich(self._root, covariances[site.animal_blocks])
            added = inverses(covariances[site.shared_blocks]) - outside
            earlier = site.messages
            # Without symmetry, roundoff would grow with every phase.
            site.messages = ((added + added.mT) / 2).astype(np.float32)
            return np.subtract(site.messages, earlier, dtype=float)

        # A phase's regions run side by side, and see the earlier phases' messages.
        phases = math.isqrt(2 * len(sites))
        for places in np.array_split(np.arange(len(sites)), phases):
            phase = [sites[place] for place in places]
            for site, change in zip(phase, in_parallel(solve, phase), strict=True):
                totals[site.shared] += change
        if pev is not None:
            is_animal = self._is_animal(self._shared)
            animals = self._shared[is_animal] - self._first_animal
            pev[animals] = sandwich(self._root, inverses(totals[is_animal]))

    def _start(self, sites: list[_Site], totals: np.ndarray) -> None:
        """A random level starts from its prior, and a fixed one as if all else were known."""
        identity = np.eye(self._width)
        for k, site in enumerate(sites):
            home = self._home_of_shared[site.shared]
            site.messages[home == k] = identity
            is_fixed = home < 0
            if is_fixed.any():
                blocks = site.region.coefficients(self._space())[site.shared_blocks[is_fixed]]
                site.messages[is_fixed] = blocks * identity
            totals[site.shared] += site.messages


def _without_columns(design: Design, columns: np.ndarray) -> Design:
    """They keep their places, but reach no record."""
    if not len(columns):
        return design
    x = design.x.copy()
    x.data[np.isin(x.indices, columns)] = 0
    x.eliminate_zeros()
    return replace(design, x=x)


def _make_regions(rows: Rows, record_region: np.ndarray, homes: list[np.ndarray]) -> list[Region]:
    count = 1 + max(int(home.max()) for home in [record_region, *homes])
    records = members_of(record_region, count)
    priors = [records if home is record_region else members_of(home, count) for home in homes]

    def make(k: int) -> Region:
        return Region(rows, records[k], [of_term[k] for of_term in priors])

    return in_parallel(make, range(count))


def _touched_twice(
    regions: list[Region], first_node: np.ndarray, permanent: list[bool]
) -> np.ndarray:
    """By node. Each region has its own copy of a permanent environment."""
    touched = np.concatenate([region.nodes for region in regions])
    is_copied = np.repeat([*permanent, False], np.diff(first_node))
    return np.asarray((np.bincount(touched, minlength=first_node[-1]) > 1) & ~is_copied)
