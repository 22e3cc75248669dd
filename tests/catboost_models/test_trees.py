"""Trees of every shape and loss, against CatBoost's predictions and against enumeration."""

import json
import pickle
import subprocess
import sys
import warnings

import catboost
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import oracles
import whyframe as wf
from datasets import customers

FRAME, TARGET = customers(300)
NUMERIC = FRAME.drop("city")
TIERS = np.array(["low", "mid", "high"])[np.digitize(TARGET, [-0.5, 0.8])]


def oracle_trees(path, width):
    """The trees of a JSON file of numeric features, read by their borders."""
    model = json.loads(path.read_text())
    features = model["features_info"]["float_features"]

    def join(split, left, right):
        at = split["float_feature_index"]
        missing_left = features[at]["nan_value_treatment"] != "AsTrue"
        border, covers = float(np.float32(split["border"])), (left[1], right[1])
        return oracles.Split(at, border, missing_left, covers, left[0], right[0]), sum(covers)

    def nested(node):
        if "split" in node:
            return join(node["split"], nested(node["left"]), nested(node["right"]))
        return np.ones(width) * node["value"], node["weight"]

    def oblivious(tree):
        level = list(
            zip(np.reshape(tree["leaf_values"], (-1, width)), tree["leaf_weights"], strict=True)
        )
        for split in tree["splits"] or []:
            level = [join(split, *level[at : at + 2]) for at in range(0, len(level), 2)]
        return level[0]

    trees = [
        *map(nested, model.get("trees", [])),
        *map(oblivious, model.get("oblivious_trees", [])),
    ]
    return [tree for tree, _ in trees]


@settings(max_examples=15)
@given(
    seed=st.integers(0, 1000),
    policy=st.sampled_from(["SymmetricTree", "Depthwise", "Lossguide"]),
    depth=st.sampled_from([1, 3, 7]),
    nan_mode=st.sampled_from(["Min", "Max"]),
    width=st.sampled_from([1, 2]),
)
def test_drawn_models_equal_enumeration(library, saved, seed, policy, depth, nan_mode, width):
    rng = np.random.default_rng(seed)
    train = rng.choice([-1.5, 0.0, 0.1, 1.0, 2.0, 7.0], (60, 3))
    target = rng.normal(size=(60, width)) + train[:, :width] * (train[:, 2:] > 0)
    train[rng.random(60) < 0.2, 0] = np.nan
    model = library.fit(
        oracles.as_frame(train),
        target.squeeze(),
        pool={"weight": rng.random(60)},
        iterations=3,
        depth=depth,
        grow_policy=policy,
        nan_mode=nan_mode,
        loss_function="RMSE" if width == 1 else "MultiRMSE",
    )
    rows = rng.choice([*oracles.VALUES, 1.5, 4.5, 4.5 + 1e-9], (12, 3))
    frame, path = oracles.as_frame(rows), saved(model, "json")
    forest, single = oracle_trees(path, width), rows.astype(np.float32).astype(float)
    expected = oracles.shapley(
        lambda known: sum(oracles.expectation(tree, single, known) for tree in forest), range(3)
    )
    for source in (model, path, saved(model, "cbm")):
        explainer = wf.Explainer(source)
        assert_allclose(explainer.predict(frame), library.raw(model, frame), atol=1e-12)
        why = explainer.shap(frame)
        oracles.assert_sums(why)
        for at, output in enumerate(explainer.outputs):
            found = oracles.wide(why.filter(output=output), frame.columns)
            assert_allclose(found, expected[..., at].T, atol=1e-12)


