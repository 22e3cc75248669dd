import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import oracles
import whyframe as wf
from monitoring import definitions
from monitoring.definitions import NAMES, booster, explainer_of, matrix, repeated, table
from oracles import problems
from whyframe import cli
from whyframe.methods.shift import sides
from whyframe.models import links

BEFORE, AFTER = table(300, 1), table(200, 2, drift=0.6)
SINGLY = [[at] for at in range(4)]


def weighted_tables(problem, weighted):
    rng, tables = np.random.default_rng(0), (problem.background, problem.rows)
    weights = [rng.random(len(rows)) + 0.1 if weighted else np.ones(len(rows)) for rows in tables]
    frames = [oracles.as_frame(t).with_columns(w=w) for t, w in zip(tables, weights, strict=True)]
    return frames, weights


@given(problem=problems(rows=(1, 7, 130), background=(1, 5, 33)), weighted=st.booleans())
def test_trees_equal_the_definition(problem, weighted):
    frames, weights = weighted_tables(problem, weighted)
    explainer, names = explainer_of(problem, weight="w" if weighted else None)
    moved = explainer.shift(*frames)

    def predict(rows):
        return oracles.predict(problem.forest, rows)

    expected = definitions.shift(
        predict, problem.background, problem.rows, problem.members, weights
    )
    assert_allclose(matrix(moved, names), expected, atol=1e-12)
    base = np.average(predict(problem.background), 0, weights[0])
    assert_allclose(matrix(moved, names[:1], "base")[0], base, atol=1e-12)
    oracles.assert_sums(moved)


@given(problem=problems(widths=(1,)), weighted=st.booleans(), loss=st.booleans())
def test_probabilities_and_losses_equal_the_definition(problem, weighted, loss):
    frames, weights = weighted_tables(problem, weighted)
    frames = [frame.with_columns(y=pl.int_range(pl.len()) % 2) for frame in frames]
    explainer, names = explainer_of(
        problem, link=links.LOGIT, scale="response", weight="w" if weighted else None
    )
    moved = explainer.shift(*frames, target="y" if loss else None)

    def measure(rows):
        margin = oracles.predict(problem.forest, rows[:, :-1])
        return (
            np.logaddexp(0, margin) - rows[:, -1:] * margin if loss else 1 / (1 + np.exp(-margin))
        )

    members = [*problem.members, [problem.columns]] if loss else problem.members
    tables = (frame.drop("w").to_numpy() for frame in frames)
    expected = definitions.shift(measure, *tables, members, weights)
    assert_allclose(matrix(moved, [*names, "(target)"][: len(members)]), expected, atol=1e-11)
    assert set(moved["scale"]) == {"loss" if loss else "probability"}
    oracles.assert_sums(moved)


@pytest.mark.parametrize("weight", [None, "w"])
def test_queries_in_batches_give_the_same(monkeypatch, weight):
    explainer = wf.Explainer(booster("y"), weight=weight)
    before, after = table(20_000, 3), table(9_000, 4, drift=0.5)
    calls = [{}, {"by": "band"}, {"target": "y", "budget": 5_000}]
    whole = [explainer.shift(before, after, **call) for call in calls]
    monkeypatch.setattr(sides, "_ROWS", 3_000)
    for call, expected in zip(calls, whole, strict=True):
        assert_frame_equal(explainer.shift(before.lazy(), after.lazy(), **call), expected)


def test_whole_weights_equal_repeated_rows():
    for model in (booster("y"), LinearRegression().fit(BEFORE[NAMES].to_pandas(), BEFORE["y"])):
        ours = wf.Explainer(model, BEFORE, weight="w").shift(BEFORE, AFTER.to_pandas())
        theirs = wf.Explainer(model, BEFORE).shift(repeated(BEFORE), repeated(AFTER))
        assert_frame_equal(*(f.drop("std_error", "^rows_.*$") for f in (ours, theirs)))


def test_a_linear_model_moves_by_its_features_means():
    model = LinearRegression().fit(BEFORE[NAMES].to_pandas(), BEFORE["y"])
    before, after = table(5_000, 5), table(5_000, 6, drift=1)
    moved = wf.Explainer(model).shift(before, after)
    assert_allclose(moved["mean_after"], after[NAMES].mean().row(0))
    assert_allclose(
        moved["contribution"], model.coef_ * (moved["mean_after"] - moved["mean_before"])
    )
    spread = np.hypot(*(frame[NAMES].std().row(0) for frame in (before, after))) / 5_000**0.5
    assert_allclose(moved["std_error"], abs(model.coef_) * spread, rtol=0.1)


