import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

import mixspec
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
    residuals = "--weights", "parity", "--residual-classes", "cut(dim, [5, 30, 65])"
    fit = "fit", *files, *models, *residuals, "--groups", "year"
    diagonal = tmp_path / "diagonal"
    full = tmp_path / "full"
    run(*fit, "--structure", "animal=diagonal", "--out", diagonal)
    run(*fit, "--start", diagonal, "--wald", "--out", full)
    assert "χ²(1)" in run("lrt", diagonal, full).stdout
    pooled = run("pool", diagonal, full, "--weights", "1,3", "--out", tmp_path / "pooled")
    assert "Pooled from 2" in pooled.stdout


def test_calibrate_compare_and_standardise_take_their_options(tmp_path):
    path = tmp_path / "s.csv"
    table = samples().assign(id=[*range(40)] * 2, machine=["A"] * 40 + ["B"] * 40)
    table.to_csv(path, index=False)
    ring_test = "--instrument", "machine", "--master", "A", "--sample", "id"
    run("standardise", path, *ring_test, "--out", tmp_path / "pds")

    common = path, "--trait", "fat", "--group", "id", "--scheme", "repeated", "--repeats", 3
    recipe = "--method", "bayes-rr", "--max-h", 4, "--snv"
    assert "DIC" in run("calibrate", *common, *recipe, "--out", tmp_path / "cal").stdout
    methods = "--method", "pls", "--method", "pcr scale"
    assert "first_wins" in run("compare", *common, *methods, "--out", tmp_path / "cmp").stdout
    saved = "--calibration", tmp_path / "cal", "--standardisation", tmp_path / "pds"
    assert "drift" in run("predict", path, *saved, "--out", tmp_path / "p.csv").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-iteration", 5], "--max-iterations"),
        (["--max-iterations", 0], "--max-iterations takes a whole number from 1"),
        (["--group-years", 3], "--group-years has no effect without --groups year."),
    ],
)
def test_messages_name_flags(data, tmp_path, options, message):
    result = run("fit", *fit_arguments(data), *options, "--out", tmp_path, status=2)
    assert message in result.stderr


def test_messages_about_a_study_file_name_its_keys(data, tmp_path):
    records = (data / "records.csv").as_posix()
    path = tmp_path / "study.toml"
    path.write_text(f"[fit]\nrecords = '{records}'\nmodel = 'milk ~ pe(cow)'\nrepair = true")
    assert "`repair` needs `pedigree`" in run("run", path, status=2).stderr
    path.write_text(f"[fit]\nrecords = '{records}'\nmodel = 'milk ~ pe(cow)'\ncolumns = 'a,b'")
    from_the_step = run("run", path, status=2).stderr
    assert "In step [fit]" in from_the_step
    assert "--columns" not in from_the_step


def test_every_public_function_but_figures_is_a_command():
    functions = {name for name in mixspec.__all__ if name.islower() and name.isalpha()}
    assert functions - set(main.commands) == {"figures"}
    assert "Mixed models:\n  pedigree" in run("--help").stdout


def test_help_groups_the_options_and_describes_each_kind_of_formula():
    def flowing_help(command):
        return " ".join(run(command, "--help").stdout.split())

    assert "Bayesian methods: --iterations N Iterations of each chain (default 2500)." in (
        flowing_help("calibrate")
    )
    assert "'milk + fat ~" in flowing_help("fit")
    assert "the traits come from the calibration: '~" in flowing_help("evaluate")
    assert "each spectral point in turn is the trait: '~" in flowing_help("scan")
    assert "With --calibration, leave out the traits" in flowing_help("validate")
