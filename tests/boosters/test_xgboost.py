import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb
from hypothesis import given, settings
from hypothesis import strategies as st

import oracles
import whyframe as wf
from boosters.dumps import (
    assert_enumerated,
    assert_predicts,
    awkward_table,
    matrix,
    with_edges,
    xgboost_forest,
)
from versions import needs

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

VERSION = tuple(map(int, xgb.__version__.split(".")[:2]))
SMALL = {"n_jobs": 1, "max_depth": 3, "tree_method": "hist"}
SINGLE = 2e-5
EDGES = [np.nan, 0.0, -0.0, -0.5, -1e-60, -1, 0.7, 1 - 1e-12, 31, 32, 2.0**24, 1e10]
FRAME, TARGET = awkward_table(1)
TABLE = FRAME.to_pandas()
CLASSES = np.digitize(TARGET, np.quantile(TARGET, [0.3, 0.6]))
PAIR = np.column_stack([TARGET, CLASSES + 1])


def data(frame=FRAME, target=None):
    names, types = frame.columns, ["q", "q", "c", "q"]
    return xgb.DMatrix(
        matrix(frame), target, feature_names=names, feature_types=types, enable_categorical=True
    )


def sources(model, folder):
    for name in ("model.json", "model.ubj"):
        model.save_model(folder / name)
        yield folder / name
    yield model


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10_000),
    method=st.sampled_from(["hist", "approx"]),
    classes=st.sampled_from([1, 3]),
    parallel=st.sampled_from([1, 2]),
    one_hot=st.sampled_from([1, 50]),
)
def test_fitted_models_agree_with_xgboost_and_enumeration(seed, method, classes, parallel, one_hot):
    frame, target = awkward_table(seed)
    params = {"tree_method": method, "num_parallel_tree": parallel, "max_cat_to_onehot": one_hot}
    if classes > 1:
        target = np.digitize(target, [0, 1])
        params |= {"objective": "multi:softprob", "num_class": classes}
    booster = xgb.train(SMALL | params | {"subsample": 0.8}, data(frame, target), 2)
    explainer, rows = wf.Explainer(booster), with_edges(frame, EDGES)
    assert_predicts(explainer, rows, booster.predict(data(rows), output_margin=True), SINGLE)
    seen = matrix(rows).astype(np.float32).astype(float)
    seen[seen[:, 2] < 0, 2] = -1
    assert_enumerated(explainer, rows, xgboost_forest(booster, classes, parallel), seen, SINGLE)


def case(objective, target, unit, since=(0, 0), **params):
    skip = pytest.mark.skipif(since > VERSION, reason="needs a newer XGBoost")
    return pytest.param({"objective": objective, **params}, target, unit, marks=skip, id=objective)


QUANTILES = "prediction" if VERSION < (3, 4) else "score"
VECTORS = {"multi_strategy": "multi_output_tree"}


@pytest.mark.parametrize(
    ("params", "target", "unit"),
    [
        case("reg:squarederror", TARGET, "prediction"),
        case("reg:squarederror", PAIR, "prediction"),
        case("reg:squarederror", PAIR, "prediction", (3, 2), **VECTORS),
        case("reg:squarederror", TARGET, "prediction", booster="dart", rate_drop=0.5, one_drop=1),
        case("reg:squarederror", TARGET, "prediction", base_score=-3.25),
        case("reg:squaredlogerror", np.exp(TARGET), "prediction"),
        case("reg:pseudohubererror", TARGET, "prediction"),
        case("reg:absoluteerror", TARGET, "prediction"),
        case("reg:quantileerror", TARGET, "prediction", quantile_alpha=0.3),
        case("reg:quantileerror", TARGET, QUANTILES, quantile_alpha=[0.1, 0.45, 0.5, 0.9]),
        case("reg:expectileerror", TARGET, "prediction", (3, 4), expectile_alpha=0.8),
        case("reg:expectileerror", TARGET, "score", (3, 4), expectile_alpha=[0.1, 0.5, 0.9]),
        case(
            "reg:expectileerror", TARGET, "score", (3, 4), expectile_alpha=[0.1, 0.9], base_score=1
        ),
        case("reg:logistic", CLASSES / 2, "log-odds"),
        case("binary:logistic", TARGET > 2, "log-odds"),
        case("binary:logistic", TARGET > 99, "log-odds"),
        case("binary:logistic", TARGET > -99, "log-odds"),
        case("binary:logistic", TARGET > 2, "log-odds", base_score=0.99999),
        case("binary:logistic", PAIR > 1, "log-odds"),
        case("binary:logitraw", TARGET > 2, "log-odds"),
        case("binary:hinge", TARGET > 1, "score"),
        case("multi:softprob", CLASSES, "score", num_class=3),
        case("multi:softprob", CLASSES, "score", (3, 2), num_class=3, **VECTORS),
        *(case(name, np.exp(TARGET), "log") for name in ["count:poisson", "reg:gamma"]),
        *(case(name, np.exp(TARGET), "log") for name in ["reg:tweedie", "survival:cox"]),
        case("survival:aft", np.exp(TARGET), "log"),
        *(case(f"rank:{name}", TARGET > 1, "score") for name in ["pairwise", "ndcg", "map"]),
    ],
)
def test_every_objective_on_both_scales(params, target, unit, tmp_path):
    if params["objective"] == "reg:quantileerror" and VERSION < (2, 0):
        pytest.skip("quantiles came with XGBoost 2.0")
    training = xgb.DMatrix(TABLE, target)
    if params["objective"] == "survival:aft":
        training.set_info(label_lower_bound=target, label_upper_bound=2 * target)
    booster = xgb.train(SMALL | params, training, 3)
    for source in sources(booster, tmp_path):
        explainer = wf.Explainer(source)
        assert_predicts(explainer, FRAME, booster.predict(training, output_margin=True), SINGLE)
        assert_predicts(explainer, FRAME, booster.predict(training), SINGLE, "response")
        assert set(explainer.shap(FRAME.head(2))["scale"]) == {unit}


