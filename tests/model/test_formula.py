from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixspec import InputError
from mixspec.model.formula import parse_formula
from mixspec.model.specification import parse_specification


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        (
            "milk+fat~factor(p)+log(dim)+animal(cow)+(1|herd:date)",
            "milk + fat ~ 1 + C(p) + log(dim) + animal(cow) + (1 | herd:date)",
        ),
        ("y ~ a*b - 1 + b:a", "y ~ 0 + a + b + a:b"),
        (
            "~ cut(count(h:d), [-1, 2.5, inf]):legendre(x, 3, 5, 305)",
            "~ 1 + cut(count(h:d), [-1, 2.5, inf]):legendre(x, 3, 5, 305)",
        ),
        (
            "`C18:1` + 305d.milk ~ animal + pe(animal)",
            "`C18:1` + 305d.milk ~ 1 + animal + pe(animal)",
        ),
    ],
)
def test_formulas_expand_to_text_that_means_the_same(text, expanded):
    assert str(parse_formula(text)) == expanded
    assert parse_formula(expanded) == parse_formula(text)


def test_terms_that_would_share_a_name_take_their_full_text():
    spec = parse_specification(
        ["y ~ animal(id) + animal(dam) + pe(id) + pe(dam) + (1 | residual) + (1 | a:b)"]
    )
    assert list(spec.random) == ["animal", "animal(dam)", "pe", "pe(dam)", "(1 | residual)", "a:b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y ~ __import__('os').system('x')", r"__import__\(\) cannot be used"),
        ("C18:1 ~ x", "backticks"),
        ("y ~ (x | herd)", r"\(1 \| column\)"),
        ("y ~ cut(x, [3, 2])", "rising limits"),
        ("y ~ legendre(x, 99)", "degree of 1 to"),
        ("y ~ pe(a) + pe(a)", "appears twice"),
        ("y ~ y", "appears twice"),
        ("y ~ a +", "expected a column name"),
        ("y ~ " + "log(" * 500 + "x", "cannot be used here"),
    ],
)
def test_faulty_formulas(text, message):
    with pytest.raises(InputError, match=message):
        parse_specification([text])


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(
            [
                *[
                    "y",
                    "a",
                    "1",
                    "0",
                    "~",
                    "+",
                    "-",
                    ":",
                    "*",
                    "(",
                    ")",
                    "|",
                    ",",
                    "[",
                    "]",
                    "`",
                    "C",
                    "cut",
                    "log",
                    "pe",
                    "animal",
                    "legendre",
                ]
            ]
        ),
        max_size=12,
    )
)
def test_any_text_is_parsed_or_refused_clearly(words):
    with suppress(InputError):
        assert "~" in str(parse_formula("y ~ " + " ".join(words)))
