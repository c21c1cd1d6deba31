"""Faults that are planted in a simulated herd must be found, and no others."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec.genomics.options import GenotypeOptions
from mixspec.options.command import command_of
from tests.genomics.samples import herd, labels, random_counts, write_bed


@pytest.fixture
def check(tmp_path):
    def run(counts, pedigree=None, **options):
        return mixspec.genotypes(write_bed(tmp_path / "a", counts), pedigree, **options)

    return run


def rows(result, *columns):
    return result.genotype_edits[list(columns)].fillna("").to_numpy().tolist()


def test_a_sound_herd_passes(check):
    result = check(*herd())
    assert result.genotype_edits.empty
    assert "120 link(s)" in repr(result)


def test_call_rates_and_frequencies(check, tmp_path):
    counts = random_counts(200, 40, missing=0)
    # So many samples fail that every SNP would fail with them.
    counts[:, :10] = random_counts(200, 10, missing=0.95)
    counts[0, 20:] = -1
    counts[1, 10:] = 2
    result = check(counts, out=tmp_path / "out")
    assert result.animals["id"].tolist() == labels("cow", 40)[10:]
    assert rows(result, "kind", "snp")[10:] == [
        ["snp_call_rate", "snp1"],
        ["minor_allele_frequency", "snp2"],
    ]
    assert_allclose(result.snps["frequency"], counts[2:, 10:].mean(axis=1) / 2)
    assert repr(mixspec.CheckedGenotypes.load(tmp_path / "out")) == repr(result)
    assert "Kept 40 of 40 animals, and 200 of 200" in repr(check(counts, no_genotype_edits=True))
    with pytest.raises(mixspec.InputError, match="none remains"):
        check(np.zeros((3, 3), int))


def test_many_animals_on_a_smaller_chip_leave_the_common_snps(check):
    counts = random_counts(200, 40, missing=0)
    counts[50:, :20] = -1
    result = check(counts)
    assert len(result.animals) == 40
    assert "150 of 200 SNPs are left out for their call rate" in repr(result)


@pytest.mark.parametrize(
    ("lacking", "on_smaller", "animals", "snps"),
    [(120, 19, 81, 200), (120, 20, 80, 200), (120, 21, 100, 80), (30, 19, 100, 200)],
)
def test_the_snps_that_a_chip_lacks_stay_or_go_together(lacking, on_smaller, animals, snps, check):
    counts = random_counts(200, 100, missing=0.02)
    counts[:lacking, :on_smaller] = -1
    result = check(counts)
    assert (len(result.animals), len(result.snps)) == (animals, snps)


def test_extreme_heterozygosity_in_an_outbred_herd(check):
    counts, pedigree = herd()
    counts[:, 20:24] = [0, 0, 2, 1]
    counts[:, 24] = np.where(counts[:, 4] == counts[:, 19], counts[:, 4], 1)
    counts[:, 25] = 2 * np.random.default_rng(3).binomial(1, counts[:, 25] / 2)
    found = rows(check(counts, pedigree), "kind", "action", "id")
    assert found[:5] == [["heterozygosity", "left_out", f"cow{k}"] for k in range(21, 26)]
    assert found[5:7] == [
        ["heterozygosity", "kept", "cow26"],
        ["parent_conflict", "left_out", "cow26"],
    ]


def test_swapped_dams_do_not_cost_their_calves(check):
    counts, pedigree = herd()
    counts[:, [5, 6]] = counts[:, [6, 5]]
    pedigree.loc[[0, 1, 4, 5], "dam"] = "0"
    assert rows(check(counts, pedigree), "action", "id") == [
        *[["kept", f"cow{k}"] for k in (23, 24, 27, 28)],
        ["left_out", "cow6"],
        ["left_out", "cow7"],
    ]


def test_the_true_parents_are_named(check):
    counts, pedigree = herd()
    pedigree.loc[0, "sire"] = "cow2"
    pedigree.loc[9, "dam"] = "cow20"
    counts[:, -1] = random_counts(600, 1, seed=5)[:, 0]
    assert rows(check(counts, pedigree), "action", "id", "other_id", "likely_parent") == [
        ["left_out", "cow21", "cow2", "cow1"],
        ["left_out", "cow30", "cow20", "cow8"],
        ["left_out", "cow80", "cow5", ""],
        ["left_out", "cow80", "cow20", ""],
    ]


def test_a_wrong_sample_of_a_sire_does_not_cost_his_offspring(check):
    counts, pedigree = herd()
    counts[:, 0] = random_counts(600, 1, seed=5)[:, 0]
    result = check(counts, pedigree)
    assert result.summary.to_numpy().tolist() == [
        ["parent_conflict", "kept", 12],
        ["offspring_conflict", "left_out", 1],
    ]
    assert result.animals["id"].tolist() == labels("cow", 80)[1:]


def test_sex_chromosomes_make_no_conflicts(tmp_path):
    counts, pedigree = herd()
    counts[:150] = 2 * (random_counts(150, 80) > 0)
    bed = write_bed(tmp_path / "a", counts, chromosomes=["X"] * 150 + [1] * 450)
    assert mixspec.genotypes(bed, pedigree).genotype_edits["id"].isna().all()


def test_duplicates_are_judged_by_the_pedigree(check):
    counts, pedigree = herd()
    counts[:, 21] = counts[:, 40]
    counts[:, 51] = counts[:, 50]
    pedigree.loc[31, ["sire", "dam"]] = pedigree.loc[30, ["sire", "dam"]]
    assert rows(check(counts, pedigree), "id", "action", "other_id")[:4] == [
        ["cow22", "left_out", "cow41"],
        ["cow41", "kept", "cow22"],
        ["cow51", "left_out", "cow52"],
        ["cow52", "left_out", "cow51"],
    ]
    of_both_sexes = pedigree.assign(sex=["M", "F"] * 30)
    assert "twins" in check(counts, pedigree).genotype_edits["message"][2]
    assert "twins" not in check(counts, of_both_sexes).genotype_edits["message"][2]
    assert rows(check(counts), "action") == [["left_out"]] * 4


def test_duplicates_with_errors_are_found_among_many(check):
    counts = random_counts(1000, 2000, missing=0)
    rng = np.random.default_rng(2)
    counts[:, -50:] = (counts[:, :50] + (rng.random((1000, 50)) < 0.01)) % 3
    counts[rng.random(counts.shape) < 0.05] = -1
    ids = labels("cow", 2000)
    assert check(counts).genotype_edits["other_id"].tolist() == ids[-50:] + ids[:50]


def test_inbred_lines_and_few_markers_are_kept(check):
    counts, pedigree = herd()
    lines = 2 * np.random.default_rng(3).binomial(1, counts / 2)
    lines[:, 31] = lines[:, 30]
    assert len(check(lines, pedigree).animals) == 80
    few = check(counts[:20], pedigree.assign(sire=np.roll(pedigree["sire"], 1)))
    assert few.genotype_edits.empty
    assert "not checked" in repr(few)


def test_ids_are_matched_as_labels():
    calls = pd.DataFrame({"id": [1.0, 2.0, 7.0], "a": [0, 1, 2]})
    pedigree = pd.DataFrame({"id": ["2"], "sire": ["1"], "dam": ["0"]})
    assert rows(mixspec.genotypes(calls, pedigree), "kind", "id") == [["not_in_pedigree", 7]]
    with pytest.raises(mixspec.InputError, match="'7' is not in the pedigree table, but '007' is"):
        mixspec.genotypes(calls, pedigree.assign(dam="007"))
    with pytest.raises(mixspec.InputError, match="No genotyped animal"):
        mixspec.genotypes(calls.assign(id=[10, 11, 12]), pedigree)


def test_a_step_runs_again_when_any_plink_file_changes(tmp_path):
    counts, _ = herd()
    write_bed(tmp_path / "a", counts)
    study = tmp_path / "study.toml"
    study.write_text('[genotypes]\ngenotypes = "a.bed"\n')
    outcomes = [mixspec.run(study).steps["result"][0] for _ in range(2)]
    write_bed(tmp_path / "a", counts, labels("bull", 80))
    outcomes.append(mixspec.run(study).steps["result"][0])
    assert outcomes == ["ran", "reused", "ran"]


def test_the_defaults_agree():
    parameters = command_of(mixspec.genotypes).parameters
    for field in dataclasses.fields(GenotypeOptions):
        assert parameters[field.name].default == field.default


@pytest.mark.parametrize("name", ["loblolly_pine", "wheat_drought"])
def test_real_data_keep_most_animals_and_snps(name, shared):
    counts = mixspec.genotypes(shared / "data" / name / "genotypes.bed").info["counts"]
    assert counts["animals_kept"] > 0.9 * counts["animals"]
    assert counts["snps_kept"] > 0.75 * counts["snps"]
