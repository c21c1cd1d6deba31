"""Several files, joined by SNP, allele and animal."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mixspec import InputError
from tests.genomics.samples import blupf90_text, labels, random_counts, read, write_bed

COUNTS = random_counts(300, 30)
IDS = labels("cow", 30)
NAMES = labels("snp", 300)


def flipped(counts):
    return np.where(counts < 0, -1, 2 - counts)


def test_files_that_overlap_in_any_order(tmp_path):
    first = write_bed(tmp_path / "a", COUNTS[:280, :19])
    rest = flipped(COUNTS[:9:-1, 13:])
    second = write_bed(tmp_path / "b", rest, IDS[13:], NAMES[:9:-1], ["G A"] * 290)
    genotypes = read(first, second)
    expected = COUNTS.copy()
    expected[:10, 19:] = -1
    expected[280:, :13] = -1
    expected[280:] = flipped(expected[:279:-1])  # these count the second file's allele
    assert_array_equal(genotypes.unpack(), expected)
    actions = genotypes.reading_edits["action"].value_counts().to_dict()
    assert actions == {"flipped": 270, "merged": 6}


def test_samples_of_one_animal(tmp_path):
    first = COUNTS[:, :3].copy()
    first[:3, 0] = [-1, 0, 1]
    again = first[:, :2].copy()
    again[:3, 0] = [2, 1, -1]
    again[:, 1] = COUNTS[:, 9]
    genotypes = read(write_bed(tmp_path / "a", first), write_bed(tmp_path / "b", again))
    assert genotypes.ids.to_pylist() == ["cow1", "cow3"]
    assert genotypes.unpack()[:3, 0].tolist() == [2, -1, 1]
    assert genotypes.reading_edits["action"].tolist() == ["merged", "left_out"]

    thrice = write_bed(tmp_path / "c", COUNTS[:, [0, 1, 0, 0]], ["x", "y", "x", "x"])
    assert_array_equal(read(thrice).unpack(), COUNTS[:, :2])
    with pytest.raises(InputError, match=r"'x' is in one file twice.*line 1 and .*line 2"):
        read(write_bed(tmp_path / "d", COUNTS[:, :2], ["x", "x"]))


def test_few_shared_snps_allow_for_chance(tmp_path):
    first = random_counts(30, 3, missing=0)
    again = first.copy()
    again[:1, 0] = (first[:1, 0] + 1) % 3
    again[:4, 1] = (first[:4, 1] + 1) % 3
    genotypes = read(write_bed(tmp_path / "a", first), write_bed(tmp_path / "b", again))
    assert genotypes.ids.to_pylist() == ["cow1", "cow3"]


def joined(tmp_path, alleles, other_alleles):
    """The second animal has no copy of its file's first allele."""
    first = write_bed(tmp_path / "a", np.array([[0], [1]]), ["x"], alleles=[alleles, "A C"])
    second = write_bed(tmp_path / "b", np.array([[0], [1]]), ["y"], alleles=[other_alleles, "A C"])
    return read(first, second)


@pytest.mark.parametrize(
    ("alleles", "other_alleles", "copies"),
    [("A T", "A T", 0), ("0 G", "A G", 0), ("0 G", "G A", 2), ("0 G", "0 A", 2), ("a g", "G A", 2)],
)
def test_alleles_that_can_be_reconciled(alleles, other_alleles, copies, tmp_path):
    genotypes = joined(tmp_path, alleles, other_alleles)
    assert genotypes.unpack()[0].tolist() == [0, copies]
    assert genotypes.snps["allele"][0] == "A"


def test_strands_are_never_guessed(tmp_path):
    genotypes = joined(tmp_path, "A T", "T A")
    assert genotypes.snps["snp"].tolist() == ["snp2"]
    assert genotypes.reading_edits["kind"].tolist() == ["ambiguous_strand"]
    with pytest.raises(InputError, match=r"T/C, but A/G .* other strand"):
        joined(tmp_path, "A G", "T C")
    with pytest.raises(InputError, match="another coding"):
        joined(tmp_path, "A G", "A B")


def test_files_that_do_not_go_together(tmp_path):
    bed = write_bed(tmp_path / "a", COUNTS)
    (tmp_path / "b.txt").write_text(blupf90_text(COUNTS))
    (tmp_path / "c.txt").write_text(blupf90_text(COUNTS[1:]))
    unrelated = write_bed(tmp_path / "d", COUNTS, labels("x", 30), labels("rs", 300))
    capitals = write_bed(tmp_path / "e", COUNTS, labels("COW", 30))
    for files, message in [
        ([bed, tmp_path / "b.txt"], "only one of them names"),
        ([tmp_path / "*.txt"], "300 and 299 SNPs"),
        ([bed, unrelated], "neither a SNP nor an animal"),
        ([bed, capitals], "letter case"),
    ]:
        with pytest.raises(InputError, match=message):
            read(*files)
