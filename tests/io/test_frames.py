"""Results of DataFrames come back in a form that merges with those DataFrames."""

import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import mixspec
from tests.dense import random_herd
from tests.saved.test_saved import MODEL, VERSION_1
from tests.spectra_data import samples

HERD = random_herd(1)
COMPONENTS = HERD.components(HERD.truth)


def blup(records=HERD.records, pedigree=HERD.pedigree, **options):
    options = {"model": HERD.model, "components": COMPONENTS} | options
    return mixspec.blup(records, pedigree, **options)


@pytest.fixture
def files(tmp_path):
    HERD.records.to_csv(tmp_path / "records.csv", index=False)
    HERD.pedigree.to_csv(tmp_path / "pedigree.csv", index=False)
    return {"records": tmp_path / "records.csv", "pedigree": tmp_path / "pedigree.csv"}


@pytest.mark.parametrize("from_file", [[], ["records"], ["pedigree"]])
def test_integer_ids_merge_with_the_pedigree(files, from_file):
    fit = blup(**{name: files[name] for name in from_file})
    permanent = fit.random.query("term == 'pe'").rename(columns={"level": "id"})
    listed = mixspec.publish(fit, files["pedigree"]).list
    for table in fit.ebv, fit.main_ebv, fit.fitted, permanent, listed:
        assert len(table.merge(HERD.pedigree, on="id")) == len(table) > 0
    assert listed["records"].sum() == len(HERD.records)


def test_a_list_has_the_ids_of_its_pedigree(files):
    listed = mixspec.publish(blup(**files), HERD.pedigree).list
    assert set(listed["id"]) == set(HERD.pedigree["id"])


@pytest.mark.parametrize("spelling", ["{}", "{:03d}"])
def test_ids_of_text_stay_text(spelling):
    pedigree = HERD.pedigree.map(lambda animal: spelling.format(animal) if animal else None)
    records = HERD.records.assign(cow=HERD.records["cow"].map(spelling.format))
    assert set(blup(records, pedigree).ebv["id"]) == set(pedigree["id"])


def test_one_id_that_is_no_integer_keeps_all_as_text():
    records = HERD.records.astype({"cow": "str"})
    records.loc[0, "cow"] = "bought in"
    fit = blup(records)
    assert fit.ebv["id"].dtype == fit.fitted["id"].dtype == "str"


def test_saved_tables_are_those_of_files_and_open_with_integers(files, tmp_path):
    of_files = blup(**files, out=tmp_path / "files")
    of_frames = blup(out=tmp_path / "frames")
    assert of_files.ebv["id"].dtype == "str"
    for name in "ebv.csv", "random.csv":
        assert (tmp_path / "files" / name).read_text() == (tmp_path / "frames" / name).read_text()
    assert list(pd.read_csv(tmp_path / "frames" / "fitted.csv")) == list(of_files.fitted)
    opened = mixspec.Fit.load(tmp_path / "frames")
    assert_frame_equal(opened.ebv, of_frames.ebv)
    for components in of_frames, opened, tmp_path / "frames":
        again = blup(**files, components=components)
        assert again.info["notes"] == of_files.info["notes"]
        assert_allclose(again.ebv["ebv"], of_files.ebv["ebv"])


def test_only_the_levels_of_integer_columns_are_integers():
    records = HERD.records.assign(herd="H" + HERD.records["herd"].astype(str))
    levels = blup(records).random.groupby("term")["level"].agg(set)
    assert levels["pe"] == set(records["cow"])
    assert levels["herd"] == set(records["herd"])


def test_fitted_values_join_on_the_records_index():
    records = HERD.records.set_axis([f"r{row}" for row in HERD.records.index])[::-1]
    records.loc["r3", "y1"] = None
    joined = records.join(blup(records).fitted.set_index("index")["observed"])
    assert_allclose(joined["observed"], joined["y1"])


def test_held_out_predictions_join_on_the_samples_index():
    table = samples().rename(index=lambda row: 1000 - row)
    table.loc[997, "fat"] = None
    predictions = mixspec.calibrate(table, trait="fat", factors=2).predictions
    joined = table.join(predictions.set_index("index")["observed"])
    assert_allclose(joined["observed"], joined["fat"])


def test_curves_have_integer_ids():
    model = "y1 ~ animal(cow, legendre(age, 1))"
    fit = mixspec.fit(HERD.records, HERD.pedigree, model=model, max_iterations=2)
    for table in fit.ebv_curve, fit.ebv_sum, fit.main_ebv:
        assert set(table["id"]) == set(HERD.pedigree["id"])


def test_routes_and_changes_have_integer_ids_after_a_run_on_files():
    pedigree = pd.read_csv(VERSION_1 / "pedigree.csv")
    inputs = VERSION_1 / "samples.csv", VERSION_1 / "calibration", pedigree
    now = mixspec.evaluate(*inputs, model=MODEL, components=VERSION_1 / "evaluation", route="dp")
    later = mixspec.evaluate(*inputs, model=MODEL, components=now, route="dp")
    for evaluation in now, later:
        for table in evaluation.changes, evaluation.routes["dp"].ebv:
            assert set(table["id"]) == set(pedigree["id"])
        assert (evaluation.changes["change"].abs() < 1e-9).all()


def test_a_checked_pedigree_has_integers_and_missing_parents():
    pedigree = pd.DataFrame({"sire": [None, 1.0], "id": [1, 2], "dam": [0, 5]})
    checked = mixspec.pedigree(pedigree)
    assert len(checked.inbreeding.merge(pedigree, on="id")) == 2
    assert checked.ordered.set_index("id").loc[2].tolist() == [1, 5]
    assert checked.ordered["sire"].isna().sum() == 2
    assert_frame_equal(mixspec.pedigree(checked.ordered).inbreeding, checked.inbreeding)
