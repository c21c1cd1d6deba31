import pandas as pd
import pytest

from mixspec import InputError
from mixspec.io.join import left_join
from mixspec.io.reading.reader import Reader


def join(left, right, on=()):
    return left_join(
        Reader().read(pd.DataFrame(left), "left"), Reader().read(pd.DataFrame(right), "right"), on
    )


def test_keys_match_across_types_and_date_spellings_and_the_rest_is_listed():
    left = {"cow": [1, 1, 2], "date": ["2024-01-31", "2024-02-28", "2024-01-31"]}
    right = {"COW": ["2", "1", "9"], "date": ["31/01/2024"] * 3, "fat": [4.0, 3.0, 5.0]}
    with pytest.raises(InputError, match="Name the key with `on`"):
        join(left, right)
    joined = join(left, right, ["cow", "date"])
    assert joined.table["fat"].values.to_pylist() == [3.0, None, 4.0]
    assert joined.unmatched_left["key"].tolist() == ["1 | 2024-02-28"]
    assert joined.unmatched_right["line"].tolist() == [3]


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (["1", "2", "1"], "row 3 repeats the id '1' of the right table, row 1"),
        (["01", "2"], "leading zeros"),
        (["5"], "No row"),
    ],
)
def test_doubtful_keys_stop_the_join(right, message):
    with pytest.raises(InputError, match=message):
        join({"id": [1, 2]}, {"id": right})


def test_a_column_on_which_the_files_disagree_cannot_be_used():
    table = join(
        {"id": [1, 2], "a": [1, 2], "b": [5, None]},
        {"id": [1, 2], "a": [1, 3], "b": ["5.0", "6"]},
        ["id"],
    ).table
    assert table["b"].text().to_pylist() == ["5", "6"]
    with pytest.raises(InputError, match="'a' is '2' in the left table, row 2 but '3'"):
        table["a"]
