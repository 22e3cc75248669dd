"""Bad input gets an error that names the remedy."""

import numpy as np
import polars as pl
import pytest
from sklearn.cluster import KMeans
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC

import whyframe as wf

TABLE = pl.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), schema=["a", "b", "c"])
WIDE = pl.DataFrame(np.random.default_rng(0).normal(size=(40, 1100)))
A, TOTAL = pl.col("a"), pl.sum_horizontal(pl.all())


class Labeller:
    classes_ = np.array([0, 1])

    def predict(self, frame):
        return (frame["a"] > 0).astype(int)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (42, "not a model"),
        (KNeighborsRegressor, "is a class"),
        (lambda frame: frame["a"][1:], r"shape \(15, 1\) for 16 rows"),
        (lambda frame: 1.0, "one number for each row"),
        (lambda frame: np.zeros((frame.height, 2, 2)), "one number for each row"),
        (lambda frame: [[0.0] * (at + 1) for at in range(frame.height)], "unequal lengths"),
        (lambda frame: None, "returned None"),
        (A.log(), r"NaN or null for the row \{'a': -"),
        (pl.when(A > 0).then(1), "NaN or null"),
        (A.abs() / 0, "returned inf"),
        (pl.when(A > 0).then(pl.lit("yes")).otherwise(pl.lit("no")), "Class labels"),
        (lambda frame: np.where(frame["a"] > 0, "1", "0"), "Class labels"),
        (lambda frame: np.where(frame["a"] > 0, "1", "0").astype(object), "Class labels"),
        (SVC().fit(TABLE, np.arange(40) % 2).predict, "gives labels"),
        (Labeller(), "gives labels"),
        (KMeans(2, n_init=1).fit(TABLE), "gives labels"),
        (SVC(decision_function_shape="ovo").fit(TABLE, np.arange(40) % 3), "pairs of classes"),
        (A / A.sum(), "own row alone"),
        (lambda frame: frame.sort("a")["b"], "keep the rows' order"),
        (pl.col("d"), "background lacks 'd'"),
    ],
)
def test_a_bad_model_is_refused_at_once(model, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.Explainer(model, TABLE)


@pytest.mark.parametrize(
    "model", [A, lambda frame: frame["a"], KNeighborsRegressor().fit(TABLE, TABLE["a"])]
)
@pytest.mark.parametrize("method", ["shap", "break_down", "neighbourhood_shap"])
def test_no_background(model, method):
    with pytest.raises(
        wf.WhyframeError, match=r"needs a background.*Explainer\(model, background\)"
    ):
        getattr(wf.Explainer(model), method)(TABLE)


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("shap", {"method": "tree"}, "not a sum of trees"),
        ("shap", {"method": "magic"}, "unknown"),
        ("shap", {"budget": 5}, "too small.*at least 21"),
        ("shap", {"budget": 0}, "whole number"),
        ("shap", {"budget": 1e5}, "whole number"),
        ("shap", {"seed": "x"}, "whole number"),
        ("shap", {"method": "kernel", "budget": 100}, "too small.*at least 241"),
        ("shap", {"method": "exact", "budget": 100}, "beyond the budget of 100"),
        ("break_down", {"order": ["a", "b"]}, "each of these once"),
        ("break_down", {"order": ["a", "b", "c", "a"]}, "each of these once"),
        ("break_down", {"order": 25}, "use orders="),
        ("break_down", {"order": ["a", "b", "c"], "orders": 2}, "not both"),
        ("break_down", {"orders": 0}, "whole number"),
        ("break_down", {"orders": 10**12}, "more than this machine"),
        ("neighbourhood_shap", {"bandwidth": 0}, "above 0"),
        ("neighbourhood_shap", {"bandwidth": [1, np.nan]}, "above 0"),
        ("neighbourhood_shap", {"bandwidth": "wide"}, "above 0"),
        ("neighbourhood_shap", {"bandwidth": []}, "empty list"),
    ],
)
def test_bad_options(method, options, message):
    with pytest.raises(wf.WhyframeError, match=message):
        getattr(wf.Explainer(TOTAL, TABLE), method)(TABLE, **options)


@pytest.mark.parametrize("columns", [22, 1100])
def test_too_much_work_is_refused_before_any_is_done(columns):
    heights = []
    table = WIDE[:, :columns]
    explainer = wf.Explainer(lambda frame: heights.append(frame.height) or frame[:, 0], table)
    with pytest.raises(wf.WhyframeError, match=r'limit of 33,554,432\. Use method="sampling"'):
        explainer.shap(table[:2], method="exact")
    with pytest.raises(wf.WhyframeError, match="beyond the limit"):
        explainer.shap(table[:2], budget=10**30)
    assert max(heights) <= 40


def test_types_that_cannot_be_mixed():
    explainer = wf.Explainer(A.cast(pl.Float64), TABLE)
    with pytest.raises(wf.WhyframeError, match="String in the data, but Float64 in the background"):
        explainer.shap(TABLE.cast(pl.String))


def test_nan_on_a_hybrid_row_names_that_row():
    explainer = wf.Explainer((A * pl.col("b")).sqrt(), pl.DataFrame({"a": [-1], "b": [-1]}))
    with pytest.raises(wf.WhyframeError, match=r"NaN or null for the row \{'a': 4, 'b': -1\}"):
        explainer.shap(pl.DataFrame({"a": [4], "b": [1]}))


def test_a_function_that_expects_pandas_gets_a_hint():
    with pytest.raises(AttributeError, match=r"rows\.to_pandas\(\)"):
        wf.Explainer(lambda rows: rows.a * 2, TABLE.to_pandas())


def test_the_models_own_exception_arrives_unchanged():
    failure = KeyError("mine")

    class Fussy:
        def predict(self, frame):
            if len(frame) > 40:
                raise failure
            return frame["a"]

    for model in (Fussy(), Fussy().predict):
        with pytest.raises(KeyError) as caught:
            wf.Explainer(model, TABLE).shap(TABLE)
        assert caught.value is failure


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (({"a": 1, "b": 1},), "lacks the coalition of 'a', 'b'"),
        (({("a", "b"): 1, ("b", "a"): 1},), "twice"),
        (({"a": 1, "b": 1}, ["a"]), "names 'b'"),
        ((pl.DataFrame({"worth": [1]}),), "one column of lists"),
        ((len,), "list of players"),
        ((len, ["a", "a"]), "repeats"),
        ((len, 3), "list of names"),
        ((lambda own: None, ["a"]), "finite number"),
        ((len, range(60_000)), "Choose one from 120,000"),
    ],
)
def test_bad_games(arguments, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.shapley_values(*arguments)


def test_frames_that_the_plot_cannot_draw():
    explainer = wf.Explainer(TOTAL, TABLE)
    why = explainer.break_down(TABLE[:2])
    for frame, row, message in [
        (explainer.shap(TABLE[:2]), 0, r"explainer.break_down\(data\)"),
        (why, None, "Name it with row="),
        (why, 5, "no row 5"),
        (why.clear(), None, "empty"),
        (why.filter(pl.col("feature") != "a"), 0, "don't sum"),
        (pl.concat([why, why]), 0, "several lines"),
    ]:
        with pytest.raises(wf.WhyframeError, match=message):
            wf.plot.break_down(frame, row)
