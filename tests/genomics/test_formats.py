"""Every format gives the same calls, and a faulty file gets a message."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mixspec import InputError
from tests.genomics.samples import (
    blupf90_text,
    frame_of,
    labels,
    random_counts,
    read,
    vcf_text,
    write_bed,
)

COUNTS = random_counts(12, 7)
VCF = vcf_text(COUNTS)
BLUPF90 = blupf90_text(COUNTS)
CSV = frame_of(COUNTS).to_csv(index=False, float_format="%g")
ROWS = CSV.partition("\n")[2]
LATER_ROWS = ROWS.partition("\n")[2]
SITE = "1\t99\tlast\tG\t{}\t.\tPASS\t.\t{}" + "\t{}" * 7 + "\n"


def site(call, fields="GT", alternative="A"):
    return SITE.format(alternative, fields, *[call] * 7)


def assert_whole(genotypes):
    assert_array_equal(genotypes.unpack(), COUNTS)
    assert genotypes.ids.to_pylist() == labels("cow", 7)
    assert genotypes.snps["snp"].tolist() == labels("snp", 12)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.vcf", VCF),
        ("a.vcf", VCF.rstrip()),
        ("a.vcf.gz", VCF),
        ("a.txt", BLUPF90),
        ("a.gz", "\ufeff# made today\nid calls\n\n" + BLUPF90.replace("\n", "\r\n")),
        ("a.csv", CSV),
        ("a.csv", CSV.replace("\n", ",\n")),
        ("a.csv", ROWS),
        ("a.vcf", VCF.replace("\t1|0", "\t|1|0").replace("\t0/0", "\t/0/0").rstrip()),
        ("a.csv", frame_of(COUNTS).fillna(9).to_csv(sep=";", decimal=",")),
    ],
    ids=range(10),
)
def test_text_files(name, text, tmp_path):
    content = text.encode()
    (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith("gz") else content)
    assert_whole(read(tmp_path / name))


@pytest.mark.parametrize("call", ["NA", "", "1"])
def test_an_unusual_first_animal_is_no_header(call, tmp_path):
    (tmp_path / "a.csv").write_text("Bess" + f",{call}" * 12 + "\n" + LATER_ROWS)
    genotypes = read(tmp_path / "a.csv")
    assert genotypes.ids[0].as_py() == "Bess"
    assert_array_equal(genotypes.unpack()[:, 1:], COUNTS[:, 1:])


def test_a_header_may_number_the_snps(tmp_path):
    (tmp_path / "a.csv").write_text("id,0,1,2\nx,1,1,0\ny,2,0,0\n")
    assert read(tmp_path / "a.csv").ids.to_pylist() == ["x", "y"]


def test_frames_and_parquet(tmp_path):
    frame = frame_of(COUNTS)
    frame.to_parquet(tmp_path / "a.parquet")
    indexed = frame.set_index("id")
    for source in frame, indexed, indexed.rename_axis(None), tmp_path / "a.parquet":
        assert_whole(read(source))
    with pytest.raises(InputError, match="holds calls"):
        read(indexed.fillna(0).reset_index(drop=True))


def test_plink_files_by_any_of_their_names(tmp_path):
    write_bed(tmp_path / "a", COUNTS)
    for name in "a", "a.bed", "a.fam", "a.*":
        assert_whole(read(tmp_path / name))


def test_a_raw_table_of_plink_names_its_alleles(tmp_path):
    (tmp_path / "a.raw").write_text(
        "FID IID PAT MAT SEX PHENOTYPE rs_1_A rs2_C(/T)\nf a 0 0 1 -9 2 NA\nf b 0 0 2 -9 1 0\n"
    )
    genotypes = read(tmp_path / "a.raw")
    assert genotypes.unpack().tolist() == [[2, 1], [-1, 0]]
    assert genotypes.snps[["snp", "allele"]].to_numpy().tolist() == [["rs_1", "A"], ["rs2", "C"]]


def test_sites_that_cannot_be_used_are_listed(tmp_path):
    extra = site("1/2", alternative="A,C") + site("1:1.9", "GT:DS").replace("last", ".")
    (tmp_path / "a.vcf").write_text(VCF + extra + 2 * site("0/1").replace("last", "twice"))
    genotypes = read(tmp_path / "a.vcf")
    assert_array_equal(genotypes.unpack(), np.vstack([COUNTS, [2] * 7]))
    assert genotypes.snps.iloc[-1].tolist() == ["1:99", "1", 99, "A", "G"]
    assert genotypes.reading_edits["snp"].tolist() == ["last", "twice", "twice"]
    assert "dosages" in genotypes.reading_notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.vcf", VCF[:-3], "line 14: the file is cut short"),
        ("a.vcf", VCF[:-9], "line 14: 14 cells"),
        ("a.vcf", VCF[:10], "ends before its header"),
        ("a.vcf", VCF + site("0.4", "DS"), "line 15: FORMAT is 'DS'"),
        ("a.vcf", VCF + site("0/1/1"), "line 15: 'cow1' has the call '0/1/1'"),
        ("a.vcf", VCF + site("1/1", alternative="."), "line 15: ALT is missing"),
        ("a.txt", BLUPF90[:-3], "line 7: 'cow7' has 10 calls"),
        ("a.txt", BLUPF90[:-2] + "3", "line 7: SNP 12 is '3'"),
        ("a.txt", "cow1 0.501.252.00\n", "line 1 holds fractions"),
        ("a.csv", "id,a,b\nx,0,1\ny,1,0.7\n", "line 3: '0.7' in column 'b'"),
        ("a.csv", "id,a,b\nx,-1,1\ny,1,0\n", "line 2: '-1' in column 'a'"),
        ("a.csv", "id,a,b\nx,0,1\n,1,0\n", "line 3: '' in column 'id' is no id"),
        ("a.csv", "id,sex,b\nx,1,1\ny,2,0\n", "'sex', which would be read as a SNP"),
        ("a.csv", "marker,x,y\na,1,1\nb,2,0\n", "Transpose"),
        ("a.csv", CSV[:-8], "line 8"),
        ("a.csv", "cow1" + ",0" * 11 + "\n" + LATER_ROWS, "line 1"),
        ("a.csv", "Bess" + ",0" * 5 + "\n" + LATER_ROWS, "line 1"),
        ("a.csv", "cow1,x" + ",0" * 11 + "\n" + LATER_ROWS, "line 1: 'x'"),
        ("a.csv", ",0,1,2,2\n" + LATER_ROWS, "line 1"),
        ("a.csv", '"' + ROWS, "line 1"),
        ("a.csv", CSV.replace("\n", "\t\n"), "has no name"),
        ("a.csv", "#" + ROWS, "line 1 holds calls"),
        ("a.csv", "Name,x,y\na,1,1\nb,2,0\n", "Transpose"),
        ("a.csv", ",x,y\nrs1,1,1\nrs2,2,0\n", "Transpose"),
        ("a.csv", "id,lact,b\nx,1,1\ny,2,0\n", "'lact', which would be read as a SNP"),
    ],
    ids=range(25),
)
def test_faulty_text(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read(tmp_path / name)


def test_a_cut_archive(tmp_path):
    (tmp_path / "a.vcf.gz").write_bytes(gzip.compress(VCF.encode())[:-20])
    with pytest.raises(InputError, match="cut short"):
        read(tmp_path / "a.vcf.gz")


@pytest.mark.parametrize(
    ("suffix", "kept", "message"),
    [
        (".bed", slice(-1), "has 26 bytes, but .* need 27"),
        (".bed", slice(1, None), "does not start as"),
        (".bim", slice(-4), "line 12: 4 cells"),
        (".fam", slice(-16), "calls of more animals than the 6"),
        (".fam", slice(0), "is empty"),
    ],
)
def test_cut_plink_files(suffix, kept, message, tmp_path):
    path = write_bed(tmp_path / "a", COUNTS).with_suffix(suffix)
    path.write_bytes(path.read_bytes()[kept])
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize("animals", [5, 6, 7])
@pytest.mark.parametrize(
    ("line", "message"),
    [("FID IID PAT MAT SEX PHENO", "line 1 is a header"), ("0 extra 0 0 0 -9", "only padding")],
)
def test_a_line_too_many_in_a_fam_file(line, message, animals, tmp_path):
    fam = write_bed(tmp_path / "a", random_counts(40, animals)).with_suffix(".fam")
    fam.write_text(f"{line}\n{fam.read_text()}")
    with pytest.raises(InputError, match=message):
        read(fam)


def test_a_failed_last_sample_is_no_padding(tmp_path):
    counts = random_counts(40, 8)
    counts[:, 6:] = -1
    for given in counts, counts[:, :7]:
        assert_array_equal(read(write_bed(tmp_path / "a", given)).unpack(), given)


def test_a_bed_file_that_ends_in_zeros(tmp_path):
    bed = write_bed(tmp_path / "a", random_counts(40, 20))
    bed.write_bytes(bed.read_bytes()[:-62] + bytes(62))
    with pytest.raises(InputError, match="all zero"):
        read(bed)


def test_plink_2(tmp_path):
    pgenlib = pytest.importorskip("pgenlib")
    path = tmp_path / "a.pgen"
    (tmp_path / "a.psam").write_text("\n".join(["#IID", *labels("cow", 7)]))
    sites = [f"1\t{k}\tsnp{k}\tG\tA" for k in range(1, 13)]
    header = ["##source=test", "#CHROM\tPOS\tID\tREF\tALT"]
    (tmp_path / "a.pvar").write_text("\n".join([*header, *sites, "1\t13\tthree\tG\tA,C"]))
    calls = np.where(COUNTS < 0, -9, COUNTS).astype(np.int8)
    with pgenlib.PgenWriter(bytes(path), 7, 13, False, allele_ct_limit=3) as writer:
        writer.append_biallelic_batch(calls)
        writer.append_alleles(np.arange(14, dtype=np.int32) % 3, allele_ct=3)
    genotypes = read(path)
    assert_whole(genotypes)
    assert genotypes.reading_edits["snp"].tolist() == ["three"]

    whole = path.read_bytes()
    for kept in whole[:-4], whole[:20]:
        path.write_bytes(kept)
        with pytest.raises(InputError, match="cut short"):
            read(path)
    with pgenlib.PgenWriter(bytes(path), 7, 13, False, dosage_present=True) as writer:
        writer.append_dosages_batch(np.full((13, 7), 0.7))
    with pytest.raises(InputError, match="holds dosages, first at 'snp1'"):
        read(path)
