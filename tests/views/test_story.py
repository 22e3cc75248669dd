from datetime import date

import polars as pl
import pytest

import whyframe as wf
from views.made import long, pairs, people


def test_a_waterfall_walks_from_the_base_to_the_prediction():
    assert wf.waterfall(people(), 0).drop("output", "std_error").rows() == [
        ("age", 54, None, 3, 1, 4),
        ("job", None, "cook", -2, 4, 2),
        ("pay", 1.5, None, 0.5, 2, 2.5),
    ]


def test_small_features_fold_into_one_step():
    why = people().with_columns(std_error=pl.Series([1.0] * 4 + [3.0] * 4 + [4.0] * 4))
    assert wf.waterfall(why, 0, top=1).drop("output").rows() == [
        ("age", 54, None, 3, 1, 1, 4),
        ("(other)", None, None, -1.5, 5, 4, 2.5),
    ]


def test_a_top_frames_own_line_joins_the_fold():
    why = long({"a": [1], "b": [2], "(other)": [None]}, {"a": [2], "b": [1], "(other)": [9]})
    assert wf.waterfall(why, 0)["feature"].to_list() == ["a", "b", "(other)"]
    assert wf.waterfall(why, 0, top=1)["feature", "contribution"].rows() == [
        ("a", 2),
        ("(other)", 10),
    ]


def test_a_waterfall_of_interactions_names_both_features():
    steps = wf.waterfall(pairs(), 0, top=2)
    assert steps["feature", "other", "other_value", "end"].rows() == [
        ("a", "a", 1, 5),
        ("a", "c", 100, 2),
        ("(other)", None, None, 5.5),
    ]


@pytest.mark.parametrize(
    ("why", "remedy"),
    [
        (people().filter(pl.col("feature") != "pay"), "keep all their features"),
        (people(method="lime").with_columns(base=0.0), "with shap instead"),
        (people().with_columns(prediction=None), "don't sum"),
    ],
)
def test_values_that_do_not_sum_make_no_waterfall(why, remedy):
    with pytest.raises(wf.WhyframeError, match=remedy):
        wf.waterfall(why, 0)


@pytest.mark.parametrize("row", [4, -1, "0", 0.5, [0], 2**70])
def test_an_unknown_row_is_refused(row):
    with pytest.raises(wf.WhyframeError, match=r"no row.*such as 0, 1, 2, 3"):
        wf.waterfall(people(), row)


@pytest.mark.parametrize(
    "ids",
    [
        pl.Series(["ann", "bo", "cy", "di"]),
        pl.Series(["ann", "bo", "cy", "di"], dtype=pl.Categorical),
        pl.Series(["ann", "bo", "cy", "di"], dtype=pl.Enum(["di", "cy", "bo", "ann"])),
        pl.Series([date(2020, 1, day) for day in (1, 2, 3, 4)]),
        pl.Series([2**62 + at for at in range(4)]),
    ],
)
def test_rows_are_named_by_any_id(ids):
    why = people().with_columns(row=ids.gather(people()["row"]))
    assert wf.waterfall(why, ids[3])["end"][-1] == 5
    assert wf.compare(why, ids.gather([3, 1]))["row"].unique(maintain_order=True).to_list() == [
        ids[3],
        ids[1],
    ]
    with pytest.raises(wf.WhyframeError, match="no row 'eve'"):
        wf.waterfall(why, "eve")


def test_compare_names_the_features_on_which_rows_differ_most():
    view = wf.compare(people(), [2, 0], top=2)
    assert view["row", "feature", "contribution", "difference"].rows() == [
        (2, "age", 0, 0),
        (2, "job", 1, 0),
        (2, "(other)", -2, 0),
        (0, "age", 3, 3),
        (0, "job", -2, -3),
        (0, "(other)", 0.5, 2.5),
    ]


@pytest.mark.parametrize("top", [1, 2, None])
@pytest.mark.parametrize("bases", [0, 1])
def test_differences_sum_to_that_of_the_predictions(top, bases):
    why = people().with_columns(pl.col("base", "prediction") + bases * pl.col("row"))
    predictions = dict(why["row", "prediction"].rows())
    view = wf.compare(why, [3, 0, 1], top=top)
    assert dict(view.group_by("row").agg(pl.col("difference").sum()).rows()) == {
        row: predictions[row] - predictions[3] for row in (3, 0, 1)
    }
    assert ("(base)" in view["feature"]) == bool(bases)


@pytest.mark.parametrize(
    ("why", "rows", "message"),
    [
        (people(), [0], "two or more"),
        (people(), 0, "two or more"),
        (people(), [1, 1], "different rows"),
        (people(), [0, 9], "no row 9"),
        (people().filter(pl.col("contribution") != 0), [0, 3], "a line for 'job', 'pay'"),
        (people().with_columns(output=pl.col("row")), [0, 1], "different outputs"),
    ],
)
def test_rows_that_cannot_be_compared_are_refused(why, rows, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.compare(why, rows)
