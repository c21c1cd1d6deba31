"""The options of every command that takes a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mixspec.covariances.given import LabelledMatrix, load_matrix
from mixspec.errors import InputError
from mixspec.inference.solver import check_engine
from mixspec.io.cells.extremes import ExtremeValues
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.linalg.backends import Backend
from mixspec.model.edits import Edits
from mixspec.model.specification import Specification, parse_specification
from mixspec.pedigrees.options import PedigreeOptions
from mixspec.reml.journal import discard
from mixspec.reml.solve import Settings
from mixspec.vocabulary import listed

ByTerm = Mapping[str, Source] | str | Sequence[str]  # or each as TERM=FILE


@dataclass(frozen=True, kw_only=True)
class ModelOptions(PedigreeOptions):
    weights: str | None = None
    residual_classes: str | None = None
    matrix: ByTerm | None = None
    inverse: ByTerm | None = None
    keep: str | Sequence[str] | None = None
    min_records: str | Sequence[str] | Mapping[str, int] | None = None
    require_pedigree: bool = False
    add_founders: bool = False
    extreme_values: ExtremeValues = "stop"
    keep_duplicates: bool = False
    engine: Literal["auto", "exact", "anchored", "cg"] = "auto"
    backend: Backend = "auto"
    max_iterations: int = 200
    seed: int = 1
    restart: bool = False

    def edits(self) -> Edits:
        return Edits(
            listed(self.keep),
            listed(self.min_records),
            self.require_pedigree,
            self.add_founders,
            extreme_values=self.extreme_values,
            keep_duplicates=self.keep_duplicates,
        )

    def solver(self, out: PathLike | None, estimating: bool) -> Settings:
        """REML keeps its checkpoint in the output folder, until the result is saved there."""
        checkpoint = Path(out, ".mixspec-checkpoint") if out is not None and estimating else None
        settings = Settings(self.engine, self.backend, self.max_iterations, self.seed, checkpoint)
        check_engine(settings, estimating)
        if self.restart:
            discard(checkpoint)
        return settings

    def specification(self, model: str | Sequence[str]) -> Specification:
        return parse_specification(listed(model) or [""], self.weights, self.residual_classes)

    def read_matrices(self, reader: Reader) -> dict[str, LabelledMatrix]:
        found = {}
        for flag, given in ("matrix", self.matrix), ("inverse", self.inverse):
            pairs = (
                given.items()
                if isinstance(given, Mapping)
                else (text.partition("=")[::2] for text in listed(given))
            )
            for term, source in pairs:
                if term.strip() in found or (isinstance(source, str) and not source):
                    raise InputError(
                        f"--{flag} takes TERM=FILE, as in animal=G.csv, once for a term."
                    )
                parts = reader.open(source, f"{flag} of {term}", headed=False)
                found[term.strip()] = load_matrix(parts, flag == "inverse")
        return found
