"""Functions, expressions and estimators as black boxes."""

import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.mixture import GaussianMixture
from sklearn.multioutput import MultiOutputClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, OneClassSVM

import datasets
import whyframe as wf
from oracles import assert_sums, shapley, wide

PEOPLE, TARGET = datasets.customers(120)
NUMBERS = PEOPLE.select(
    pl.col("age", "income", "score").fill_null(0) / pl.col("age", "income", "score").std()
)
TWO, THREE = np.where(TARGET > 0, "yes", "no"), np.digitize(TARGET, [-0.5, 1])
RULE = (
    pl.col("age") * pl.col("score").fill_null(3) * (pl.col("city") == "Lima")
    + pl.col("income").log()
)


def prepared(*steps):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), ["city"]), remainder=numbers)
    return make_pipeline(columns, *steps)


def definition(predict, row, background):
    """Mixes Python values, so it shares no code with the library."""

    def worth(known):
        mixed = {name: [row[name][0]] * background.height for name in known}
        return np.mean(predict(pl.DataFrame(background.to_dict(as_series=False) | mixed)), axis=0)

    return shapley(worth, background.columns)


@pytest.mark.parametrize(
    "model",
    [
        RULE,
        lambda frame: RULE,
        lambda frame: frame.select(RULE),
        lambda frame: frame.lazy().select(RULE),
        lambda frame: frame.select(RULE).to_series().to_list(),
        lambda frame: frame.select(RULE).to_pandas().iloc[:, 0],
        lambda frame: frame.select(RULE).to_numpy().squeeze(),
    ],
)
def test_a_function_may_return_any_kind_of_column(model):
    background, row = PEOPLE[10:16], PEOPLE.filter(city="Lima")[0]
    why = wf.Explainer(model, background).shap(row)
    expected = definition(lambda frame: frame.select(RULE).to_numpy()[:, 0], row, background)
    np.testing.assert_allclose(wide(why, PEOPLE.columns)[0], expected, atol=1e-12)
    assert why.select("output", "scale", "method").unique().rows() == [
        ("prediction", "prediction", "exact")
    ]


@pytest.mark.parametrize(
    ("model", "labels"),
    [
        ([RULE.alias("a"), (-RULE).alias("b")], ["a", "b"]),
        ({"a": RULE, "b": -RULE}, ["a", "b"]),
        (pl.struct(a=RULE, b=-RULE), ["a", "b"]),
        ([RULE, -1.0 * RULE + 0], ["age", "literal"]),
        ([RULE, -RULE], ["0", "1"]),
        (pl.concat_arr(RULE, -RULE), ["0", "1"]),
        (lambda frame: frame.select(a=RULE, b=-RULE).to_pandas(), ["a", "b"]),
        (lambda frame: frame.select(a=RULE, b=-RULE).to_dict(), ["a", "b"]),
    ],
)
def test_several_outputs(model, labels):
    explainer = wf.Explainer(model, PEOPLE[:8])
    first, second = explainer.shap(PEOPLE[8:10]).partition_by("output")
    assert explainer.outputs == labels
    np.testing.assert_allclose(first["contribution"], -second["contribution"], atol=1e-12)
    assert first["contribution"].abs().sum() > 0


def test_outputs_share_their_model_calls_and_their_draws():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(90, 12)))
    scored = []

    def model(frame):
        scored.append(frame.height)
        return np.tanh(frame.to_numpy().reshape(-1, 3, 4).prod(axis=2))

    explainer = wf.Explainer(model, table[1:])
    scored.clear()
    every = explainer.shap(table[:1], budget=900)
    assert 800 < sum(scored) <= 900
    assert_frame_equal(explainer.shap(table[:1], budget=900, output=1), every.filter(output="1"))


def test_an_expressions_features_are_the_columns_that_it_reads():
    assert wf.Explainer(pl.col("score") * pl.col("age"), NUMBERS).features == ["age", "score"]
    assert wf.Explainer(pl.sum_horizontal(pl.all()), NUMBERS).features == NUMBERS.columns


