"""Partial dependence and ICE, against scikit-learn's brute force and against the definition."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.inspection import partial_dependence

import oracles
import whyframe as wf
from datasets import CITIES
from profiles.fitted import FRAME, NAMES, SMALL, TABLE, TARGET, fitted
from versions import needs
from whyframe.games import replaced
from whyframe.methods.profiles import dependence

COLUMNS = ["output", "feature", "value", "level", "scale", "prediction"]


def explainer(name="regressor", **options):
    return wf.Explainer(fitted(name)[0], FRAME.head(20), **options)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("term", [("score",), ("age",), ("age", "income")], ids=str)
@needs("sklearn", (1, 7))
def test_equals_scikit_learns_brute_force(name, term):
    grid = {"score": [-1.0, 0.1, 0.1001, 2.0], "age": [20, 45, 70], "income": [2e4, 5e4]}
    values = {feature: np.array(grid[feature], float) for feature in term}
    expected = partial_dependence(
        fitted(name)[0],
        TABLE,
        term,
        custom_values=values,
        method="brute",
        kind="both" if len(term) == 1 else "average",
    )
    own, features = explainer(name, scale="response"), [term if len(term) == 2 else term[0]]
    means = own.partial_dependence(FRAME, features, grid=grid)
    assert_allclose(means["prediction"], expected["average"].ravel(), atol=1e-12)
    curves = own.ice(FRAME, features, grid=grid)["prediction"].to_numpy().reshape(len(FRAME), -1)
    assert_allclose(curves.mean(axis=0), means["prediction"], atol=1e-12)
    if len(term) == 1:
        assert_allclose(curves.ravel(), expected["individual"].swapaxes(0, 1).ravel(), atol=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_levels_and_cohorts_equal_the_definition(name):
    own = explainer(name)
    data = FRAME.with_columns(old=pl.when(pl.col("age") > 30).then(pl.col("age") > 60))
    found = own.partial_dependence(data, "city", by="old")
    assert found.columns == ["old", *COLUMNS]
    assert found["old"].unique(maintain_order=True).to_list() == [False, True, None]
    assert found["level"][:5].to_list() == sorted(CITIES)
    for old, output, _, _, city, _, prediction in found.iter_rows():
        rows = data.filter(pl.col("old").eq_missing(old)).with_columns(city=pl.lit(city))
        assert prediction == pytest.approx(own.predict(rows)[output].mean(), abs=1e-12)


@given(oracles.problems(rows=(1, 63, 130)), st.data())
def test_drawn_trees_equal_the_definition(problem, data):
    own = wf.Explainer(oracles.tree_model(problem.forest, problem.columns, problem.width))
    at = data.draw(
        st.lists(st.integers(0, problem.columns - 1), min_size=1, max_size=2, unique=True)
    )
    term, frame = [tuple(f"x{column}" for column in at)], oracles.as_frame(problem.rows)
    grid = [np.nan, -np.inf, -0.5, 0.0, 0.25, 0.5, 1.0, 2.0, 3.0, 40.0]
    expected = []
    for point in np.stack(np.meshgrid(*[grid] * len(at), indexing="ij"), -1).reshape(-1, len(at)):
        rows = problem.rows.copy()
        rows[:, at] = point
        expected.append(oracles.predict(problem.forest, rows))
    curves = np.transpose(expected, (1, 2, 0))
    assert_allclose(own.ice(frame, term, grid=grid)["prediction"], curves.ravel(), atol=1e-12)
    means = own.partial_dependence(frame, term, grid=grid)["prediction"]
    assert_allclose(means, curves.mean(axis=0).ravel(), atol=1e-12)


@pytest.mark.parametrize("name", ["binary", "black box"])
def test_parts_and_blocks_change_nothing(name, monkeypatch):
    own = explainer(name, scale="response")
    calls = [
        lambda: own.partial_dependence(FRAME, "age", grid=5),
        lambda: own.ice(FRAME, "age", grid=5),
        lambda: own.permutation_importance(FRAME, fitted(name)[1], repeats=3),
    ]
    expected = [call() for call in calls]
    monkeypatch.setattr(dependence, "_ROWS_A_PART", 170)
    monkeypatch.setattr(dependence, "_NUMBERS_A_ROW", 100_000)
    monkeypatch.setattr(replaced, "_SCORES_A_BLOCK", 700)
    monkeypatch.setattr(replaced, "_CELLS_A_CALL", 1500)
    monkeypatch.setattr(
        "whyframe.models.trees.TreeModel.parts", lambda *_: [slice(99), slice(99, None)]
    )
    for call, frame in zip(calls, expected, strict=True):
        assert_frame_equal(call(), frame)


def test_many_tiles_of_rows():
    own, data = explainer("binary"), FRAME.sample(9_001, with_replacement=True, seed=0)
    expected = own.predict(data.with_columns(age=33))["yes"]
    assert_allclose(own.ice(data, "age", grid=[33])["prediction"], expected, atol=1e-12)
    found = own.partial_dependence(data, "age", grid=[33])["prediction"]
    assert found.item() == pytest.approx(expected.mean())


def test_the_first_class_mirrors_the_second():
    for scale, total in (("raw", 0), ("response", 1)):
        found = explainer("binary", scale=scale, outputs=["no", "yes"]).partial_dependence(
            FRAME, "age"
        )
        assert_allclose(
            found["prediction"].to_numpy().reshape(2, -1).sum(axis=0), total, atol=1e-12
        )


def test_grids_are_values_of_the_data():
    own = explainer()
    for feature in ("age", "score"):
        points = own.partial_dependence(FRAME, feature, grid=9)["value"]
        expected = np.quantile(FRAME[feature].drop_nulls(), np.linspace(0, 1, 9), method="nearest")
        assert points.to_list() == expected.tolist()
    mostly_zero = FRAME.with_columns(score=pl.col("score").clip(1.2) - 1.2)
    points = own.partial_dependence(mostly_zero, "score", grid=10)["value"]
    assert points.n_unique() == 10
    assert points.is_sorted()
    assert own.partial_dependence(FRAME, "age", grid=[30.5, None])["value"].to_list() == [
        30.5,
        None,
    ]


def test_codes_are_levels_and_show_their_labels():
    coded = FRAME.with_columns(pl.col("city").cast(pl.Enum(CITIES)).to_physical())
    model = LGBMRegressor(**SMALL).fit(coded.to_pandas(), TARGET, categorical_feature=["city"])
    assert wf.Explainer(model).partial_dependence(coded, "city", grid=2)["level"].to_list() == list(
        "01234"
    )
    own = wf.Explainer(model, categories={"city": CITIES})
    found = own.partial_dependence(coded, "city")
    assert found["level"].to_list() == CITIES
    assert_frame_equal(own.partial_dependence(coded, "city", grid=CITIES), found)


def test_dates_booleans_and_awkward_names():
    days = pl.date_range(date(2024, 1, 1), date(2024, 1, 9), eager=True)
    data = pl.DataFrame({"*": days, "^a$": [True, False, None] * 3, "key_0": range(9)})
    own = wf.Explainer(
        lambda rows: rows["*"].dt.day() + 10 * rows["^a$"].cast(int).alias("").fill_null(1), data
    )
    found = own.partial_dependence(data, ["*", "^a$"], grid=2)
    assert found["level"].to_list() == ["2024-01-01", "2024-01-09", "false", "true", None]
    assert_allclose(found["prediction"], [1 + 20 / 3, 9 + 20 / 3, 5, 15, 15])
    assert own.partial_dependence(data, "key_0", grid=2, by=["^a$", "*"]).height == 18
    assert_allclose(own.ale(data, "*", bins=2)["effect"], [-4, 0, 4])
    assert own.ale(data, "^a$").sort("level")["effect"].to_list() == pytest.approx(
        [10 / 3, -20 / 3, 10 / 3]
    )


def test_ice_carries_columns_and_centres():
    data = FRAME.head(4).with_columns(name=pl.Series(list("abcd")))
    own = explainer(groups={"money": ["income", "score"]})
    plain = own.ice(data, ["age", ("income", "city")], grid=3, id="name", keep="city")
    pair = ["other", "other_value", "other_level"]
    assert plain.columns == ["row", "city", *COLUMNS[:4], *pair, *COLUMNS[4:]]
    assert plain.filter(feature="age")["row"].to_list() == list("aaabbbcccddd")
    centred = (
        own.ice(data.lazy(), "age", grid=3, centre=True)["prediction"].to_numpy().reshape(4, 3)
    )
    curves = plain.filter(feature="age")["prediction"].to_numpy().reshape(4, 3)
    assert_allclose(centred, curves - curves[:, :1])


@pytest.mark.parametrize(
    ("data", "features", "options", "message"),
    [
        (FRAME, "Age", {}, "'Age' is not a feature.*'age', 'income'"),
        (FRAME, "money", {}, "is a group.*'income', 'score'"),
        (FRAME, [], {}, "Give a name"),
        (FRAME, [("age", "age")], {}, "two different"),
        (FRAME, [("age", "income", "score")], {}, "two different"),
        (FRAME, "age", {"grid": 1}, "2 or more"),
        (FRAME, "age", {"grid": []}, "one or more values"),
        (FRAME, "age", {"grid": ["old"]}, "values that 'age' could hold"),
        (FRAME, "age", {"grid": {"agee": 5}}, "'agee' is not a feature"),
        (FRAME, [("age", "score")], {"grid": range(1001)}, "the most is 1,000,000"),
        (FRAME, "age", {"by": "sex"}, "'sex', which the data lacks"),
        (FRAME.with_columns(level=1), "age", {"by": "level"}, "has already"),
        (FRAME.clear(), "age", {}, "no rows"),
        (FRAME.with_columns(score=pl.lit(None, pl.Float64)), "score", {}, "no values"),
        (
            FRAME[[0] * 1001].with_columns(city=pl.int_range(1001).cast(str)),
            "city",
            {},
            "1,001 levels",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(data, features, options, message):
    own = explainer(groups={"money": ["income", "score"]})
    with pytest.raises(wf.WhyframeError, match=message):
        own.partial_dependence(data, features, **options)


@pytest.mark.parametrize("name", ["binary", "one-hot tree", "black box"])
def test_one_row_gets_a_whole_curve_from_the_background(name):
    model, features = fitted(name)[0], ["age", "city", ("score", "city")]
    among_all = wf.Explainer(model).ice(FRAME, features, grid=6).filter(row=0)
    assert_frame_equal(wf.Explainer(model, FRAME).ice(FRAME[:1], features, grid=6), among_all)


def test_a_curve_of_one_point_is_refused():
    model = fitted("regressor")[0]
    for own in (wf.Explainer(model), wf.Explainer(model, FRAME[:1])):
        for feature in ("age", "city"):
            with pytest.raises(wf.WhyframeError, match=f"'{feature}' has only one value.*grid="):
                own.ice(FRAME[:1], feature)
        assert own.ice(FRAME, "age", grid=4).height == 4 * len(FRAME)


@pytest.mark.parametrize("features", ["age", ["age", ("income", "score")]])
def test_no_rows_have_no_curves(features):
    own, options = explainer("multiclass"), {"grid": [1, 2], "keep": "city"}
    expected = own.ice(FRAME[:2], features, **options).clear()
    assert_frame_equal(own.ice(FRAME[:0], features, **options), expected)
