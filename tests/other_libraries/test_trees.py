"""The trees of ngboost, gpboost, pyod, econml and scikit-optimize, with the real libraries."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

import whyframe as wf
from other_libraries.enumerated import assert_enumerated, made
from whyframe.models import black_box
from whyframe.models.composite import Composite
from whyframe.models.model import ReadOptions
from whyframe.models.trees import TreeModel

FEW = {"n_estimators": 4, "random_state": 0}


def ngboost(kind, distribution=None, **options):
    if distribution is not None:
        found = getattr(pytest.importorskip("ngboost.distns"), distribution)
        options["Dist"] = found(3) if distribution == "k_categorical" else found
    return made(f"ngboost.{kind}", learning_rate=0.3, verbose=False, **FEW, **options)


def gpboost(kind, **options):
    return made(f"gpboost.GPBoost{kind}", num_leaves=6, n_jobs=1, verbose=-1, **FEW, **options)


def positive(target):
    return np.ceil(np.abs(target)).astype(int)


def two(target):
    return np.digitize(target, [1.2])


def three(target):
    return np.digitize(target, [0.8, 2])


#: How to make each model, and its target.
SUMS = {
    "ngboost": (lambda: ngboost("NGBRegressor", col_sample=0.75), np.asarray),
    "ngboost Laplace": (lambda: ngboost("NGBRegressor", "Laplace"), np.asarray),
    "ngboost T": (lambda: ngboost("NGBRegressor", "TFixedDf"), np.asarray),
    "gpboost": (lambda: gpboost("Regressor"), np.asarray),
    "skopt forest": (lambda: made("skopt.learning.RandomForestRegressor", **FEW), np.asarray),
    "skopt extra": (lambda: made("skopt.learning.ExtraTreesRegressor", **FEW), np.asarray),
    "econml": (lambda: made("econml.grf.RegressionForest", n_jobs=1, **FEW), np.asarray),
    "econml, two targets": (
        lambda: made("econml.grf.RegressionForest", n_jobs=1, **FEW),
        lambda target: np.column_stack([target, target**2]),
    ),
}
LINKED = {
    **{
        f"ngboost {name}": (lambda name=name: ngboost("NGBRegressor", name), positive)
        for name in ("Exponential", "Gamma", "LogNormal", "Poisson")
    },
    "ngboost, two classes": (lambda: ngboost("NGBClassifier"), two),
    "ngboost, three classes": (lambda: ngboost("NGBClassifier", "k_categorical"), three),
    "gpboost poisson": (lambda: gpboost("Regressor", objective="poisson"), positive),
    "gpboost, two classes": (lambda: gpboost("Classifier"), lambda y: np.array(["n", "y"])[two(y)]),
    "gpboost, three classes": (lambda: gpboost("Classifier"), three),
    "pyod": (lambda: made("pyod.models.iforest.IForest", max_samples=32, **FEW), lambda _: None),
}


@pytest.fixture
def numbers(loans):
    table, target = loans
    codes = {name: table[name].astype("category").cat.codes for name in ("city", "job")}
    return table.assign(**codes).astype(float), target


def own_scores(model, scale):
    def scores(rows):
        if scale == "raw" and hasattr(model, "decision_function"):
            return model.decision_function(rows)
        if not hasattr(model, "predict_proba"):
            return model.predict(rows)
        shares = model.predict_proba(rows)
        return shares[:, 1] if shares.shape[1] == 2 else shares

    return scores


@pytest.mark.parametrize("name", SUMS | LINKED)
def test_the_trees_give_what_the_black_box_gave(numbers, name):
    (table, target), (make, labelled) = numbers, (SUMS | LINKED)[name]
    model = make().fit(table, labelled(target))
    rows, background = table.iloc[:2], table.iloc[10:18]
    called = black_box.read(model, ReadOptions(columns=list(table)))
    for scale in ("raw", "response"):
        explainer = wf.Explainer(model, background, scale=scale)
        why = explainer.shap(rows.iloc[:, ::-1])
        assert isinstance(explainer._subject.model, TreeModel if name in SUMS else Composite)
        assert_enumerated(why, own_scores(model, scale), rows, background)
        assert why["method"][0] == explainer.method == "tree_background"
        sampled = explainer.shap(rows, method="sampling")["contribution"]
        assert_allclose(sampled, why["contribution"], atol=0.05 * why["contribution"].abs().max())
        before = wf.Explainer(called, background, scale=scale).shap(rows)
        assert why["output", "scale"].equals(before["output", "scale"])


@pytest.mark.parametrize("name", SUMS)
def test_a_sum_needs_no_background_and_works_behind_steps(loans, name):
    (table, target), (make, labelled) = loans, SUMS[name]
    pipeline = make_pipeline(OrdinalEncoder(), make()).fit(table, labelled(target))
    why = pickle.loads(pickle.dumps(wf.Explainer(pipeline))).shap(table)
    assert why["method"].unique().to_list() == ["tree"]
    sums = (
        why.group_by("row", "output", maintain_order=True).agg("contribution", "base").sort("row")
    )
    totals = sums["contribution"].list.sum() + sums["base"].list.first()
    assert_allclose(totals, np.ravel(pipeline[-1].predict(pipeline[0].transform(table))), atol=1e-9)


def test_a_classifier_behind_steps(loans):
    table, target = loans
    pipeline = make_pipeline(OrdinalEncoder(), ngboost("NGBClassifier")).fit(table, two(target))
    explainer = wf.Explainer(pipeline, table.iloc[10:18])
    assert isinstance(explainer._subject.model, Composite)
    rows = table.iloc[:2]
    assert_enumerated(explainer.shap(rows), own_scores(pipeline, "raw"), rows, table.iloc[10:18])


def test_a_gpboost_booster_with_categories(loans):
    library = pytest.importorskip("gpboost")
    table = loans[0].astype({"city": "category", "job": "category"})
    settings = {"num_leaves": 6, "verbose": -1, "num_threads": 1, "min_data_per_group": 5}
    booster = library.train(settings, library.Dataset(table, loans[1].to_numpy()), 4)
    why = wf.Explainer(booster, table.iloc[10:18]).shap(table.iloc[:2], method="tree")
    assert_enumerated(why, booster.predict, table.iloc[:2], table.iloc[10:18])


def test_gpboost_with_random_effects_is_refused(numbers):
    library, (table, target) = pytest.importorskip("gpboost"), numbers
    effects = library.GPModel(group_data=table["city"].to_numpy())
    model = gpboost("Regressor").fit(table, target, gp_model=effects)
    with pytest.raises(wf.WhyframeError, match="has random effects"):
        wf.Explainer(model, table.head(5))


LEFT = {
    "no decision tree": lambda x, y: ngboost("NGBRegressor", Base=Ridge()).fit(x, y),
    "Nesterov": lambda x, y: gpboost("Regressor", use_nesterov_acc=True).fit(x, y),
    "CausalForest is not": lambda x, y: made("econml.grf.CausalForest", n_jobs=1, **FEW).fit(
        x, np.arange(len(x)) % 2, y
    ),
}


@pytest.mark.parametrize("reason", LEFT)
def test_what_is_no_function_of_sums_stays_a_black_box(numbers, reason):
    table, model = numbers[0], LEFT[reason](*numbers)
    explainer = wf.Explainer(model, table.iloc[10:14])
    assert_enumerated(
        explainer.shap(table.head(1)), model.predict, table.head(1), table.iloc[10:14]
    )
    with pytest.raises(wf.WhyframeError, match=reason):
        explainer.shap(table.head(1), method="tree")


def test_the_first_use_check_asks_the_library(numbers):
    table, target = numbers
    model = ngboost("NGBRegressor").fit(table, target)
    stock = model.pred_param
    model.pred_param = lambda *arguments: stock(*arguments) + 1
    with pytest.raises(wf.WhyframeError, match="whyframe's reading"):
        wf.Explainer(model).shap(table)
