import pickle

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

import oracles
import whyframe as wf
from monitoring.definitions import NAMES, booster, explainer_of, repeated, table
from oracles import problems
from whyframe.models import links

TRAIN, BACKGROUND, ROWS = table(200, 0), table(12, 1), table(5, 2)

OF_NUMBERS = {
    None: lambda y, p: (y - p) ** 2,
    "mae": lambda y, p: abs(y - p),
    "poisson": lambda y, p: 2 * (y * np.log(max(y, 1e-300) / p) - y + p),
}
OF_CLASSES = {
    None: lambda y, p: -np.log(p[:, y].clip(2**-52, 1 - 2**-52)),
    "brier": lambda y, p: ((np.eye(p.shape[1])[y] - p) ** 2).sum(1) / (1 + (p.shape[1] == 2)),
    "accuracy": lambda y, p: p.argmax(axis=1) != y,
}


def check(why, names, loss_of, rows, truth, background, members=None, weights=None):
    """`loss_of` maps one label and a matrix of rows to their losses."""
    players = range(len(names))
    for at, (row, label) in enumerate(zip(rows, truth, strict=True)):
        game = oracles.background_game(
            lambda x, label=label: loss_of(label, x), row, background, members, weights
        )
        lines = why.filter(row=at)
        assert_allclose(oracles.wide(lines, names)[0], oracles.shapley(game, players), atol=1e-7)
        assert lines["base"][0] == pytest.approx(game(()))
        assert lines["prediction"][0] == pytest.approx(game(players))
    assert why["std_error"].is_null().all()
    assert set(why["scale"]) == {"loss"}


@given(problem=problems(widths=(1,)), probability=st.booleans())
def test_trees_equal_the_definition(problem, probability):
    rng = np.random.default_rng(0)
    truth, weights = rng.integers(2, size=len(problem.rows)), rng.random(len(problem.background))
    background = oracles.as_frame(problem.background).with_columns(w=weights)
    link = links.LOGIT if probability else links.IDENTITY
    explainer, names = explainer_of(problem, background, link, weight="w")

    def loss_of(label, rows):
        margin = oracles.predict(problem.forest, rows)[:, 0]
        return np.logaddexp(0, margin) - label * margin if probability else (label - margin) ** 2

    why = explainer.loss_shap(oracles.as_frame(problem.rows), truth)
    check(why, names, loss_of, problem.rows, truth, problem.background, problem.members, weights)


def as_pandas(rows):
    return oracles.as_frame(rows).to_pandas()


@pytest.mark.parametrize("loss", OF_CLASSES)
@pytest.mark.parametrize("target", ["high", "band"])
@pytest.mark.parametrize("kind", ["booster", "forest", "linear"])
def test_classifiers(kind, target, loss):
    forest = RandomForestClassifier(3, max_depth=3, random_state=0)
    model = booster(target)
    if kind != "booster":
        model = forest if kind == "forest" else LogisticRegression()
        model.fit(TRAIN[NAMES].to_pandas(), TRAIN[target].to_numpy())
    rows = ROWS.head(2)
    why = wf.Explainer(model, BACKGROUND).loss_shap(rows.to_pandas(), target, loss=loss)
    check(
        why,
        NAMES,
        lambda label, x: OF_CLASSES[loss](label, model.predict_proba(as_pandas(x))),
        rows[NAMES].to_numpy(),
        np.searchsorted(model.classes_, rows[target].to_numpy()),
        BACKGROUND[NAMES].to_numpy(),
    )
    assert set(why["output"]) == {"yes" if target == "high" else "(all)"}


@pytest.mark.parametrize("loss", [*OF_NUMBERS, lambda y, p: abs(y - p) ** 3])
def test_regressions(loss):
    model = PoissonRegressor().fit(TRAIN[NAMES].to_pandas(), TRAIN["w"])
    rows, function = ROWS.with_columns(w=pl.int_range(5)), OF_NUMBERS.get(loss, loss)
    check(
        wf.Explainer(model, BACKGROUND).loss_shap(rows, "w", loss=loss),
        NAMES,
        lambda label, x: function(label, model.predict(as_pandas(x))),
        rows[NAMES].to_numpy(),
        rows["w"].to_numpy(),
        BACKGROUND[NAMES].to_numpy(),
    )


def test_each_output_has_its_own_target():
    x, targets = TRAIN[NAMES].to_pandas(), ["y", "w"]
    model = LinearRegression().fit(x, TRAIN[targets].to_numpy())
    both = wf.Explainer(model, BACKGROUND, labels=targets).loss_shap(ROWS, targets)
    alone = wf.Explainer(LinearRegression().fit(x, TRAIN["w"]), BACKGROUND).loss_shap(ROWS, "w")
    assert_allclose(both.filter(output="w")["contribution"], alone["contribution"], atol=1e-9)


@pytest.mark.parametrize("trees", [True, False])
def test_sampling_weights_queries_and_options(trees):
    model = (
        booster("y") if trees else pl.col("x0") * pl.col("x1").sin() * pl.col("x2") + pl.col("x3")
    )
    background = table(40, 3)
    explainer = pickle.loads(pickle.dumps(wf.Explainer(model, background, weight="w")))
    exact = explainer.loss_shap(ROWS, "y", keep=["y", "band"])
    assert_frame_equal(
        wf.Explainer(model, repeated(background)).loss_shap(ROWS, "y", keep=["y", "band"]), exact
    )
    assert_frame_equal(explainer.loss_shap(ROWS.lazy(), "y", keep=["y", "band"]).collect(), exact)
    assert explainer.loss_shap(ROWS.clear(), "y").is_empty()

    sampled = explainer.loss_shap(ROWS, "y", method="sampling", budget=1_000 if trees else 300)
    gap = (sampled["contribution"] - exact["contribution"]).abs()
    assert (gap <= 6 * sampled["std_error"].fill_null(0) + 1e-4).all()
    oracles.assert_sums(sampled)
    top = explainer.loss_shap(ROWS.with_columns(key=pl.int_range(5) + 7), "y", top=1, id="key")
    assert top["row"].to_list() == [7, 7, 8, 8, 9, 9, 10, 10, 11, 11]
    oracles.assert_sums(top)


@pytest.mark.parametrize(
    ("rows", "target", "options", "words"),
    [
        (ROWS.with_columns(high=None), "high", {}, "missing"),
        (ROWS, "band", {}, "classes are"),
        (ROWS, "absent", {}, "lacks"),
        (ROWS, ["yes", "no"], {}, "2 values"),
        (ROWS.lazy(), ROWS["high"], {}, "LazyFrame"),
        (ROWS, "high", {"loss": "auc"}, "not a mean over rows"),
        (ROWS, "high", {"loss": lambda y, p: 1.0}, "a number for each row"),
        (ROWS, "high", {"keep": "absent"}, "lacks"),
    ],
)
def test_refusals(rows, target, options, words):
    with pytest.raises(wf.WhyframeError, match=words):
        wf.Explainer(booster("high"), BACKGROUND).loss_shap(rows, target, **options)


def test_it_needs_a_background():
    with pytest.raises(wf.WhyframeError, match="needs a background"):
        wf.Explainer(booster("y")).loss_shap(ROWS, "y")
