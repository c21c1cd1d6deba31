"""What the public functions take and refuse. A refusal comes before any file is read."""

import re
from pathlib import Path

import numpy as np
import pytest

import mixspec
from mixspec import InputError
from mixspec.naming import option, options_as_flags
from tests.spectra_data import samples

MODEL = {"model": "y ~ animal(cow)"}
NEEDED = {
    "fit": {"records": "r", **MODEL},
    "blup": {"records": "r", "components": "c", **MODEL},
    "validate": {"records": "r", "components": "c", "from_": "year=2020", **MODEL},
    "evaluate": {"spectra": "s", "calibration": "c", "model": "~ animal(cow)"},
    "scan": {"spectra": "s", "model": "~ animal(cow)"},
    "calibrate": {"spectra": "s", "trait": "fat"},
    "compare": {"spectra": "s", "trait": "fat"},
    "predict": {"spectra": "s", "calibration": "c"},
    "publish": {"fit": "f", "pedigree": "p"},
}


def call(name, options):
    return getattr(mixspec, name)(**NEEDED[name] | options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fit", {"max_iteration": 5}, "no option `max_iteration`. Did you mean `max_iterations`?"),
        ("blup", {"max_iterations": 5}, "blup has no option `max_iterations`."),
        ("scan", {"engine": "exact"}, "scan has no option `engine`."),
    ],
)
def test_an_unknown_keyword_is_bad_input_and_a_type_error(name, options, message):
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        call(name, options)
    assert isinstance(raised.value, TypeError)


def test_arguments_that_are_lacking_surplus_or_doubled_are_named():
    with pytest.raises(TypeError, match="fit needs `model`"):
        mixspec.fit("r")
    with pytest.raises(TypeError, match="too many arguments by position"):
        mixspec.fit("r", "p", "y ~ x")
    with pytest.raises(TypeError, match="`records` both by position and by keyword"):
        mixspec.fit("r", records="r", **MODEL)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("fit", {"engine": "exakt"}, "not 'exakt'. Did you mean 'exact'?"),
        ("fit", {"seed": True}, "`seed` takes a whole number from 0"),
        ("fit", {"seed": 10**30}, "`seed` takes a whole number from 0"),
        ("fit", {"wald": "no"}, "`wald` takes true or false"),
        ("fit", {"records": 3}, "`records` takes path, list of path or DataFrame; not 3"),
        ("fit", {"keep": {"dim > 5"}}, "`keep` takes str or list of str; not this set"),
        ("calibrate", {"max_h": float("nan")}, "`max_h` takes a number from 1 to 1,000"),
        ("calibrate", {"factors": 2.5}, "`factors` takes a whole number"),
        ("evaluate", {"model": ["~ a", "~ b"]}, "give one model"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused(name, options, message):
    with pytest.raises(InputError, match=re.escape(message)):
        call(name, options)


@pytest.mark.parametrize(
    ("name", "ignored", "others"),
    [
        ("fit", {"repair": True}, {}),
        ("fit", {"add_founders": True}, {}),
        ("fit", {"group_size": 5}, {"pedigree": "p", "groups": "negative"}),
        ("fit", {"restart": True}, {}),
        ("fit", {"keep_ruined_spectra": True}, {}),
        ("blup", {"backend": "numba"}, {"engine": "cg"}),
        ("validate", {"on": "cow"}, {}),
        ("validate", {"trait": "fat"}, {}),
        ("validate", {"transmittance": False}, {}),
        ("evaluate", {"max_iterations": 5}, {"components": "e"}),
        ("evaluate", {"other_records": True}, {}),
        ("evaluate", {"top": 5}, {"route": "dp"}),
        ("scan", {"instrument": "machine"}, {}),
        ("predict", {"on": "sample"}, {}),
        ("predict", {"date": "day"}, {"standardisation": "none"}),
        ("calibrate", {"date": "day"}, {}),
        ("calibrate", {"folds": 5}, {"scheme": "loo"}),
        ("calibrate", {"residual_passes": 3}, {}),
        ("calibrate", {"factor_rule": "minimum"}, {"factors": 3}),
        ("calibrate", {"max_factors": 9}, {"factors": 3, "method": "local"}),
        ("compare", {"residual_passes": 3}, {"method": ["pls", "pcr"]}),
        ("publish", {"herd": "farm"}, {}),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(name, ignored, others):
    (keyword,) = ignored
    with pytest.raises(InputError, match=f"{keyword}`? (needs|has no effect)"):
        call(name, ignored | others)


def test_numpy_values_paths_and_tuples_are_taken(tmp_path):
    path = tmp_path / "samples.csv"
    samples().to_csv(path, index=False)
    plain = mixspec.calibrate(
        str(path), trait="fat", group="none", factors=2, savgol="5,2,1", snv=True
    )
    from_numpy = mixspec.calibrate(
        (Path(path),),
        trait=[np.str_("fat")],
        group="none",
        factors=np.int64(2),
        savgol=np.array([5, 2, 1]),
        snv=np.True_,
        missing={"fat": np.float32(-99)},
    )
    assert from_numpy.validated_r2 == plain.validated_r2


@pytest.mark.parametrize(
    ("name", "value", "in_python", "as_flag"),
    [
        ("min_records", None, "`min_records`", "--min-records"),
        ("repair", True, "repair=True", "--repair"),
        ("transmittance", False, "transmittance=False", "--absorbance"),
        ("missing", -99, "missing=-99", "--missing=-99"),
        ("keep", "outlier == 0", 'keep="outlier == 0"', '--keep "outlier == 0"'),
    ],
)
def test_options_are_named_as_their_user_would_type_them(name, value, in_python, as_flag):
    assert option(name, value) == in_python
    with options_as_flags():
        assert option(name, value) == as_flag