PAIR = np.column_stack([TARGET, -TARGET * NUMERIC["age"].to_numpy()])
GROUPS = {"group_id": np.arange(300) // 10}


@pytest.mark.parametrize(
    ("kind", "loss", "target", "scale", "outputs", "response"),
    [
        ("Regressor", "MAE", TARGET, "prediction", ["prediction"], "RawFormulaVal"),
        ("Regressor", "Poisson", np.abs(TARGET), "log", ["prediction"], "Exponent"),
        (
            "Regressor",
            "Tweedie:variance_power=1.5",
            np.abs(TARGET),
            "log",
            ["prediction"],
            "Exponent",
        ),
        ("Regressor", "MultiRMSE", PAIR, "prediction", ["0", "1"], "RawFormulaVal"),
        (
            "Regressor",
            "MultiQuantile:alpha=0.1,0.9",
            TARGET,
            "prediction",
            ["0", "1"],
            "RawFormulaVal",
        ),
        (
            "Regressor",
            "RMSEWithUncertainty",
            TARGET,
            "score",
            ["mean", "variance"],
            "RMSEWithUncertainty",
        ),
        ("Regressor", "Cox", TARGET, "score", ["prediction"], "RawFormulaVal"),
        (
            "Classifier",
            "Logloss",
            np.where(TARGET > 0, "yes", "no"),
            "log-odds",
            ["yes"],
            "Probability",
        ),
        ("Classifier", "Logloss", TARGET > 0, "log-odds", ["true"], "Probability"),
        ("Classifier", "Logloss", np.where(TARGET > 0, 7.0, 2.0), "log-odds", ["7"], "Probability"),
        ("Classifier", "CrossEntropy", 1 / (1 + np.exp(TARGET)), "log-odds", ["1"], "Probability"),
        (
            "Classifier",
            "Focal:focal_alpha=0.3;focal_gamma=2",
            (TARGET > 0) * 1,
            "log-odds",
            ["1"],
            "Probability",
        ),
        ("Classifier", "MultiClass", TIERS, "score", ["high", "low", "mid"], "Probability"),
        ("Classifier", "MultiClass", (TARGET > 0) * 5, "score", ["5"], "Probability"),
        (
            "Classifier",
            "MultiClassOneVsAll",
            TIERS,
            "log-odds",
            ["high", "low", "mid"],
            "Probability",
        ),
        ("Classifier", "MultiLogloss", (PAIR > 0) * 1, "log-odds", ["0", "1"], "Probability"),
        ("Ranker", "YetiRank", (TARGET > 0) * 1, "score", ["prediction"], "RawFormulaVal"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_loss_has_its_link(library, saved, kind, loss, target, scale, outputs, response):
    pool = GROUPS if kind == "Ranker" else None
    model = library.fit(FRAME, target, f"CatBoost{kind}", pool, loss_function=loss)
    form = "cbm" if np.ndim(target) == 2 else "json"
    expected = library.raw(model, FRAME, response)[:, -len(outputs) :]
    for source in (model, saved(model, form)):
        explainer = wf.Explainer(source)
        assert explainer.outputs == outputs
        assert_allclose(explainer.predict(FRAME, scale="response"), expected, rtol=1e-6)
        why = explainer.shap(FRAME.head(5))
        assert why["scale"][0] == scale
        oracles.assert_sums(why)


def test_json_that_lost_tables_is_refused(library, saved):
    cuts = ["Borders:TargetBorderCount=1", "Borders:TargetBorderCount=4"]
    for target, options in ((PAIR, {"loss_function": "MultiRMSE"}), (TARGET, {"simple_ctr": cuts})):
        model = library.fit(FRAME, target, iterations=30, **options)
        assert_allclose(wf.Explainer(model).predict(FRAME), library.raw(model, FRAME))
        with pytest.raises(wf.WhyframeError, match=r"Save it as \.cbm"):
            wf.Explainer(saved(model, "json"))


def test_a_sum_of_classifiers_is_a_classifier(library):
    parts = [library.fit(NUMERIC, TIERS, "CatBoostClassifier", depth=depth) for depth in (2, 3)]
    model = catboost.sum_models(parts, [0.5, 0.5])
    found = wf.Explainer(model).predict(NUMERIC, scale="response")
    assert found.columns == ["high", "low", "mid"]
    assert_allclose(found, library.raw(model, NUMERIC, "Probability"), atol=1e-6)


def test_classes_keep_a_declared_order_and_skip_those_never_seen(library):
    names = ["mid", "never", "low", "high"]
    model = library.fit(NUMERIC, TIERS, "CatBoostClassifier", class_names=names)
    found = wf.Explainer(model).predict(NUMERIC, scale="response")
    expected = dict(zip(model.classes_, model.predict_proba(library.pool(NUMERIC)).T, strict=True))
    assert {"mid", "low", "high"} <= set(found.columns)
    for column in found:
        assert_allclose(column, expected[column.name], atol=1e-6)

    codes = np.digitize(TARGET, [-0.5, 0.8]) * 2
    model = library.fit(NUMERIC, codes, "CatBoostClassifier", classes_count=6)
    found = wf.Explainer(model).predict(NUMERIC, scale="response")
    assert found.columns == ["0", "2", "4"]
    assert_allclose(found, model.predict_proba(library.pool(NUMERIC))[:, ::2], atol=1e-6)


def test_an_objective_of_the_users_own(library):
    class Logistic:
        def calc_ders_range(self, scores, targets, weights):
            chances = 1 / (1 + np.exp(-np.array(list(scores))))
            return [(targets[at] - p, -p * (1 - p)) for at, p in enumerate(chances)]

    options = {"loss_function": Logistic(), "eval_metric": "Logloss", "iterations": 2}
    with warnings.catch_warnings(action="ignore"):  # Of numba, if that is not installed.
        model = library.fit(NUMERIC, (TARGET > 0) * 1, "CatBoostClassifier", **options)
    found = wf.Explainer(model).predict(NUMERIC, scale="response")["1"]
    assert_allclose(found, model.predict_proba(library.pool(NUMERIC))[:, 1])


@pytest.mark.parametrize("form", ["json", "cbm"])
def test_edited_models(library, saved, form):
    scaled, shrunk, dropped = (library.fit(FRAME, TARGET) for _ in range(3))
    scaled.set_scale_and_bias(2.5, [-4.0])
    shrunk.shrink(3)
    dropped.shrink(1)
    dropped.drop_unused_features()
    summed = catboost.sum_models([library.fit(FRAME, TARGET), library.fit(FRAME, -TARGET)], [1, 3])
    stumps = library.fit(FRAME, TARGET, depth=0)
    monotone = library.fit(FRAME, TARGET, monotone_constraints={"age": 1}, depth=6)
    for model in (scaled, shrunk, dropped, summed, stumps, monotone):
        expected = model.predict(library.pool(FRAME))
        for source in (model, saved(model, form)):
            assert_allclose(wf.Explainer(source).predict(FRAME).to_series(), expected, atol=1e-12)
            oracles.assert_sums(wf.Explainer(source).shap(FRAME.head(20)))


def test_a_model_without_names_takes_columns_by_position(library):
    rows = NUMERIC.with_columns(unused=pl.lit(1.0))
    model = catboost.CatBoostRegressor(4, verbose=0, thread_count=1, allow_writing_files=False)
    explainer = wf.Explainer(model.fit(rows.to_numpy(), TARGET))
    assert explainer.features is None
    assert_allclose(explainer.predict(rows).to_series(), model.predict(rows.to_numpy()))


def test_fitting_the_object_again_leaves_the_explainer_alone(library):
    model = library.fit(FRAME, TARGET)
    explainer, expected = wf.Explainer(model), library.raw(model, FRAME)
    model.fit(library.pool(FRAME, -TARGET))
    assert_allclose(explainer.predict(FRAME), expected)
    assert_allclose(pickle.loads(pickle.dumps(explainer)).predict(FRAME), expected)


def test_files_need_no_library(library, saved):
    model = library.fit(FRAME, TARGET)
    row = FRAME.head(1)
    script = (
        "import sys; sys.modules['catboost'] = None; import polars as pl, whyframe as wf\n"
        f"row = pl.DataFrame({row.to_dicts()})\n"
        "for path in sys.argv[1:]: print(wf.Explainer(path).predict(row).item())"
    )
    paths = [saved(model, form) for form in ("json", "cbm")]
    done = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, check=True)
    assert_allclose([*map(float, done.stdout.split())], [library.raw(model, row).item()] * 2)


def test_text_features_are_a_black_box_or_refused(library, saved):
    notes = np.where(TARGET > 0, "good payer on time", "late again no answer")
    frame = NUMERIC.with_columns(note=pl.Series(notes))
    pool = {"categorical": [], "text_features": ["note"]}
    model = library.fit(frame, TARGET > 0, "CatBoostClassifier", pool, iterations=3)
    for source in (model, saved(model, "cbm")):
        with pytest.raises(wf.WhyframeError, match=r"'note'.*without text_features"):
            wf.Explainer(source)
    found = wf.Explainer(model, frame.head(20)).predict(frame).to_series()
    assert_allclose(found, model.predict(library.pool(frame, **pool), "RawFormulaVal"), atol=1e-9)


def test_what_is_no_fitted_model_is_refused(library):
    with pytest.raises(wf.WhyframeError, match="not fitted"):
        wf.Explainer(catboost.CatBoostRegressor())
    with pytest.raises(wf.WhyframeError, match="Pool is not"):
        wf.Explainer(library.pool(FRAME))
    with pytest.raises(wf.WhyframeError, match="final_ctr_computation_mode"):
        wf.Explainer(library.fit(FRAME, TARGET, final_ctr_computation_mode="Skip"))


def test_a_model_without_counts_needs_a_background(library, saved):
    path = saved(library.fit(NUMERIC, TARGET), "json")
    expected = wf.Explainer(path, NUMERIC).shap(NUMERIC.head(3))
    model = json.loads(path.read_text())
    for tree in model["oblivious_trees"]:
        del tree["leaf_weights"]
    path.write_text(json.dumps(model))
    with pytest.raises(wf.WhyframeError, match="needs a background"):
        wf.Explainer(path)
    found = wf.Explainer(path, NUMERIC).shap(NUMERIC.head(3))
    assert_allclose(found["contribution"], expected["contribution"], atol=1e-12)


def test_a_subclass_must_predict_what_its_trees_do(library):
    class Scaled(catboost.CatBoostRegressor):
        def predict(self, data):
            return self.factor * super().predict(data)

    model = library.fit(FRAME, TARGET)
    expected, model.__class__, model.factor = library.raw(model, FRAME), Scaled, 1
    assert_allclose(wf.Explainer(model).predict(FRAME), expected)
    model.factor = 2
    with pytest.raises(wf.WhyframeError, match="its own predict"):
        wf.Explainer(model).predict(FRAME)