def squares(truth, predicted):
    return predicted - truth, np.ones(len(truth))


@pytest.mark.parametrize(
    ("kind", "params", "target", "outputs"),
    [
        (xgb.XGBClassifier, {}, 1 * (TARGET > 1), ["1"]),
        (xgb.XGBClassifier, {"objective": "multi:softmax"}, CLASSES, ["0", "1", "2"]),
        (xgb.XGBClassifier, {"objective": squares}, 1 * (TARGET > 1), ["1"]),
        (xgb.XGBClassifier, {}, PAIR > 1, ["0", "1"]),
        (xgb.XGBRFClassifier, {}, CLASSES, ["0", "1", "2"]),
        (xgb.XGBRFRegressor, {}, TARGET, ["prediction"]),
        (xgb.XGBRegressor, {"objective": squares}, TARGET, ["prediction"]),
        (xgb.XGBRegressor, {"objective": "binary:logistic"}, TARGET > 1, ["prediction"]),
        (xgb.XGBRegressor, {"missing": 0}, TARGET, ["prediction"]),
        (xgb.XGBRegressor, {"n_estimators": 0}, TARGET, ["prediction"]),
    ],
)
def test_estimators(kind, params, target, outputs):
    model = kind(**{"n_estimators": 3, **SMALL, **params}).fit(TABLE, target)
    explainer = wf.Explainer(model)
    assert explainer.outputs == outputs
    expected = getattr(model, "predict_proba", model.predict)(TABLE).reshape(len(TABLE), -1)
    assert_predicts(explainer, FRAME, expected[:, -len(outputs) :], SINGLE, "response")
    oracles.assert_sums(explainer.shap(FRAME))


def test_a_ranker():
    model = xgb.XGBRanker(n_estimators=3, **SMALL).fit(TABLE, CLASSES, group=[20] * 6)
    assert_predicts(wf.Explainer(model), FRAME, model.predict(TABLE), SINGLE)


def test_only_an_estimator_and_its_file_stop_at_the_best_round(tmp_path):
    model = xgb.XGBClassifier(early_stopping_rounds=3, learning_rate=1, **SMALL)
    model.fit(TABLE[:60], CLASSES[:60], eval_set=[(TABLE[60:], CLASSES[60:])], verbose=False)
    booster = model.get_booster()
    best, whole = (
        model.predict(TABLE, output_margin=True),
        booster.predict(xgb.DMatrix(TABLE), output_margin=True),
    )
    assert np.abs(best - whole).max() > 0.1
    for owner, expected in ((model, best), (booster, whole)):
        for source in sources(owner, tmp_path):
            assert_predicts(wf.Explainer(source), FRAME, expected, SINGLE)


def test_the_check_is_silent_on_extreme_rows_and_thousands_of_trees(capfd):
    model = xgb.XGBRegressor(n_estimators=5000, learning_rate=0.001, max_depth=1, n_jobs=1)
    model.fit(matrix(FRAME)[:30], TARGET[:30] + 1000)
    rows = with_edges(FRAME, [np.inf, -np.inf, 1e300, -1e300, np.nan])
    with warnings.catch_warnings(action="error"):
        explainer = wf.Explainer(model)
        explainer.shap(rows)
    assert capfd.readouterr() == ("", "")
    assert_predicts(explainer, rows, model.predict(matrix(rows)), 1e-4)


