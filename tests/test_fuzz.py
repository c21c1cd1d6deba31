"""Any text that a user might type or save is taken, or refused with an InputError."""

import os
from contextlib import suppress

import numpy as np
import pandas as pd
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import mixspec
from mixspec import InputError
from mixspec.calibration.recipe import Recipe
from mixspec.inference.mixed_model import FitOptions, read_model
from mixspec.io.cells.dates import dates
from mixspec.io.cells.labels import classes, identifiers
from mixspec.io.cells.numbers import numbers
from mixspec.io.reading.reader import Reader
from mixspec.model.matrix_file import load_matrix
from mixspec.spectra.reading import SpectraSource
from mixspec.workflow.study_file import read_plan
from tests.dense import random_herd
from tests.spectra_data import samples
from tests.test_manual import ROOT

FUZZ = settings(max_examples=int(os.environ.get("MIXSPEC_FUZZ", 60)), phases=[Phase.generate])
HERD = random_herd(1, 2, animals=30, records=40)
RECORDS = HERD.records.assign(
    date=pd.date_range("2024-01-01", periods=40).astype(str), breed=["a", "b"] * 20
)
ODD_NUMBERS = ["0", "1", "-1", "2", "99999999999999999999", "1e400", "1e-400", "nan", "inf"]
ODD_CHARACTERS = ["²", "٣", "é", "1,5", *'.:=,;-"`()[]|~*+#\\']
BLANKS = ["", " ", "\t", "\n", "\0"]
ODD = [*ODD_NUMBERS, *ODD_CHARACTERS, *BLANKS]


def mutated(text, separator=" ", words=()):
    """With a few of its pieces replaced, repeated or dropped."""
    pieces = text.split(separator)

    def change(edits):
        changed = list(pieces)
        for place, piece, how in edits:
            if how == "replace":
                changed[place] = piece
            elif how == "append":
                changed[place] += piece
            else:
                changed[place] = piece + separator + changed[place]
        return separator.join(changed)

    edit = st.tuples(
        st.integers(0, len(pieces) - 1),
        st.sampled_from([*ODD, *pieces, *words]),
        st.sampled_from(["replace", "append", "insert"]),
    )
    return st.lists(edit, min_size=1, max_size=3).map(change)


def saved(factory, text, name="fuzz.csv"):
    path = factory.getbasetemp() / name
    path.write_text(text)
    return path


def build(model=HERD.model, **options):
    with suppress(InputError):
        settings = FitOptions(**options)
        design = read_model(settings.reader(), RECORDS, HERD.pedigree, model, settings).model.design
        assert np.isfinite(design.y).all() and np.isfinite(design.x.data).all()


@FUZZ
@given(
    mutated(
        "y1 + log( y2 ) ~ C( parity ) * legendre( age , 2 , 0 , 90 ) + cut( count( herd ) , [ 1 , "
        "5 ] ) + month( date ) + animal( cow , legendre( age , 1 ) ) + ( 1 | herd : breed )",
        words=["sqrt(", "pe(", "maternal(", "sire("],
    )
)
def test_formulas(text):
    build(text)


@FUZZ
@given(
    mutated("5 <= age < 90 and breed not in [ a , c ] or date >= 2024-01-05"),
    mutated("herd : parity = 2"),
    mutated("age = -99"),
    st.sampled_from(["keep", "min_records", "missing"]),
)
def test_edits(keep, minimum, code, name):
    edits = {"keep": keep, "min_records": minimum, "missing": code}
    build(**{name: edits[name]})


@FUZZ
@given(
    st.one_of(
        mutated(text)
        for text in (
            "31 . 01 . 2024",
            "2024 - 01 - 31 T 10 : 30",
            "1 , 234 . 5 e 3",
            "0 2.76 E + 14",
        )
    )
)
def test_cells(text):
    frame = pd.DataFrame({"x": [text.replace(" ", ""), text], "y": 1})
    column = Reader().read(frame, "records")["x"]
    for read in dates, numbers, identifiers, classes:
        with suppress(InputError):
            read(column)


@FUZZ
@given(
    mutated(
        "id,sire,dam,sex,born,\n1,0,0,M,2001,\n2,0,0,F,2001-03-04,\n3,1,2,M,2003,\n4,3,2,F,,\n5,3,4,F,2008,\n",
        ",",
    ),
    st.sampled_from([None, "negative", "year"]),
)
def test_pedigrees(tmp_path_factory, text, groups):
    with suppress(InputError):
        checked = mixspec.pedigree(
            saved(tmp_path_factory, text.replace(",\n", "\n")), repair=True, groups=groups
        )
        assert checked.inbreeding["inbreeding"].between(0, 1).all()


@FUZZ
@given(mutated(HERD.components(HERD.truth).round(3).to_csv(index=False).replace("\n", ",\n"), ","))
def test_components(tmp_path_factory, text):
    with suppress(InputError):
        evaluation = mixspec.blup(
            RECORDS,
            HERD.pedigree,
            model=HERD.model,
            components=saved(tmp_path_factory, text.replace(",\n", "\n")),
        )
        assert np.isfinite(evaluation.ebv["ebv"]).all()


@FUZZ
@given(
    mutated("id,a,b,c,\na,1,0.5,0,\nb,0.5,1,0,\nc,0,0,1,\n", ",")
    | mutated("a a 1 \nb a 0.5 \nb b 1 \n")
)
def test_matrices(tmp_path_factory, text):
    with suppress(InputError):
        parts = Reader().open(saved(tmp_path_factory, text.replace(",\n", "\n")), "matrix", False)
        assert np.isfinite(load_matrix(parts, False).relationship.logdet)


@FUZZ
@given(
    mutated(samples(count=3).iloc[:, -11:].round(3).to_csv(index=False).replace("\n", ",\n"), ",")
)
def test_spectra(tmp_path_factory, text):
    with suppress(InputError):
        source = SpectraSource(
            Reader().open(saved(tmp_path_factory, text.replace(",\n", "\n")), "spectra")
        )
        assert all(
            batch.spectra.shape[1] == len(source.axis.points)
            for batch in source.batches(source.axis.points, False)
        )


@FUZZ
@given(
    st.one_of(
        st.tuples(st.just(name), mutated(text))
        for name, text in {
            "region": "1000 - 1050 , 1100 - 1150",
            "savgol": "9 , 2 , 1",
            "gap": "5 , 1 , 1",
            "wavelet": "db2 , 2 , 1",
            "grid": "1000 , 1100 , 5",
        }.items()
    )
)
def test_preprocessing_options(option):
    name, text = option
    with suppress(InputError):
        axis = SpectraSource(Reader().open(samples(count=3), "spectra")).axis
        steps = Recipe(**{name: text.replace(" ", "")}).preprocessing(axis)
        assert np.isfinite(steps.filtered(np.ones((2, len(steps.points))))).all()


@FUZZ
@given(
    mutated(
        (ROOT / "examples/study.toml").read_text().replace("\n", " \n"),
        words=[
            "[]",
            "{}",
            "[[1]]",
            "true",
            '""',
            '"~x"',
            '"@"',
            '"a\\u0000"',
            "1979-05-27",
            "{a=1}",
        ],
    )
)
def test_study_files(tmp_path_factory, text):
    with suppress(InputError):
        plan = read_plan(saved(tmp_path_factory, text, "fuzz.toml"), None)
        assert all(step.out.is_relative_to(plan.out) for step in plan.steps)
