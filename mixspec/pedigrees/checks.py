"""The faults of a pedigree, all found in one pass."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from mixspec.covariances.generations import generations, loops
from mixspec.io.cells.labels import SUMMARY_LABEL, in_order_of_appearance, near_misses
from mixspec.io.table import matches
from mixspec.naming import option
from mixspec.pedigrees.garbled import garbled_parents
from mixspec.pedigrees.problems import Findings
from mixspec.pedigrees.rows import FEMALE, MALE, PedigreeRows
from mixspec.pedigrees.unknown import NEGATIVE_ID

_SIDES = ("sire", "dam")
_NO_DIGIT_OR_ALL_NINES = r"^\D*$|^9{4,}$"  # as codes for an unknown parent are: "missing", 99999
_NO_DIGIT_OR_A_SPACE = r"^\D*$|\s"
_MANY_OFFSPRING = 10


@dataclass
class Checker:
    """Animals are numbered by their first row; those with no row follow."""

    rows: PedigreeRows
    ids: pa.Array
    codes: np.ndarray  # (rows, 3): animal, sire and dam of each row
    first_row: np.ndarray  # of each animal that has one
    parents: np.ndarray  # (animals, 2), which a repair changes
    findings: list[Findings] = field(default_factory=list)

    @classmethod
    def from_rows(cls, rows: PedigreeRows) -> Checker:
        encoded = in_order_of_appearance(pa.concat_arrays(rows.ids))
        ids = encoded.levels
        codes = encoded.codes.reshape(3, -1).T
        # Codes count up in order of appearance, so an animal's first row sets a new maximum.
        first_row = np.flatnonzero(np.diff(np.maximum.accumulate(codes[:, 0]), prepend=-1))
        parents = np.full((len(ids), 2), -1, np.int32)
        parents[: len(first_row)] = codes[first_row, 1:]
        return cls(rows, ids, codes, first_row, parents, findings=list(rows.findings))

    def _names(self, animals: np.ndarray) -> pa.Array:
        return self.ids.take(pa.array(animals, mask=animals < 0))

    def _places(self, rows: np.ndarray) -> pa.Array:
        return pa.array([self.rows.positions.describe(row) for row in rows], pa.large_string())

    def _report(
        self,
        severity: str,
        kind: str,
        animals: np.ndarray,
        rows: np.ndarray,
        *message: str | pa.Array,
    ) -> None:
        if len(animals):
            where = self.rows.positions.take(rows)
            self.findings.append(Findings(severity, kind, self._names(animals), where, message))

    def _per_animal(self, values: np.ndarray, absent: float) -> np.ndarray:
        """With one more entry, at -1, for an unknown parent."""
        spread = np.full(len(self.ids) + 1, absent, values.dtype)
        spread[: len(self.first_row)] = values[self.first_row]
        return spread

    def _first_use(self, side: int) -> np.ndarray:
        """The first row that names each animal as this parent, or -1."""
        use = np.full(len(self.ids) + 1, -1)
        use[self.codes[::-1, side + 1]] = np.arange(len(self.codes))[::-1]
        return use[:-1]

    def check_rows(self, groups: np.ndarray | None) -> None:
        """`groups` holds each row's parent groups, if the pedigree names any."""
        animal = self.codes[:, 0]
        rows = np.flatnonzero(animal < 0)
        rows = rows[(self.codes[rows] >= 0).any(axis=1)]
        message = "the row has parents but no animal. Give its id, or remove the row."
        self._report("error", "no_id", animal[rows], rows, message)

        rows = np.flatnonzero(matches(self.rows.ids[0], SUMMARY_LABEL))
        message = "this looks like a summary row, not an animal. Remove it."
        self._report("error", "summary_row", animal[rows], rows, message)

        rows = np.flatnonzero(animal >= 0)
        rows = rows[self.first_row[animal[rows]] != rows]  # those that list an animal again
        conflicts = (self.codes[rows, 1:] != self.parents[animal[rows]]).any(axis=1)
        if groups is not None:
            conflicts |= (groups[rows] != groups[self.first_row[animal[rows]]]).any(axis=1)
        rows = rows[conflicts]
        self._report(
            "error",
            "conflicting_rows",
            animal[rows],
            rows,
            self._names(animal[rows]),
            " has other parents in ",
            self._places(self.first_row[animal[rows]]),
            ". Keep one of the rows.",
        )

    def check_ids(self, monoecious: bool) -> None:
        as_sire = self._first_use(0)
        as_dam = self._first_use(1)
        listed = len(self.first_row)
        # The row to cite for each animal: its own, or else one that names it as a parent.
        seen_at = np.append(self.first_row, np.maximum(as_sire, as_dam)[listed:])
        negative = matches(self.ids, NEGATIVE_ID)

        self._report_negative_ids(np.flatnonzero(negative), seen_at)
        self._check_misspelt_parents(seen_at)
        self._check_shapes(seen_at)
        if not monoecious:
            in_both_roles = np.flatnonzero((as_sire >= 0) & (as_dam >= 0) & ~negative)
            self._report_both_roles(in_both_roles, as_sire, as_dam)
            self._check_sexes(as_sire, as_dam, seen_at)

    def _report_negative_ids(self, animals: np.ndarray, seen_at: np.ndarray) -> None:
        self._report(
            "error",
            "negative_id",
            animals,
            seen_at[animals],
            self._names(animals),
            " is negative, as other programs code a parent group. Declare groups with "
            f"{option('groups', 'negative')}, or write 0 for an unknown parent.",
        )

    def _check_misspelt_parents(self, seen_at: np.ndarray) -> None:
        listed = len(self.first_row)
        places, twins = near_misses(self.ids[listed:], self.ids[:listed])
        animals = listed + places
        self._report(
            "error",
            "similar_ids",
            animals,
            seen_at[animals],
            "the parent ",
            self._names(animals),
            " has no row, but ",
            twins,
            " has, which differs only in letter case, spaces or leading zeros. Spell them alike "
            "or, if they are two animals, give each a row.",
        )
        garbled = listed + garbled_parents(self.ids[listed:], self.ids[:listed])
        garbled = np.setdiff1d(garbled, animals)
        self._report(
            "error",
            "garbled_parent",
            garbled,
            seen_at[garbled],
            "the parent '",
            self._names(garbled),
            "' has no row, and holds a character that the other ids do not. Correct it, write 0 "
            "if the parent is unknown or, if the id is right, give it a row.",
        )

    def _report_both_roles(
        self, animals: np.ndarray, as_sire: np.ndarray, as_dam: np.ndarray
    ) -> None:
        self._report(
            "error",
            "sire_and_dam",
            animals,
            as_sire[animals],
            self._names(animals),
            " is a sire here but a dam in ",
            self._places(as_dam[animals]),
            ". Correct the id, leave the doubtful parent unknown or, for plants, use "
            f"{option('monoecious', True)}.",
        )

    def _check_sexes(self, as_sire: np.ndarray, as_dam: np.ndarray, seen_at: np.ndarray) -> None:
        sex = self._per_animal(self.rows.sex, -1)[:-1]
        clashes = [(as_sire, FEMALE, "female but a sire"), (as_dam, MALE, "male but a dam")]
        for first_use, wrong_sex, clash in clashes:
            animals = np.flatnonzero((first_use >= 0) & (sex == wrong_sex))
            message = f" is {clash}. The links stand."
            self._report("warning", "sex", animals, seen_at[animals], self._names(animals), message)

    def _check_shapes(self, seen_at: np.ndarray) -> None:
        """A word that means unknown, taken for a parent, would make its offspring half-sibs."""
        listed = len(self.first_row)
        odd = matches(self.ids[listed:], rf"{_NO_DIGIT_OR_ALL_NINES}|\s")
        if not odd.any() or matches(self.ids[:listed], _NO_DIGIT_OR_A_SPACE).any():
            return
        animals = listed + np.flatnonzero(odd)
        offspring = np.bincount(self.parents.ravel() + 1, minlength=len(self.ids) + 1)[animals + 1]
        is_code = matches(self._names(animals), _NO_DIGIT_OR_ALL_NINES)
        is_code &= offspring >= _MANY_OFFSPRING
        for severity, parents in [("error", animals[is_code]), ("warning", animals[~is_code])]:
            self._report(
                severity,
                "odd_parent",
                parents,
                seen_at[parents],
                "the parent '",
                self._names(parents),
                "' has no row, and is spelt unlike the ids. Write 0 if it means unknown; if it is "
                "an animal, give it a row.",
            )

    def check_birth_order(self) -> None:
        born = self._per_animal(self.rows.born, np.nan)
        animals, sides = np.nonzero(born[self.parents] >= born[:-1, None])
        parents = self.parents[animals, sides]
        self._report(
            "warning",
            "birth_order",
            animals,
            self.first_row[animals],
            self._names(animals),
            " (born ",
            pa.array(born[animals].astype(int)),
            ") is no younger than its ",
            pa.array(_SIDES).take(sides),
            " ",
            self._names(parents),
            " (born ",
            pa.array(born[parents].astype(int)),
            "). The link stands.",
        )

    def order(self, repair: bool) -> np.ndarray:
        """Generations, once every loop is cut. A cut that is not a repair is an error."""
        born = self._per_animal(self.rows.born, np.nan)
        cuts: dict[str, list[tuple[int, str]]] = {"error": [], "repaired": []}
        while (depth := generations(self.parents)) is None:
            for loop in loops(self.parents):
                # A link is an animal and a side. The worst has the parent born latest after it.
                years_late = [born[self.parents[link]] - born[link[0]] for link in loop]
                worst = int(np.argmax(np.nan_to_num(years_late, nan=-np.inf)))
                repairable = len(loop) == 1 or years_late[worst] >= 0
                text = self._describe_loop(loop[worst:] + loop[:worst], repair, repairable)
                severity = "repaired" if repair and repairable else "error"
                animal, side = loop[worst]
                cuts[severity].append((animal, text))
                self.parents[animal, side] = -1
        for severity, made in cuts.items():
            animals = np.array([animal for animal, _ in made], int)
            texts = pa.array([text for _, text in made])
            self._report(severity, "loop", animals, self.first_row[animals], texts)
        return depth

    def _describe_loop(self, loop: list[tuple[int, int]], repair: bool, repairable: bool) -> str:
        members, sides = np.array(loop).T
        names = self._names(members).to_pylist()
        lines = self.rows.positions.line[self.first_row[members]]
        links = zip(names, lines, sides, strict=True)
        chain = " ".join(
            f"{name} (line {line}) has the {_SIDES[side]}" for name, line, side in links
        )
        cut = f"the {_SIDES[sides[0]]} of {names[0]}"
        repair_option = option("repair", True)
        if not repairable:
            remedy = (
                f"Correct a link; no birth years show which is wrong, so {repair_option} cannot."
            )
        elif repair:
            remedy = f"Now {cut} is unknown."
        else:
            remedy = f"Correct a link, or {repair_option} cuts {cut}."
        return f"a loop: {chain} {names[0]}. {remedy}"
