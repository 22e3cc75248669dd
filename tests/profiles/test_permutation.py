"""Permutation importance, against scikit-learn and against the definition."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn import metrics
from sklearn.inspection import permutation_importance
from sklearn.svm import LinearSVC

import whyframe as wf
from profiles.fitted import FRAME, NAMES, PAID, TABLE, TARGET, fitted, prepared
from versions import needs


def explainer(name, **options):
    return wf.Explainer(fitted(name)[0], FRAME.head(20), **options)


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_scikit_learn(name):
    model, target = fitted(name)
    scoring = "neg_root_mean_squared_error" if target is TARGET else "neg_log_loss"
    theirs = permutation_importance(
        model, TABLE, target, scoring=scoring, n_repeats=10, random_state=0
    )
    ours = explainer(name).permutation_importance(FRAME, target)
    assert ours.columns == ["output", "feature", "importance", "std_error", "kind"]
    assert ours["importance"].is_sorted(descending=True)
    for _, feature, importance, error, _ in ours.iter_rows():
        draws = theirs.importances[FRAME.columns.index(feature)]
        assert abs(importance - draws.mean()) <= 4 * np.hypot(error, draws.std(ddof=1) / 10**0.5)


@pytest.mark.parametrize("name", NAMES)
def test_groups_share_a_shuffle(name):
    groups = {"pair": ("age", "city"), "income": ("income",), "score": ("score",)}
    own, seen = explainer(name, scale="response", groups=groups), []

    def loss(truth, predicted):
        seen.append(predicted.reshape(len(FRAME), -1))
        return len(seen)

    own.permutation_importance(FRAME, fitted(name)[1], loss=loss, repeats=1, seed=3)
    order = np.random.default_rng(3).permutation(len(FRAME))
    for found, columns in zip(seen, [(), *groups.values()], strict=True):
        shuffled = FRAME.with_columns(FRAME[column][order] for column in columns)
        assert_allclose(found, own.predict(shuffled), atol=1e-12)


def wrong_class(truth, chances):
    return 1 - metrics.accuracy_score(
        truth, np.array(["high", "low", "mid"])[chances.argmax(axis=1)]
    )


@pytest.mark.parametrize(
    ("name", "loss", "function"),
    [
        ("regressor", "rmse", metrics.root_mean_squared_error),
        ("regressor", "mse", metrics.mean_squared_error),
        ("regressor", "mae", metrics.mean_absolute_error),
        ("regressor", "r2", lambda *pair: 1 - metrics.r2_score(*pair)),
        ("binary", "log_loss", metrics.log_loss),
        ("binary", "auc", lambda *pair: 1 - metrics.roc_auc_score(*pair)),
        ("binary", "brier", lambda *pair: metrics.brier_score_loss(*pair, pos_label="yes")),
        ("multiclass", "log_loss", metrics.log_loss),
        pytest.param(
            "multiclass", "brier", metrics.brier_score_loss, marks=needs("sklearn", (1, 7))
        ),
        ("multiclass", "auc", lambda *pair: 1 - metrics.roc_auc_score(*pair, multi_class="ovr")),
        ("multiclass", "accuracy", wrong_class),
    ],
)
def test_named_losses_are_scikit_learns(name, loss, function):
    for kind in ("difference", "ratio"):
        named, own = (
            explainer(name).permutation_importance(
                FRAME, fitted(name)[1], loss=how, repeats=2, kind=kind
            )
            for how in (loss, function)
        )
        assert_frame_equal(named, own)


def test_spread_and_ratio_of_a_known_model():
    data = pl.DataFrame({"x": np.arange(1.0, 51), "idle": range(50), "y": np.arange(2.0, 52)})
    own = wf.Explainer(pl.col("x") + 0 * pl.col("idle"), data.drop("y"))
    rng = np.random.default_rng(0)
    shuffled = [1.0 + rng.permutation(50) for _ in range(10)]
    draws = np.array([metrics.mean_poisson_deviance(data["y"], x) for x in shuffled])
    draws /= metrics.mean_poisson_deviance(data["y"], data["x"])
    found = own.permutation_importance(data, "y", loss="poisson", kind="ratio")
    assert_allclose(found[:, 2:4], [[draws.mean(), draws.std(ddof=1) / 10**0.5], [1, 0]])
    assert own.permutation_importance(data, "y", repeats=1)["std_error"].to_list() == [None, None]
    with pytest.raises(wf.WhyframeError, match="ratio to it"):
        own.permutation_importance(data, "x", kind="ratio")


def test_targets_as_people_hold_them():
    own = explainer("binary")
    expected = own.permutation_importance(FRAME.with_columns(paid=PAID), "paid", repeats=2)
    assert expected["output"][0] == "yes"
    series = pd.Series(PAID, index=range(300, 0, -1))
    for target in (
        PAID.tolist(),
        PAID.astype(object),
        series,
        series.astype("category"),
        pl.Series(PAID),
    ):
        assert_frame_equal(own.permutation_importance(TABLE, target, repeats=2), expected)
    booster = wf.Explainer(fitted("binary")[0].booster_)
    found = booster.permutation_importance(FRAME.lazy(), PAID == "yes", repeats=2)
    assert_frame_equal(found.drop("output"), expected.drop("output"))
    assert not own.permutation_importance(FRAME, PAID, repeats=2, seed=1).equals(expected)


def test_each_output_has_its_own_target():
    data = FRAME.with_columns(a=pl.col("age") + 1, b=pl.col("income") + 1)
    model = [pl.col("age").alias("first"), pl.col("income").alias("second")]
    found = wf.Explainer(model, FRAME).permutation_importance(data, ["a", "b"])
    assert found.filter(pl.col("importance") > 0)[:, :2].rows() == [
        ("first", "age"),
        ("second", "income"),
    ]
    second = wf.Explainer(model, FRAME, outputs="second")
    for target in ("b", data["a", "b"].to_numpy()):
        assert_frame_equal(
            second.permutation_importance(data, target), found.filter(output="second")
        )
    with pytest.raises(wf.WhyframeError, match="a column for each"):
        wf.Explainer(model, FRAME).permutation_importance(data, "a")


def test_a_function_that_gives_probabilities():
    own = explainer("binary", scale="response")
    function = wf.Explainer(lambda rows: own.predict(rows)["yes"], FRAME)
    found = function.permutation_importance(FRAME, PAID == "yes", loss="log_loss")
    assert_allclose(found["importance"], own.permutation_importance(FRAME, PAID)["importance"])


def test_a_classifier_without_probabilities():
    own = wf.Explainer(prepared(LinearSVC()).fit(TABLE, PAID), FRAME)
    assert_frame_equal(
        own.permutation_importance(FRAME, PAID), own.permutation_importance(FRAME, PAID, loss="auc")
    )
    with pytest.raises(wf.WhyframeError, match=r"without probabilities.*'auc', 'accuracy'"):
        own.permutation_importance(FRAME, PAID, loss="log_loss")


def test_relatives_hide_each_other_on_adult(adult):
    train, test = adult.filter(split="train"), adult.filter(split="test")
    table = train.drop("income", "split").cast({pl.String: pl.Categorical}).to_pandas()
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(table, train["income"].to_numpy())
    alone = dict(
        wf.Explainer(model).permutation_importance(test, "income", repeats=3)[:, 1:3].rows()
    )
    assert {"capital_gain", "age"} <= set(list(alone)[:4])
    family = ["relationship", "marital_status"]
    grouped = wf.Explainer(model, groups={"family": family}).permutation_importance(
        test, "income", repeats=3
    )
    assert grouped.filter(feature="family")["importance"].item() > 1.3 * sum(
        alone[name] for name in family
    )


@pytest.mark.parametrize(
    ("name", "target", "options", "message"),
    [
        ("binary", PAID[:-1], {}, "299 values.*300 rows"),
        ("binary", "paid", {}, "'paid', which the data lacks.*'age'"),
        ("binary", [None, *PAID[1:]], {}, "missing"),
        ("binary", ["maybe", *PAID[1:]], {}, "'maybe'.*'no', 'yes'"),
        ("binary", PAID, {"loss": "rmse"}, "'log_loss', 'brier', 'auc', 'accuracy'"),
        ("binary", ["no"] * 300, {"loss": "auc"}, "two classes"),
        ("binary", PAID, {"repeats": 0}, "repeats="),
        ("binary", PAID, {"kind": "sum"}, "'difference', 'ratio'"),
        ("binary", PAID, {"loss": lambda truth, chances: chances}, "one finite number"),
        ("binary", object(), {}, "Give the name of a column"),
        ("regressor", TARGET * np.nan, {}, "missing"),
        ("regressor", PAID, {}, "predicts numbers"),
        ("regressor", TARGET, {"loss": "log_loss"}, "'rmse', 'mse'"),
        ("regressor", TARGET > 0, {"loss": "log_loss"}, "needs probabilities"),
        ("regressor", TARGET, {"loss": "poisson"}, "0 or more"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input(name, target, options, message):
    with pytest.raises(wf.WhyframeError, match=message):
        explainer(name).permutation_importance(FRAME, target, **options)


def test_renamed_classes_keep_their_own_names_in_the_target():
    model, target = fitted("binary")
    expected = wf.Explainer(model).permutation_importance(FRAME, target, repeats=2)["importance"]
    renamed = wf.Explainer(model, labels=["late", "paid"])
    for given in (target, np.where(target == "yes", "paid", "late")):
        found = renamed.permutation_importance(FRAME, given, repeats=2)
        assert found["importance"].equals(expected)
