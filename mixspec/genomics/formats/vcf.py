"""VCF: a line for each site, of which the calls in the field GT are read."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mixspec.errors import InputError
from mixspec.genomics.calls import NO_CALL, pack, width_for
from mixspec.genomics.findings import LEFT_OUT, findings
from mixspec.genomics.formats.batch import Batch, animal_ids, id_column, snp_row, snp_table
from mixspec.genomics.formats.text import COPY_AGAIN, GenotypeFile
from mixspec.genomics.genotypes import Genotypes
from mixspec.io.origin import Origin
from mixspec.io.reading.formats import readable
from mixspec.io.table import Column

_FIXED = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
# A haploid call counts as homozygous, as in PLINK, and half a call as none.
_COPIES = {"0": 0, "1": 2, "0/0": 0, "0/1": 1, "1/0": 1, "1/1": 2}
_COPIES |= dict.fromkeys([".", "./.", "./0", "./1", "0/.", "1/."], NO_CALL)
_COPIES |= {call.replace("/", "|"): copies for call, copies in _COPIES.items()}
# Since VCF 4.4, the first allele may have a mark of phase too.
_COPIES |= {mark + call: copies for call, copies in _COPIES.items() for mark in "/|"}
_CALLS = pa.array(list(_COPIES), pa.large_string())
_COPIES_OF_CALL = np.array(list(_COPIES.values()), np.int8)
_ENDS_IN_A_WHOLE_CALL = re.compile(r"\t[/|]?[\d.]+[/|][\d.]+(:[^\t]*)?$")
_BGZIP_MARK = b"BC\x02\x00"  # at byte 12 of every block
_BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


def read_vcf(file: GenotypeFile) -> Batch:
    """The calls count ALT."""
    _require_bgzip_end(file)
    lines = file.lines()
    animals = _read_header(file, lines)
    ids = animal_ids(animals)
    snps = []
    calls = bytearray()  # it grows without a copy
    multiallelic = {}
    failed_filters = 0
    has_dosages = False
    for line, text in lines:
        place = file.place(line)
        fixed, cells = _split_site(place, text, len(ids))
        chromosome, position, name, reference, alternative, _, filters, _, fields = fixed
        snp = snp_row(place, name, chromosome, position, alternative, reference)
        if "," in alternative:
            multiallelic[f"{place}: it has more than two alleles."] = snp[0]
            continue
        snps.append(snp)
        copies = _copies(place, fields, cells, ids)
        if alternative == "." and copies.max() > 0:
            raise InputError(f"{place}: ALT is missing, but is called. Name that allele.")
        calls += pack(copies[None]).tobytes()
        failed_filters += filters not in ("PASS", ".")
        has_dosages |= "DS" in fields.split(":")

    notes = []
    if failed_filters:
        notes.append(f"{failed_filters:,} sites of {file.name} failed a FILTER, and were read too.")
    if has_dosages:
        notes.append(f"The calls (GT) of {file.name} were read, and its dosages (DS) were not.")
    edits = findings("multiallelic", LEFT_OUT, list(multiallelic), snp=multiallelic.values())
    array = np.frombuffer(calls, np.uint8).reshape(len(snps), width_for(len(ids)))
    genotypes = Genotypes(ids, snp_table(snps), array, edits, tuple(notes))
    return Batch(file.name, genotypes, animals.positions)


def _require_bgzip_end(file: GenotypeFile) -> None:
    """A file that is cut between two of bgzip's blocks would unpack without an error."""
    with readable(file.name), file.path.open("rb") as stream:
        start = stream.read(len(_BGZIP_END))
        if start[12:16] != _BGZIP_MARK:
            return
        stream.seek(file.path.stat().st_size - len(start))
        if stream.read() != _BGZIP_END:
            raise InputError(f"{file.name} is cut short: it lacks bgzip's end mark. {COPY_AGAIN}")


def _read_header(file: GenotypeFile, lines: Iterator[tuple[int, str]]) -> Column:
    for line, text in lines:
        if text.lstrip().startswith("##"):
            continue
        cells = text.strip().split("\t")
        samples = cells[len(_FIXED) :]
        if cells[: len(_FIXED)] != _FIXED or not samples:
            raise InputError(
                f"{file.place(line)} should be the header: {' '.join(_FIXED)} and the animals' "
                "ids, with tabs between them. Export the file again, with its genotypes."
            )
        numbers = range(1, len(samples) + 1)
        return id_column(samples, numbers, Origin(file.place(line), "sample"))
    raise InputError(f"{file.name} ends before its header, the line with #CHROM. {COPY_AGAIN}")


def _split_site(place: str, text: str, animals: int) -> tuple[list[str], pa.Array]:
    """The fixed cells of a line, and those of the animals."""
    cells = pc.split_pattern(pa.array([text.strip()], pa.large_string()), "\t").flatten()
    if len(cells) != len(_FIXED) + animals:
        raise InputError(
            f"{place}: {len(cells):,} cells where the header has {len(_FIXED) + animals:,}, so "
            f"the file is damaged or cut short. {COPY_AGAIN}"
        )
    # What is left of 0/1 could pass for a haploid call.
    if not text.endswith("\n") and not _ENDS_IN_A_WHOLE_CALL.search(text):
        raise InputError(f"{place}: the file is cut short within its last call. {COPY_AGAIN}")
    return cells[: len(_FIXED)].to_pylist(), cells[len(_FIXED) :]


def _copies(place: str, fields: str, cells: pa.Array, ids: pa.Array) -> np.ndarray:
    if fields.partition(":")[0] != "GT":
        raise InputError(
            f"{place}: FORMAT is {fields!r}, and does not start with GT. Dosages and likelihoods "
            "cannot be used, so export the file with called genotypes."
        )
    if fields != "GT":
        cells = pc.list_element(pc.split_pattern(cells, ":", max_splits=1), 0)
    numbers = pc.index_in(cells, _CALLS)
    if numbers.null_count:
        animal = pc.index(numbers.is_null(), True).as_py()
        raise InputError(
            f"{place}: {ids[animal].as_py()!r} has the call {cells[animal].as_py()[:20]!r}, which "
            "is not one or two of the site's alleles. Correct it, or write ./. for a missing call. "
            "Polyploids cannot be read."
        )
    return _COPIES_OF_CALL[numbers.to_numpy()]
