"""The one way from a job's records and options to the frame of its model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mixspec.inference.options import ModelOptions
from mixspec.inference.origins import HERD
from mixspec.inference.ruined_spectra import PREDICTED_MEASURES, Screened, screen
from mixspec.io.reading.reader import Reader, Source
from mixspec.io.table import Table
from mixspec.model.build import Frame, build_frame
from mixspec.model.edits import Edits
from mixspec.model.matrix_file import LabelledMatrix
from mixspec.model.specification import Specification
from mixspec.model.syntax import names_in
from mixspec.pedigrees.pedigree import Pedigree
from mixspec.vocabulary import FINGERPRINT_COLUMN

_USUAL_COLUMNS = (HERD, FINGERPRINT_COLUMN, *PREDICTED_MEASURES)  # used without being named


@dataclass(frozen=True, eq=False)
class ModelBuilder:
    """Builds a job's frames. The pedigree and any given matrices are read once, when needed."""

    settings: ModelOptions
    reader: Reader
    pedigree_source: Source | None
    keep_ruined_spectra: bool = False

    @cached_property
    def pedigree(self) -> Pedigree | None:
        return self.settings.read_pedigree(self.reader, self.pedigree_source)

    @cached_property
    def matrices(self) -> dict[str, LabelledMatrix]:
        return self.settings.read_matrices(self.reader)

    def read_records(
        self, records: Source, spec: Specification, also_needed: Collection[str] = ()
    ) -> Table:
        """Of a wide file, only the columns that the model and the options use are parsed now."""
        needed = [*_USUAL_COLUMNS, *also_needed]
        for variable in [*spec.traits, *spec.predictors()]:
            needed += variable.columns()
        edits = self.settings.edits()
        for rule in [*edits.keep, *edits.min_records]:
            needed += names_in(rule)
        return self.reader.read(records, "records", needed)

    def screen(
        self,
        table: Table,
        measures: pd.DataFrame,
        has_record: np.ndarray | None = None,
        *,
        is_validation_set: bool = False,
    ) -> Screened:
        """The table with edits that leave out its ruined spectra and its samples without a record.

        The conditions and minimum counts on records do not apply to a validation set.
        """
        edits = self.settings.edits()
        if has_record is not None:
            edits = replace(edits, unmatched=~has_record)
        if is_validation_set:
            edits = replace(edits, keep=(), min_records=())
        missing = self.settings.missing_codes()
        return screen(table, measures, edits, missing, self.keep_ruined_spectra)

    def frame(
        self, spec: Specification, table: Table, edits: Edits, beside: Frame | None = None
    ) -> Frame:
        """The records that pass the edits, with the model's terms on them.

        A frame `beside` another shares its pedigree, with the founders that the other added, and
        may do without some of the given matrices.
        """
        pedigree = self.pedigree if beside is None else beside.pedigree
        terms: Collection[str] = self.matrices if beside is None else spec.random
        matrices = {term: matrix for term, matrix in self.matrices.items() if term in terms}
        return build_frame(spec, table, pedigree, matrices, edits, self.settings.missing_codes())