def test_hybrid_rows_keep_every_type_null_and_level():
    table = pl.DataFrame(
        {
            "*": pl.Series([1, None, 3], dtype=pl.Int8),
            "^big$": [2**62, 2**62 + 1, -5],
            "single": pl.Series([0.5, np.nan, -0.0], dtype=pl.Float32),
            "gaps": [None, np.nan, 1.0],
            "flag": [True, None, False],
            "enum": pl.Series(["b", "a", None], dtype=pl.Enum(["z", "b", "a"])),
            "label": pl.Series(["x", None, ""], dtype=pl.Categorical),
            "day": [date(2020, 1, 1), None, date(1960, 5, 5)],
            "time": pl.Series([1, 2, 3]).cast(pl.Datetime("ns", "Europe/Oslo")),
            "money": [Decimal("1.50"), Decimal("2.25"), None],
            "list": [[1, 2], [], None],
            "struct": [{"a": 1}, {"a": None}, {"a": 2}],
        }
    )
    seen = []

    def same(column, cell):
        return column.alias("").eq_missing(cell.alias("")).cast(pl.Int32)

    def model(frame):
        """Counts the cells that equal the first row's."""
        seen.append(frame)
        return sum(same(own, table[own.name][:1]) for own in frame)

    explainer = wf.Explainer(model, table[1:])
    for method in (explainer.shap, explainer.break_down, explainer.neighbourhood_shap):
        why = method(table[:1])
        np.testing.assert_allclose(why["contribution"], 1.0)
    for column in pl.concat(seen):
        own = table[column.name]
        assert column.dtype == own.dtype
        assert sum(same(column, own[at : at + 1]).sum() for at in range(3)) == len(column)


@pytest.mark.parametrize(
    ("own", "other", "dtype"),
    [
        (pl.Series([2]), pl.Series([0.5]), pl.Float64),
        (pl.Series([0.5]), pl.Series([2]), pl.Float64),
        (pl.Series([300]), pl.Series([2], dtype=pl.Int8), pl.Int64),
        (pl.Series(["a"]), pl.Series(["b"], dtype=pl.Enum(["b", "a"])), pl.Enum(["b", "a"])),
        (pl.Series(["new"]), pl.Series(["b"], dtype=pl.Enum(["b", "a"])), pl.String),
        (pl.Series(["a"], dtype=pl.Enum(["a"])), pl.Series(["b"]), pl.String),
        (pl.Series([None]), pl.Series(["b"]), pl.String),
        (pl.Series([date(2020, 1, 1)]), pl.Series([datetime(2021, 1, 1, 5)]), pl.Datetime("us")),
    ],
)
def test_the_datas_types_may_differ_from_the_backgrounds(own, other, dtype):
    seen = []
    explainer = wf.Explainer(
        lambda frame: seen.append(frame) or frame["k"], pl.DataFrame({"^x$": other, "k": 0})
    )
    explainer.shap(pl.DataFrame({"^x$": own, "k": 1}))
    assert seen[-1].dtypes[0] == dtype
    assert set(seen[-1].rows()) == {(own.cast(dtype)[0], 0), (other.cast(dtype)[0], 1)}


def test_model_calls_are_large_but_bounded():
    table, heights = pl.DataFrame(np.random.default_rng(0).normal(size=(140, 10))), []
    explainer = wf.Explainer(lambda frame: heights.append(frame.height) or frame[:, 0], table[:100])
    heights.clear()
    explainer.shap(table[100:], budget=5000)
    assert max(heights) == 32_768
    assert len(heights) <= 8


def test_exact_skips_features_that_tie():
    row = pl.DataFrame(np.zeros((1, 60)))
    background, heights = pl.DataFrame(np.eye(60)[:3].cumsum(axis=0)), []
    explainer = wf.Explainer(lambda f: heights.append(f.height) or f.sum_horizontal(), background)
    heights.clear()
    why = explainer.shap(row, method="exact")
    assert sum(heights) == 1 + 0 + 2 + 6
    np.testing.assert_allclose(why["contribution"], -background.mean().to_numpy()[0])


@pytest.mark.parametrize(
    ("model", "target", "raw", "units"),
    [
        (KNeighborsClassifier(), TWO, "predict_proba", ("probability", "probability")),
        (KNeighborsClassifier(), THREE, "predict_proba", ("probability", "probability")),
        (LogisticRegression(), TWO, "decision_function", ("log-odds", "probability")),
        (LogisticRegression(), THREE, "decision_function", ("score", "probability")),
        (SVC(), THREE, "decision_function", ("score", "score")),
        (OneClassSVM(), None, "decision_function", ("score", "score")),
        (GaussianMixture(3, random_state=0), None, "predict_proba", ("probability",) * 2),
        (Ridge(), np.c_[TARGET, THREE], "predict", ("prediction", "prediction")),
    ],
)
def test_estimators_on_both_scales(model, target, raw, units):
    pipeline = prepared(PCA(3), model).fit(PEOPLE.to_pandas(), target)
    background, row = PEOPLE[20:24], PEOPLE[:1]
    methods = (raw, "predict_proba" if hasattr(pipeline, "predict_proba") else raw)
    for scale, method, unit in zip(("raw", "response"), methods, units, strict=True):
        explainer = wf.Explainer(pipeline, background, scale=scale)
        why = explainer.shap(row.select(reversed(PEOPLE.columns)))
        predict = getattr(pipeline, method)
        expected = definition(lambda f, p=predict: p(f.to_pandas()), row, background).reshape(4, -1)
        last = why.filter(output=explainer.outputs[-1])
        np.testing.assert_allclose(wide(last, PEOPLE.columns)[0], expected[:, -1], atol=1e-9)
        assert set(why["scale"]) == {unit}
        assert_sums(why)