def test_cohorts_are_shifts_of_their_own_and_both_classes_mirror():
    explainer = wf.Explainer(booster("high"), outputs=["no", "yes"])
    gaps = pl.when(pl.col("band") != "mid").then("band")
    before, after = BEFORE.with_columns(gaps), AFTER.with_columns(gaps.cast(pl.Categorical))
    moved = explainer.shift(before, after, by="band")
    assert moved["row", "band"].unique().sort("row").rows() == [(0, "low"), (1, "top"), (2, None)]
    alone = explainer.shift(BEFORE.filter(band="mid"), AFTER.filter(band="mid"))
    assert_frame_equal(moved.filter(row=2).drop("row", "band"), alone.drop("row"))
    no, yes = matrix(alone, NAMES).T
    assert_allclose(no, -yes)
    assert wf.waterfall(alone)["end"][-1] == pytest.approx(alone["prediction"][-1])


@pytest.mark.parametrize("kind", ["offset", "blend"])
def test_trees_with_linear_terms_are_exact_over_all_rows(kind):
    trees, linear = booster("y"), LinearRegression().fit(BEFORE[NAMES].to_pandas(), BEFORE["y"])
    before, after = table(3_000, 5), table(3_000, 6, drift=1)
    expected = wf.Explainer(trees).shift(before, after)["contribution"].to_numpy()
    if kind == "offset":
        explainer = wf.Explainer(trees, offset="y")
        expected = np.append(expected, after["y"].mean() - before["y"].mean())
        assert set(explainer.interaction_strength(after)["rows"]) == {3_000}
    else:
        explainer = wf.Explainer(wf.blend([trees, linear]), BEFORE)
        changes = (after[NAMES].mean() - before[NAMES].mean()).row(0)
        expected = (expected + linear.coef_ * changes) / 2
    moved = explainer.shift(before, after)
    assert_allclose(moved["contribution"], expected, atol=1e-12)
    assert moved["base"][0] == pytest.approx(explainer.predict(before).to_series().mean())


def test_one_player_gets_it_all():
    moved = wf.Explainer(pl.col("x0").sin(), BEFORE).shift(BEFORE, AFTER, budget=2_000)
    old, new = np.sin(BEFORE["x0"]), np.sin(AFTER["x0"])
    assert moved["contribution"].item() == pytest.approx(new.mean() - old.mean())
    assert moved["std_error"].item() == pytest.approx((old.var() / 300 + new.var() / 200) ** 0.5)


def test_trees_too_deep_for_tables():
    """A path that asks about each of 18 features in turn, and pays only at its end."""
    tree = np.ones(1)
    for column in range(18):
        tree = oracles.Split(column, 0.5, False, (1, 1), np.zeros(1), tree)
    before, after = np.ones((40, 18)), np.ones((30, 18))
    before[:20, :2], before[20:30, 5] = 0, 0
    explainer = wf.Explainer(oracles.tree_model([tree], 18))
    expected = np.zeros(18)
    expected[[0, 1, 5]] = 0.25
    tables = oracles.as_frame(before), oracles.as_frame(after)
    assert_allclose(explainer.shift(*tables)["contribution"], expected, atol=1e-12)
    assert_allclose(explainer.shift(*tables, budget=1_100)["contribution"], expected, atol=0.05)


@pytest.mark.parametrize("final", [RandomForestRegressor(3, random_state=0), KNeighborsRegressor()])
def test_pandas_tables_with_different_categories(final):
    def table_of(frame, levels):
        frame = frame.filter(pl.col("band").is_in(levels)).head(12)
        return frame["x0", "band"].to_pandas().astype({"band": pd.CategoricalDtype(levels)})

    steps = make_column_transformer((OneHotEncoder(), ["band"]), remainder="passthrough")
    model = make_pipeline(steps, final).fit(BEFORE["x0", "band"].to_pandas(), BEFORE["y"])
    before, after = table_of(BEFORE, ["mid", "low"]), table_of(AFTER, ["top", "mid"])
    both = pd.concat([before, after]).astype({"band": str})

    def predict(sources):
        return model.predict(
            pd.DataFrame({n: both[n].to_numpy()[s] for n, s in zip(both, sources.T, strict=True)})
        )

    positions = np.repeat(np.arange(24)[:, None], 2, axis=1)
    expected = definitions.shift(predict, positions[:12], positions[12:], SINGLY[:2])
    for later in (after, pl.from_pandas(after).lazy()):
        assert_allclose(wf.Explainer(model).shift(before, later)["contribution"], expected)


