import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whyframe as wf
from views.made import crowd, long, pairs, people, shuffled
from whyframe.views.auto_color import Spread


def test_each_row_is_paired_with_its_own_colour():
    view = wf.dependence(shuffled(people()), "age", color="job")
    assert view.drop("output", "level", "color_value").rows() == [
        (0, 54, 3, "job", "cook"),
        (1, 20, -1, "job", None),
        (2, None, 0, "job", "cook"),
        (3, 31, 4, "job", "nurse"),
    ]


def test_a_row_whose_colour_was_filtered_out_stays():
    why = people().filter((pl.col("feature") != "pay") | (pl.col("row") != 1))
    assert wf.dependence(why, "age", color="pay")["color_value"].to_list() == [1.5, None, 3, 4]


def test_without_a_colour_nothing_is_paired():
    view = wf.dependence(pl.concat([people(), people()]), "job", color=None)
    assert (view.height, view["color"].count()) == (8, 0)


@pytest.mark.parametrize(("feature", "partner"), [("x", "side"), ("town", "z"), ("side", None)])
@pytest.mark.parametrize("rows", [300, 5_000])
def test_auto_finds_what_explains_the_spread(feature, partner, rows):
    view = wf.dependence(crowd(rows), feature)
    assert set(view["color"]) == {partner}
    assert_frame_equal(wf.dependence(shuffled(crowd(rows)), feature), view)


def test_auto_is_not_fooled_by_many_levels_or_large_numbers():
    rng = np.random.default_rng(0)
    weak, noise = rng.normal(size=(2, 400))
    values = {"a": [0] * 400, "id": list(map(str, np.arange(400) // 2)), "time": 1.7e12 + weak}
    why = long(values, {"a": weak + 2 * noise, "id": noise, "time": noise})
    assert wf.dependence(why, "a")["color"][0] == "time"


def test_auto_sees_an_effect_of_being_missing():
    noise, other = np.random.default_rng(0).normal(size=(2, 400))
    gaps = np.arange(400) % 2
    values = {"a": [0] * 400, "gappy": [None if gap else 1.0 for gap in gaps], "other": other}
    why = long(values, {"a": gaps + other / 4, "gappy": noise, "other": noise})
    assert wf.dependence(why, "a")["color"][0] == "gappy"


def test_each_output_gets_its_own_colour():
    z = crowd().filter(feature="z")["value"]
    second = crowd(output="b").with_columns(contribution=pl.concat([z] * 5))
    view = wf.dependence(pl.concat([crowd(output="a"), second]), "x")
    assert set(view["output", "color"].rows()) == {("a", "side"), ("b", "z")}


@pytest.mark.parametrize("candidate", ["x", "side"])
def test_the_score_is_the_mean_adjusted_r2_of_least_squares(candidate):
    why = crowd(1_000).with_columns(pl.col("value").abs())
    followed, values = why.filter(feature="town"), why.filter(feature=candidate)
    followed = followed.with_columns(
        pl.col("contribution") + values["value"].fill_null(values["level"].eq_missing("left"))
    )
    number = values["value"].to_numpy()
    design = np.column_stack(
        [
            np.ones(1_000),
            np.nan_to_num(number),
            np.isnan(number),
            values["level"].eq_missing("left"),
        ]
    )
    expected = 0
    for _, town in followed.with_row_index().group_by("level"):
        target, regressors = town["contribution"].to_numpy(), design[town["index"]]
        fit, _, rank, _ = np.linalg.lstsq(regressors, target, rcond=None)
        unexplained = np.sum((target - regressors @ fit) ** 2) / (town.height - rank)
        expected += town.height / 1_000 * (1 - unexplained / target.var(ddof=1))
    assert Spread(followed, []).score(values) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("feature", "color", "expected"),
    [
        ("a", None, [(1, 4, None, None), (2, -4, None, None)]),
        ("a", "a", [(1, 4, None, None), (2, -4, None, None)]),
        ("a", "b", [(1, 2, "b", 10), (2, -2, "b", 20)]),
        ("b", "a", [(10, 2, "a", 1), (20, -2, "a", 2)]),
        ("a", "auto", [(1, -3, "c", 100), (2, 3, "c", 200)]),
    ],
)
def test_interactions_give_a_main_effect_or_one_pair(feature, color, expected):
    view = wf.dependence(pairs(), feature, color=color)
    assert view["value", "contribution", "color", "color_value"].rows() == expected


@pytest.mark.parametrize(
    ("why", "feature", "color", "message"),
    [
        (people(), "agee", "auto", "no feature 'agee'.*'age', 'job', 'pay'.*mean 'age'"),
        (people(), "age", "sex", "no feature 'sex'"),
        (people(), 0, None, "no feature 0"),
        (pairs(), "b", "c", "no tree joins.*'a', 'b'"),
    ],
)
def test_an_unknown_feature_is_refused(why, feature, color, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.dependence(why, feature, color=color)