def test_either_class_and_each_rows_own():
    model = KNeighborsClassifier().fit(NUMBERS.to_numpy(), TWO)
    explainer, rows = wf.Explainer(model, NUMBERS.to_numpy()[:10]), NUMBERS.to_numpy()[10:20]
    yes, no = explainer.shap(rows), explainer.shap(rows, output="no", dtype=pl.Float32)
    np.testing.assert_allclose(no["contribution"], -yes["contribution"], atol=1e-7)
    np.testing.assert_allclose(no["prediction"], 1 - yes["prediction"])
    own = explainer.shap(rows, output="predicted", top=1).unique("row").sort("row")
    assert own["output"].to_list() == model.predict(rows).tolist()


def test_several_targets_of_classes():
    flags = MultiOutputClassifier(LogisticRegression()).fit(NUMBERS, np.c_[THREE > 0, THREE > 1])
    found = wf.Explainer(flags, NUMBERS[:5]).predict(NUMBERS).to_numpy()
    np.testing.assert_allclose(found.T, [own[:, 1] for own in flags.predict_proba(NUMBERS)])
    mixed = KNeighborsClassifier().fit(NUMBERS, np.c_[THREE, THREE > 1])
    assert wf.Explainer(mixed, NUMBERS[:5]).outputs == ["0=0", "0=1", "0=2", "1=0", "1=1"]


def test_an_estimators_own_method_gets_the_form_of_its_fitting():
    model = LogisticRegression().fit(NUMBERS, TWO)
    rows = NUMBERS.select(reversed(NUMBERS.columns))
    expected = wf.Explainer(model, rows[:5], scale="response").shap(rows[5:8])
    assert_frame_equal(wf.Explainer(model.predict_proba, rows[:5]).shap(rows[5:8]), expected)


@pytest.mark.parametrize("model", [Ridge(), SVR()])
def test_a_model_fitted_on_codes_takes_their_labels(model):
    labels = NUMBERS.with_columns(PEOPLE["city"])
    codes = labels.with_columns(pl.col("city").cast(pl.Enum(datasets.CITIES)).to_physical())
    model.fit(codes.to_pandas(), TARGET)
    first, second = (
        wf.Explainer(model, own[:5], categories={"city": datasets.CITIES}).shap(own[5:8])
        for own in (labels, codes)
    )
    assert_frame_equal(first, second)
    assert first.filter(feature="city")["level"].to_list() == labels["city"][5:8].to_list()
    np.testing.assert_allclose(first["prediction"][::4], model.predict(codes[5:8].to_pandas()))


def test_columns_that_a_pipeline_drops_may_be_absent():
    columns = make_column_transformer((StandardScaler(), ["age", "income"]))
    model = make_pipeline(columns, SVR()).fit(PEOPLE.to_pandas(), TARGET)
    found = wf.Explainer(model, PEOPLE[:5, :2]).shap(PEOPLE[5:8, :3])
    expected = wf.Explainer(model, PEOPLE[:5]).shap(PEOPLE[5:8])
    np.testing.assert_allclose(found["contribution"], expected["contribution"], atol=1e-12)


def test_a_function_names_the_columns_of_arrays_by_features():
    explainer = wf.Explainer(lambda f: f["a"] - f["b"], np.zeros((1, 2)), features=["a", "b"])
    assert explainer.shap(np.array([[3, 2]]))["contribution"].to_list() == [3, -2]


def test_any_object_that_predicts():
    class Tariff:
        def predict(self, frame):
            return frame["age"] * frame["income"]

    why = wf.Explainer(Tariff(), NUMBERS[:5]).shap(NUMBERS[5:8])
    assert (why.filter(feature="score")["contribution"] == 0).all()
    assert_sums(why)


def test_boosters_that_are_not_sums_of_leaves():
    from lightgbm import LGBMClassifier
    from xgboost import XGBClassifier

    table = PEOPLE.to_pandas().astype({"city": pd.CategoricalDtype(datasets.CITIES)})
    leaves = LGBMClassifier(linear_tree=True, n_estimators=4, n_jobs=1, verbose=-1).fit(table, TWO)
    for model in (leaves, leaves.booster_):
        why = wf.Explainer(model, PEOPLE[:6]).shap(PEOPLE[6:9]).unique("row").sort("row")
        np.testing.assert_allclose(why["prediction"], leaves.predict(table[6:9], raw_score=True))
        assert set(why["scale"]) == {"log-odds"}
    with pytest.raises(wf.WhyframeError, match=r"(?i)linear.*needs a background"):
        wf.Explainer(leaves).shap(PEOPLE)
    with pytest.raises(wf.WhyframeError, match=r"(?i)does not apply.*linear"):
        wf.Explainer(leaves, PEOPLE).shap(PEOPLE, method="tree")

    lines = XGBClassifier(booster="gblinear", n_estimators=5, n_jobs=1).fit(NUMBERS, THREE)
    for model in (lines, lines.get_booster()):
        explainer = wf.Explainer(model, NUMBERS[:6])
        np.testing.assert_allclose(
            explainer.predict(NUMBERS, scale="response"), lines.predict_proba(NUMBERS), atol=1e-6
        )
        assert_sums(explainer.shap(NUMBERS[6:9]), 1e-5)