def fit_on_labels(labels, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(-1, len(labels), 200)
    table = pd.DataFrame({"label": pd.Categorical.from_codes(codes, labels), "x": rng.random(200)})
    model = xgb.XGBRegressor(n_estimators=6, enable_categorical=True, **SMALL)
    model.fit(table, rng.normal(size=len(labels) + 1)[codes] + table["x"])
    cells = [None if code < 0 else labels[code] for code in codes]
    return model, pl.DataFrame({"label": cells, "x": table["x"].to_numpy()}), model.predict(table)


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "", "a", "NA"],
        ["Zürich", "Oslo", "São Paulo", "Accra"],
        ["Köln", "Oslo"],
        ["Oslo", "Malmö"],
        [30, -10, 2**40],
        np.array([200, 3, 100], np.uint8),
    ],
)
@needs("xgboost", (3, 1))
def test_stored_labels(labels, tmp_path):
    model, frame, expected = fit_on_labels(labels)
    is_text = frame["label"].dtype == pl.String
    dtypes = [pl.String, pl.Categorical, pl.Enum([*sorted(labels), "unused"])] if is_text else []
    for source in sources(model, tmp_path):
        for dtype in dtypes or [pl.Int64, pl.Float64, pl.String]:
            assert_predicts(wf.Explainer(source), frame.cast({"label": dtype}), expected, SINGLE)
    unseen = frame.with_columns(label=pl.lit("Cairo" if is_text else 7))
    with pytest.raises(wf.WhyframeError, match=r"'label' has the level ('Cairo'|7)"):
        wf.Explainer(model).shap(unseen)


@pytest.mark.parametrize("labels", [["東京", "大阪", "京都", "札幌"], ["éa", "b", "c"]])
@needs("xgboost", (3, 1))
def test_labels_that_old_versions_cut_are_right_or_asked_for(labels):
    model, frame, expected = fit_on_labels(labels)
    if VERSION < (3, 4):
        with pytest.raises(wf.WhyframeError, match="categories="):
            wf.Explainer(model).shap(frame)
    else:
        assert_predicts(wf.Explainer(model), frame, expected, SINGLE)
    assert_predicts(wf.Explainer(model, categories={"label": labels}), frame, expected, SINGLE)
    with pytest.raises(wf.WhyframeError, match="categories= gives"):
        wf.Explainer(model, categories={"label": labels[::-1]})


@needs("xgboost", (3, 1))
def test_a_model_fitted_on_an_enum():
    labels = ["Zürich", "東京", "Oslo"]
    frame = pl.DataFrame({"city": pl.Series(labels * 20, dtype=pl.Enum(labels))})
    model = xgb.XGBRegressor(n_estimators=3, enable_categorical=True, **SMALL)
    model.fit(frame, [1, 5, 2] * 20)
    assert_predicts(wf.Explainer(model), frame.cast(pl.String), model.predict(frame), SINGLE)


def test_categories_give_a_model_of_codes_its_labels():
    booster = xgb.train(SMALL, data(target=TARGET), 3)
    labels = [f"shop {code}" for code in range(40)]
    named = FRAME.with_columns(code="shop " + pl.col("code").cast(pl.Int64).cast(pl.String))
    explainer = wf.Explainer(booster, categories={"code": labels})
    for frame in (named, FRAME):
        assert_predicts(explainer, frame, booster.predict(data()), SINGLE)


def test_gblinear_is_a_black_box(tmp_path):
    model = xgb.XGBClassifier(booster="gblinear", n_estimators=3, n_jobs=1).fit(TABLE, TARGET > 1)
    explainer = wf.Explainer(model, FRAME.head(9))
    assert_predicts(explainer, FRAME, model.predict(TABLE, output_margin=True), SINGLE)
    oracles.assert_sums(explainer.shap(FRAME.tail(3)), SINGLE)
    for source in sources(model, tmp_path):
        with pytest.raises(wf.WhyframeError, match=r"gblinear.*background"):
            wf.Explainer(source).shap(FRAME)


def test_an_estimator_with_its_own_predict_is_refused():
    class Logged(xgb.XGBRegressor):
        def predict(self, rows):
            return np.expm1(super().predict(rows))

    with pytest.raises(wf.WhyframeError, match="its own predict"):
        wf.Explainer(Logged(n_estimators=2).fit(TABLE, TARGET)).shap(FRAME)


def test_a_booster_is_refused_only_if_its_own_predict_differs():
    class Shifted(xgb.Booster):
        def predict(self, *args, **options):
            return super().predict(*args, **options) + self.shift

    booster = Shifted(model_file=xgb.train(SMALL, data(target=TARGET), 2).save_raw("ubj"))
    booster.shift = 0
    assert_predicts(wf.Explainer(booster), FRAME, booster.predict(data()), SINGLE)
    booster.shift = 1
    with pytest.raises(wf.WhyframeError, match="its own predict"):
        wf.Explainer(booster).shap(FRAME)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (xgb.XGBClassifier, "not fitted"),
        (xgb.Booster, "not fitted"),
        (data, "DMatrix is not a fitted XGBoost model"),
    ],
)
def test_what_is_no_model_is_refused(make, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.Explainer(make())