@pytest.mark.parametrize(
    ("options", "weight"),
    [
        ({}, None),
        ({}, "w"),
        ({"target": "y", "budget": 1_000}, "w"),
        ({"target": "y", "budget": 20_000}, None),
    ],
    ids=["exact", "weighted", "few pairs", "many pairs"],
)
def test_error_bars_cover_the_population(options, weight):
    explainer = wf.Explainer(booster("y"), weight=weight)
    tables = table(20_000, 7), table(20_000, 8, drift=0.5)
    truth = explainer.shift(*tables, **options | {"budget": 400_000})["contribution"]
    misses = []
    for seed in range(40):
        samples = (frame.sample(400, with_replacement=True, seed=seed) for frame in tables)
        moved = explainer.shift(*samples, seed=seed, **options)
        misses.append(((moved["contribution"] - truth) / moved["std_error"]).to_numpy())
        oracles.assert_sums(moved)
    # No tree splits on x3, which so has neither a value nor an error.
    misses = np.abs(misses)[np.isfinite(misses)]
    assert (misses < 1.96).mean() >= 0.9
    assert np.sqrt(np.mean(misses**2)) > 0.7


@pytest.mark.parametrize(
    ("before", "after", "options", "words"),
    [
        (BEFORE.clear(), AFTER, {}, "`before` has no rows"),
        (BEFORE, AFTER.lazy().filter(False), {}, "`after` has no rows"),
        (BEFORE, AFTER.drop("x1"), {}, "`after` lacks 'x1'"),
        (BEFORE, AFTER.filter(band="top"), {"by": "band"}, "Only the table `before`.*'low'"),
        (BEFORE.filter(band="top"), AFTER, {"by": "band"}, "Only the table `after`"),
        (BEFORE, AFTER.drop("band"), {"by": "band"}, "`after` lacks"),
        (BEFORE, AFTER.drop("high"), {"target": "high"}, "`after` lacks"),
        (BEFORE, AFTER.with_columns(high=None), {"target": "high"}, "missing"),
        (BEFORE, AFTER, {"target": "band"}, "classes are"),
        (BEFORE, AFTER, {"target": AFTER["high"]}, "name of a column"),
        (BEFORE, AFTER, {"target": "high", "loss": "auc"}, "not a mean over rows"),
        (BEFORE, AFTER, {"loss": "brier"}, "Give target="),
        (BEFORE, AFTER, {"budget": 3}, "Choose one from"),
    ],
)
def test_refusals(before, after, options, words):
    with pytest.raises(wf.WhyframeError, match=words):
        wf.Explainer(booster("high")).shift(before, after, **options)


def test_the_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    booster("y").booster_.save_model("model.txt")
    BEFORE.write_parquet("before.parquet")
    AFTER.write_csv("after.csv")
    command = ["shift", "model.txt", "before.parquet", "after.csv", "--by", "band"]
    assert cli.run([*command, "--target", "y", "--weight", "w", "-o", "out.parquet"]) == 0
    expected = wf.Explainer("model.txt", weight="w").shift(BEFORE, AFTER, target="y", by="band")
    assert_frame_equal(pl.read_parquet("out.parquet"), expected, categorical_as_str=True)
    assert cli.run(command) == 0
    assert capsys.readouterr().out.count("x2") == 3
    assert cli.run([*command, "--loss", "mae"]) == 1
    assert "--target" in capsys.readouterr().err


def test_a_column_that_is_ignored_gets_exactly_zero():
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(16, 4)), list("abcd"), orient="row")
    explainer = wf.Explainer(lambda rows: (rows["a"] * rows["b"]).exp() + rows["d"] / 3, table)
    moved = explainer.shift(table[:7], table[7:])
    assert (moved["contribution"] == 0).to_list() == [False, False, True, False]