@pytest.mark.parametrize(
    ("model", "table", "target"),
    [
        (Ridge(), NUMBERS, TARGET),
        (Ridge(fit_intercept=False), NUMBERS, np.c_[TARGET, THREE]),
        (LinearSVC(), NUMBERS, TWO),
        (make_pipeline(SplineTransformer(), Ridge()), NUMBERS, TARGET),
        (prepared(LogisticRegression()), PEOPLE, TWO),
        (prepared(LogisticRegression()), PEOPLE, THREE),
    ],
)
def test_the_closed_form_of_linear_models_equals_enumeration(model, table, target):
    model.fit(table.to_pandas(), target)
    explainer = wf.Explainer(model, table[:15], groups={"means": ["age", "income"]})
    linear, exact = explainer.shap(table[15:20]), explainer.shap(table[15:20], method="exact")
    assert set(linear["method"]) == {"linear"}
    assert_frame_equal(linear.drop("method"), exact.drop("method"), abs_tol=1e-10)
    assert_sums(explainer.neighbourhood_shap(table[15:20]))
    assert explainer.shap(table.clear()).schema == linear.schema


@pytest.mark.parametrize(
    ("model", "target", "scale", "reason"),
    [
        (LogisticRegression(), TWO, "response", "probability is not linear"),
        (PoissonRegressor(), THREE, "raw", "not the sums"),
        (make_pipeline(PCA(2), Ridge()), TARGET, "raw", "PCA mixes"),
        (KNeighborsClassifier(), TWO, "raw", "no coef_"),
    ],
)
def test_the_closed_form_is_kept_from_other_models(model, target, scale, reason):
    explainer = wf.Explainer(model.fit(NUMBERS, target), NUMBERS[:5], scale=scale)
    assert set(explainer.shap(NUMBERS[:1])["method"]) == {"exact"}
    with pytest.raises(wf.WhyframeError, match=reason):
        explainer.shap(NUMBERS[:1], method="linear")


def test_integer_categories_behind_an_encoder_are_levels():
    table = NUMBERS.with_columns(city=THREE)
    model = prepared(KNeighborsClassifier()).fit(table.to_pandas(), TWO)
    why = wf.Explainer(model, table[:5]).shap(table[:1])
    assert why.filter(feature="city").select("value", "level").row(0) == (None, str(THREE[0]))


def test_lazy_frames_expressions_and_pickles_give_the_same_values():
    model = prepared(KNeighborsClassifier()).fit(PEOPLE.to_pandas(), TWO)
    explainer, rows = wf.Explainer(model, PEOPLE[:12]), PEOPLE[12:24]
    calls = [
        lambda own, data: own.shap(data, budget=60),
        lambda own, data: own.shap(data, method="kernel"),
        lambda own, data: own.break_down(data),
        lambda own, data: own.neighbourhood_shap(data, bandwidth=[1, 2]),
    ]
    copy = pickle.loads(pickle.dumps(explainer))
    for call in calls:
        lazy = call(copy, rows.lazy()).collect()
        assert_frame_equal(lazy, call(explainer, rows), check_row_order=False)
    values = rows.lazy().select(explainer.expr.shap(budget=60).struct.unnest()).collect()
    np.testing.assert_allclose(values, wide(explainer.shap(rows, budget=60), PEOPLE.columns))


def test_trees_sample_only_the_pairs_that_are_too_large_on_the_response_scale():
    from lightgbm import LGBMClassifier

    table = np.random.default_rng(0).normal(size=(600, 18))
    model = LGBMClassifier(n_estimators=60, min_child_samples=3, n_jobs=1, verbose=-1)
    model.fit(table, table.sum(axis=1) > 0)
    # The first background row differs from the first row on all features, the other on a few.
    background = np.array([-table[0], np.r_[table[0, :14], table[1, 14:]]])
    explainer = wf.Explainer(model, background, scale="response")
    why, truth = (explainer.shap(table[:1], method=own) for own in ("auto", "exact"))
    assert set(why["method"]) == {"tree_background"}
    assert (why["std_error"] > 0).any()
    assert (
        (why["contribution"] - truth["contribution"]).abs() <= 4 * why["std_error"] + 1e-12
    ).all()
    assert_sums(why)
