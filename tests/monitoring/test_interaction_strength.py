import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.ensemble import ExtraTreesRegressor

import oracles
import whyframe as wf
from monitoring import definitions
from monitoring.definitions import NAMES, booster, explainer_of, repeated, table
from oracles import problems
from whyframe.models import links


def check(found, names, expected):
    assert found.height == len(expected) * found["output"].n_unique()
    for (a, b), (interaction, joint) in expected.items():
        ours, theirs = pl.col("feature", "other").is_in([names[a], names[b]]), joint > 1e-20
        lines = found.filter(pl.all_horizontal(ours))
        assert_allclose(lines["strength"], np.sqrt(interaction), atol=1e-9)
        h2 = np.divide(interaction, joint, np.zeros(len(joint)), where=theirs)
        assert_allclose(lines["h2"], h2, atol=1e-9)


@given(problem=problems(rows=(1, 6, 40, 70)), weighted=st.booleans(), response=st.booleans())
def test_trees_equal_the_definition(problem, weighted, response):
    weights = np.random.default_rng(0).random(len(problem.rows)) if weighted else None
    explainer, names = explainer_of(
        problem,
        link=links.LOG,
        scale="response" if response else "raw",
        weight="w" if weighted else None,
    )

    def predict(rows):
        margins = oracles.predict(problem.forest, rows)
        return np.exp(margins) if response else margins

    found = explainer.interaction_strength(oracles.as_frame(problem.rows).with_columns(w=weights))
    check(found, names, definitions.variances(predict, problem.rows, problem.members, weights))


def test_thousands_of_thresholds():
    train, rows = table(1_500, 0), table(150, 1)[NAMES]
    model = ExtraTreesRegressor(2, random_state=0).fit(train[NAMES].to_numpy(), train["y"])
    found = wf.Explainer(model, features=NAMES).interaction_strength(rows)
    check(found, NAMES, definitions.variances(model.predict, rows.to_numpy(), [[0], [1], [2], [3]]))


def test_trees_use_every_row_and_whole_weights_equal_repeated_rows():
    rows, model = table(6_000, 2), booster("band")
    ours = wf.Explainer(model, weight="w").interaction_strength(rows.to_pandas())
    theirs = wf.Explainer(model).interaction_strength(repeated(rows).lazy())
    assert set(theirs["rows"]) == {rows["w"].sum()}
    assert_frame_equal(ours.drop("rows"), theirs.drop("rows"))
    assert ours["feature", "other"].row(0) == ("x0", "x1")

    explainer = wf.Explainer(model, weight="w")
    some = explainer.interaction_strength(rows, features=["x3", "x2", "x0"], top=1)
    assert_frame_equal(some, ours.filter(feature="x0", other="x2"))


def test_a_black_box_gets_its_leading_features_on_a_sample():
    rows = oracles.as_frame(np.random.default_rng(0).normal(size=(2_000, 10)))
    model = 3 * pl.col("x8") * pl.col("x9") + pl.sum_horizontal(f"x{at}" for at in range(6))
    model += 0.01 * (pl.col("x6") + pl.col("x7"))
    found = wf.Explainer(model, rows.head(5)).interaction_strength(rows)
    assert found.height == 28
    assert found["feature", "other", "rows"].row(0) == ("x8", "x9", 300)
    assert found["strength"][0] == pytest.approx(3, rel=0.25)
    assert found["strength"][1] == 0


@pytest.mark.parametrize(
    ("rows", "options", "words"),
    [
        (0, {}, "no rows"),
        (5, {"features": "x0"}, "two or more"),
        (5, {"features": ["x0", "z"]}, "'z'"),
        (5, {"top": 0}, "top"),
    ],
)
def test_refusals(rows, options, words):
    with pytest.raises(wf.WhyframeError, match=words):
        wf.Explainer(booster("y")).interaction_strength(table(rows, 0), **options)
