import shutil
from pathlib import Path

import pytest

import mixspec
from mixspec import InputError

EXAMPLE = (Path(__file__).parents[2] / "examples/study.toml").read_text()
TITLE = "<script>document.title = 'ran'</script> & herds"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("run") / "herds.toml"
    path.write_text(EXAMPLE.replace("Simulated herds", TITLE), encoding="utf-8-sig", newline="\r\n")
    assert set(mixspec.run(path).steps["result"]) == {"ran"}
    return path


def test_only_steps_with_changed_inputs_or_results_run_again(study):
    def ran():
        return mixspec.run(study).steps.query("result == 'ran'")["step"].tolist()

    (study.parent / "herds/publish/trend.csv").unlink()
    assert ran() == ["publish"]
    study.write_text(study.read_text("utf-8-sig").replace("factors = 2", "factors = 1"))
    assert ran() == ["calibration", "evaluation", "validate", "publish"]


def test_all_faults_are_named_before_any_step_runs(tmp_path):
    changes = {
        "cows = 600": 'cows = "many"',
        "factors = 2": "factor = 2\nsnv = true\nmsc = true",
        '"@evaluation/dp"': '"@later"',
        'join = "@data/records.csv"': 'join = "absent.csv"',
        'from = "parity=3"': "",
        'region = "1000-1120"': 'out = "/elsewhere"',
        "log(dim)": "__import__(os)",
        'reverse = "bhb_predicted"': "group-years = 3",
        "[scan]": '["../scan"]\n[scan]',
    }
    text = EXAMPLE
    for old, new in changes.items():
        text = text.replace(old, new)
    (tmp_path / "s.toml").write_text(text)
    with pytest.raises(InputError) as raised:
        mixspec.run(tmp_path / "s.toml")
    for part in (
        "`cows` takes a whole number from 50",
        "Did you mean `factors`",
        "`snv`",
        "no earlier step",
        "absent.csv does not",
        "needs `from_`",
        "no option `out`",
        "cannot be used here",
        "name of its own",
        '`group_years` has no effect without groups="year"',
    ):
        assert part in str(raised.value)
    assert [path.name for path in tmp_path.iterdir()] == ["s.toml"]


def test_the_report_in_a_browser(study):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=browser, args=["--disable-quic"])
        page = chromium.new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        url = (study.parent / "herds/report.html").as_uri()
        page.goto(url)
        assert page.title() == page.inner_text("h1") == TITLE and requests == [url]
        assert page.locator("h2").all_inner_texts() == page.locator("nav a").all_inner_texts()
        assert page.locator("h2").count() == 9 and page.locator("img").count() >= 6
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        best = (
            mixspec.Publication.load(study.parent / "herds/publish")
            .list.query("sex == 'M' and daughters > 0")["id"]
            .iloc[0]
        )
        page.click("nav >> text=Top sires")
        assert page.inner_text(":target td") == str(best)
        page.set_viewport_size({"width": 380, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
