import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from mixspec.cli import main
from tests.spectra_data import samples

RIGHT = "C(parity) + animal(cow) + pe(cow) + (1 | herd:date)"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    run("simulate", "--cows", 300, "--out", folder)
    return folder


def fit_arguments(data, traits="milk + fat"):
    return (
        data / "records.csv",
        "--pedigree",
        data / "pedigree.csv",
        "--model",
        f"{traits} ~ {RIGHT}",
    )


def test_help_imports_no_numerical_library():
    script = (
        "import sys; from mixspec.cli import main; main(['fit', '--help'], standalone_mode=False); "
        "assert not {'numpy', 'pandas', 'scipy', 'numba', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_fit_and_blup_write_the_fit_files(data, tmp_path, backend):
    result = run("fit", *fit_arguments(data), "--backend", backend, "--out", tmp_path / "fit")
    assert "heritability" in result.stdout and "iterate 1" in result.stderr
    headers = {
        "components": "term,trait1,trait2,effect1,effect2,class,estimate,se,"
        "definition1,definition2,relationship,trait_sd,records,trait_mean",
        "parameters": "parameter,term,trait1,trait2,estimate,se",
        "ebv": "id,trait,effect,ebv,pev,reliability",
    }
    for name, header in headers.items():
        assert (tmp_path / f"fit/{name}.csv").read_text().splitlines()[0] == header
    info = json.loads((tmp_path / "fit/fit.json").read_text())
    assert (info["engine"], info["backend"], info["format_version"]) == ("exact", backend, 3)

    run(
        "blup",
        *fit_arguments(data),
        "--components",
        tmp_path / "fit/components.csv",
        "--out",
        tmp_path / "blup",
    )
    fit, blup = (pd.read_csv(tmp_path / name / "ebv.csv") for name in ("fit", "blup"))
    assert len(fit) == 2 * len(pd.read_csv(data / "pedigree.csv"))
    pd.testing.assert_frame_equal(fit, blup, atol=1e-9)


def test_exit_status_and_no_partial_output(data, tmp_path):
    result = run("fit", *fit_arguments(data, "mlk"), "--out", tmp_path / "out", status=2)
    assert result.stdout == "" and result.stderr.count("Error") == 1
    assert "Did you mean 'milk'" in result.stderr and not list(tmp_path.iterdir())
    run("fit", *fit_arguments(data), "--max-iterations", 1, "--out", tmp_path / "out", status=3)


def test_a_model_with_all_its_options_then_lrt_and_pool(data, tmp_path):
    files = data / "records.csv", "--pedigree", data / "pedigree.csv"
    models = "--model", "milk ~ dim + animal(cow)", "--model", "fat ~ C(parity) + animal(cow)"
    options = (
        "--weights",
        "parity",
        "--residual-classes",
        "cut(dim, [5, 30, 65])",
        "--groups",
        "year",
    )
    run("fit", *files, *models, *options, "--structure", "animal=diagonal", "--out", tmp_path / "a")
    run(
        "fit",
        *files,
        *models,
        *options,
        "--start",
        tmp_path / "a",
        "--wald",
        "--out",
        tmp_path / "b",
    )
    assert "χ²(1)" in run("lrt", tmp_path / "a", tmp_path / "b").stdout
    assert (
        "Pooled from 2"
        in run(
            "pool", tmp_path / "a", tmp_path / "b", "--weights", "1,3", "--out", tmp_path / "c"
        ).stdout
    )


def test_calibrate_compare_and_standardise_take_their_options(tmp_path):
    table = samples().assign(id=[*range(40)] * 2, machine=["A"] * 40 + ["B"] * 40)
    table.to_csv(path := tmp_path / "s.csv", index=False)
    run(
        "standardise",
        path,
        "--instrument",
        "machine",
        "--master",
        "A",
        "--sample",
        "id",
        "--out",
        tmp_path / "pds",
    )
    common = path, "--trait", "fat", "--group", "id", "--scheme", "repeated", "--repeats", 3
    assert (
        "DIC"
        in run(
            "calibrate",
            *common,
            "--method",
            "bayes-rr",
            "--max-h",
            4,
            "--snv",
            "--out",
            tmp_path / "cal",
        ).stdout
    )
    assert (
        "first_wins"
        in run(
            "compare",
            *common,
            "--method",
            "pls",
            "--method",
            "pcr scale",
            "--out",
            tmp_path / "cmp",
        ).stdout
    )
    assert (
        "drift"
        in run(
            "predict",
            path,
            "--calibration",
            tmp_path / "cal",
            "--standardisation",
            tmp_path / "pds",
            "--out",
            tmp_path / "p.csv",
        ).stdout
    )
