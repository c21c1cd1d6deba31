"""The options of every command that takes a model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from mixspec.errors import InputError
from mixspec.inference.solver import Settings, check_engine
from mixspec.io.cells.extremes import ExtremeValues
from mixspec.io.reading.reader import PathLike, Reader, Source
from mixspec.io.store.checkpoint import discard
from mixspec.linalg.backends import Backend
from mixspec.model.edits import Edits
from mixspec.model.matrix_file import LabelledMatrix, load_matrix
from mixspec.model.specification import Specification, parse_specification
from mixspec.naming import option
from mixspec.pedigrees.options import PedigreeOptions
from mixspec.vocabulary import listed

ByTerm = Mapping[str, Source] | str | Sequence[str]  # or each as TERM=FILE


@dataclass(frozen=True, kw_only=True)
class ModelOptions(PedigreeOptions):
    """`mixspec.options.models` describes the fields."""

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
            keep=listed(self.keep),
            min_records=listed(self.min_records),
            require_pedigree=self.require_pedigree,
            add_founders=self.add_founders,
            extreme_values=self.extreme_values,
            keep_duplicates=self.keep_duplicates,
        )

    def solver(self, out: PathLike | None, estimating: bool) -> Settings:
        """REML keeps its checkpoint in the output folder, until the result is saved there."""
        checkpoint = None
        if estimating and out is not None:
            checkpoint = Path(out, ".mixspec-checkpoint")
        settings = Settings(
            engine=self.engine,
            backend=self.backend,
            max_iterations=self.max_iterations,
            seed=self.seed,
            checkpoint=checkpoint,
        )
        check_engine(settings, estimating)
        if self.restart:
            discard(checkpoint)
        return settings

    def specification(self, model: str | Sequence[str]) -> Specification:
        formulas = listed(model)
        if not formulas:
            formulas = [""]  # the parser then says what a formula needs
        return parse_specification(formulas, self.weights, self.residual_classes)

    def read_matrices(self, reader: Reader) -> dict[str, LabelledMatrix]:
        """The relationship matrices that the user gave, by term."""
        matrices = {}
        for name, by_term in ("matrix", self.matrix), ("inverse", self.inverse):
            for term, source in _terms_and_sources(by_term):
                lacks_file = isinstance(source, str) and not source
                if term in matrices or lacks_file:
                    raise InputError(
                        f"{option(name)} takes TERM=FILE, as in animal=G.csv, once for a term."
                    )
                parts = reader.open(source, f"{name} of {term}", headed=False)
                matrices[term] = load_matrix(parts, name == "inverse")
        return matrices


def _terms_and_sources(by_term: ByTerm | None) -> Iterator[tuple[str, Source]]:
    if isinstance(by_term, Mapping):
        for term, source in by_term.items():
            yield term.strip(), source
    else:
        for text in listed(by_term):
            term, _, file = text.partition("=")
            yield term.strip(), file
