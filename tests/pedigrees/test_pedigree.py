import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError
from mixspec.covariances import inbreeding
from mixspec.covariances.additive import Additive
from tests.dense import pedigree_table, random_parents, tabular_a


@given(seed=st.integers(0, 10**6), animals=st.integers(1, 150))
def test_inbreeding_and_a_inverse_match_the_tabular_method_in_any_row_order(seed, animals):
    rng = np.random.default_rng(seed)
    parents = random_parents(rng, animals)
    checked = mixspec.pedigree(pedigree_table(parents).sample(frac=1, random_state=rng))
    order = checked.inbreeding["id"].astype(int) - 1
    a = tabular_a(parents)[np.ix_(order, order)]
    assert_allclose(checked.inbreeding["inbreeding"], np.diag(a) - 1, atol=1e-14)
    assert_allclose(checked.a_inverse @ a, np.eye(animals), atol=1e-11)
    assert_allclose(checked.info["log_det_a"], np.linalg.slogdet(a)[1], atol=1e-10)


def test_products_with_selfing_many_sires_and_threads(monkeypatch):
    monkeypatch.setattr(inbreeding, "_WORTH_THREADS", 0)
    rng = np.random.default_rng(0)
    parents = np.vstack(
        [np.full((100, 2), -1), *(rng.integers(100 * g, size=(100, 2)) for g in range(1, 6))]
    )
    parents[150::50, 1] = parents[150::50, 0]
    additive = Additive.from_parents(parents)
    a = tabular_a(parents)
    v = rng.normal(size=(600, 19))
    assert_allclose(additive.diagonal, np.diag(a), atol=1e-14)
    for multiply, matrix in (
        (additive.multiply, a),
        (additive.multiply_by_root, np.linalg.cholesky(a)),
    ):
        product = v.copy()
        multiply(product)
        assert_allclose(product, matrix @ v, atol=1e-11)
    assert_allclose(additive.inverse @ a, np.eye(600), atol=1e-11)


def check(tmp_path, text, **options):
    (tmp_path / "ped.txt").write_text(text)
    return mixspec.pedigree(tmp_path / "ped.txt", **options)


@pytest.mark.parametrize(
    "text",
    [
        "id,sire,dam\n5,3,4\n3,1,2\n4,1,2\n",
        "5 3 4\n3 1 2\n4 1 2\n1 0 0\n",
        "1,,\n2,00,NA\n3,1,2\n4,1,2\n5,3,4\n",
        "V1\tV2\tV3\n1\t.\t*\n2\tUUUUUUUUUUUUUUUUUUU\t0\n3\t1\t2\n4\t1\t2\n5\t3\t4\n",
        "Herdbook;;\nDam ID;Animal;SIRE\n4;5;3\n2;3;1\n2;4;1\n2;4;1\n",
        '"","calf","father","mother"\n"1",5,3,4\n"2",3,1,2\n"3",4,1,2\n',
        '"V1" "V2" "V3"\n"7" 5 3 4\n"8" 3 1 2\n"9" 4 1 2\n',
        "id,sire,dam\n5,3,4\n3,1,2\n4,1,2\n,,\nid,sire,dam\n",
        "id,sire,dam\n5,3.0,4.0\n3,1.0,2.0\n4,1.0,2.0\n1,0.0,\n",
    ],
)
def test_spellings_of_one_pedigree(tmp_path, text):
    coefficients = check(tmp_path, text).inbreeding
    assert dict(coefficients.to_numpy()) == {"1": 0, "2": 0, "3": 0, "4": 0, "5": 0.25}


def test_a_first_row_of_text_ids_is_not_taken_for_a_header(tmp_path):
    coefficients = check(tmp_path, "PL05 PL01 PL02\nPL06 PL03 PL04\n").inbreeding
    assert len(coefficients) == 6
    with pytest.raises(mixspec.InputError, match="could be a header or an animal"):
        check(tmp_path, "Bella Max Daisy\nRosa Ben Lotte\n")


def test_all_faults_are_reported_in_one_pass(tmp_path):
    rows = [
        "a,b,0",
        "b,a,0",
        "c,c,0",
        "d,s,m",
        "d,s,n",
        "e,m,0",
        "f,-1,0",
        "007,0,0",
        "g,7,0",
        ",s,m",
    ]
    with pytest.raises(mixspec.InputError) as raised:
        check(tmp_path, "\n".join(["id,sire,dam", *rows]), out=tmp_path / "out")
    for phrase in [
        "7 faults",
        "a (line 2) has the sire b (line 3) has the sire a",
        "c (line 4) has the sire c",
        f"line 6: d has other parents in {tmp_path / 'ped.txt'}, line 5",
        "line 7: m is a sire here but a dam",
        "line 8: -1 is negative",
        "the parent 7 has no row, but 007 has",
        "line 11: the row has parents but no animal",
    ]:
        assert phrase in str(raised.value)
    assert not (tmp_path / "out").exists()


def test_repair_cuts_the_link_that_breaks_birth_order_and_warnings_leave_links(tmp_path):
    text = "id,sire,dam,sex,born\nb,0,a,F,2002\na,0,c,F,2000\nc,s,b,F,2004\ns,0,0,F,2005\n"
    checked = check(tmp_path, text, repair=True)
    problems = set(checked.problems[["severity", "kind", "id"]].itertuples(index=False, name=None))
    assert problems == {
        ("repaired", "loop", "a"),
        ("warning", "sex", "s"),
        ("warning", "birth_order", "a"),
        ("warning", "birth_order", "c"),
    }
    assert checked.ordered.set_index("id").fillna("").T.to_dict("list") == {
        "a": ["", ""],
        "s": ["", ""],
        "b": ["", "a"],
        "c": ["s", "b"],
    }
    with pytest.raises(mixspec.InputError, match="no birth years"):
        check(tmp_path, "id,sire,dam\na,b,0\nb,a,0\n", repair=True)


def test_monoecious_parents(tmp_path):
    assert check(tmp_path, "id,sire,dam\nb,a,a\n", monoecious=True).info["max_inbreeding"] == 0.5


@pytest.mark.parametrize("code", ["onbekend", "99999"])
def test_a_code_for_unknown_does_not_become_a_sire(code):
    table = pd.DataFrame({"id": range(1, 13), "sire": code, "dam": 0})
    with pytest.raises(InputError, match=f"'{code}' has no row"):
        mixspec.pedigree(table)
    assert mixspec.pedigree(table[:2]).problems["kind"].tolist() == ["odd_parent"]


def test_birth_dates_as_numbers_give_their_years():
    table = pd.DataFrame({"id": [1, 2], "sire": [0, 1], "dam": 0, "born": [20200105, 201912]})
    assert "(born 2019)" in mixspec.pedigree(table).problems["message"].item()
