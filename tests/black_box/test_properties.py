"""What every method owes to the definition, on drawn models, rows and groups."""

import os
import subprocess
import sys
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import oracles
import whyframe as wf
from oracles import as_frame, assert_sums, problems, wide
from whyframe.models import links

SEEDS = st.integers(0, 2**32)


def grouped(problem):
    groups = {f"g{at}": [f"x{c}" for c in own] for at, own in enumerate(problem.members)}
    return groups, list(groups)


def first_output(why):
    return why.filter(pl.col("output").is_in(["0", "prediction"]))


def curved(forest):
    """A function of a matrix that is no sum of trees."""
    return lambda rows: np.tanh(oracles.predict(forest, rows))


def definition(predict, problem, weights=None):
    """(rows, players) for the first output."""
    games = (
        oracles.background_game(predict, row, problem.background, problem.members, own)
        for row, own in zip(problem.rows, weights or [None] * len(problem.rows), strict=True)
    )
    return np.array([oracles.shapley(game, range(len(problem.members)))[:, 0] for game in games])


def smooth(seed, columns, rows, background, outputs=1):
    """An explainer whose model ignores the last column and has interactions of every order."""
    rng = np.random.default_rng(seed)
    table = rng.normal(size=(rows + background, columns))
    table[:, :2] = table[:, :2] > 0

    mix = rng.normal(size=(outputs, columns - 1))

    def model(frame):
        # No matrix product, whose rounding depends on the batch.
        margins = (sum(w * c.to_numpy() for w, c in zip(own, frame, strict=False)) for own in mix)
        return np.column_stack([own / (1 + np.abs(own)) for own in margins])

    return wf.Explainer(model, as_frame(table[rows:])), as_frame(table[:rows])


@given(problems(), st.sampled_from(["auto", "exact", "sampling", "kernel"]))
def test_an_ample_budget_gives_the_definition(problem, method):
    predict, (groups, names) = curved(problem.forest), grouped(problem)
    explainer = wf.Explainer(
        lambda frame: predict(frame.to_numpy()), as_frame(problem.background), groups=groups
    )
    why = explainer.shap(as_frame(problem.rows), method=method)
    np.testing.assert_allclose(
        wide(first_output(why), names), definition(predict, problem), atol=1e-12
    )
    assert set(why["method"]) == {"exact" if method == "auto" else method}
    assert why["std_error"].is_null().all()
    assert_sums(why)


@given(problems(), st.sampled_from([links.IDENTITY, links.LOGIT]))
def test_exact_equals_tree_shap_against_a_background(problem, link):
    model = oracles.tree_model(problem.forest, problem.columns, problem.width, link)
    explainer = wf.Explainer(
        model, as_frame(problem.background), groups=grouped(problem)[0], scale="response"
    )
    trees, exact = (explainer.shap(as_frame(problem.rows), method=m) for m in ("tree", "exact"))
    assert set(trees["method"]) == {"tree_background"}
    assert_frame_equal(trees.drop("method"), exact.drop("method"), abs_tol=1e-12, rel_tol=0)


@given(SEEDS, st.integers(3, 14), st.sampled_from([1, 3, 9, 200]), st.floats(0, 5), st.booleans())
@settings(max_examples=120)
def test_sums_and_budget_hold_and_an_ignored_feature_gets_nothing(
    seed, columns, others, size, many
):
    explainer, rows = smooth(seed, columns, 2, others, outputs=3 if many else 1)
    budget = int((2 * (columns - 1) * min(others, 7) + 1) * np.exp(size))
    scored = []
    model = explainer._subject.model
    model.raw = lambda frame, raw=model.raw: scored.append(frame.height) or raw(frame)
    why = explainer.shap(rows[:1], method="sampling", budget=budget, seed=seed)
    assert sum(scored) <= budget
    assert_sums(why, 1e-12)
    assert (why.filter(feature=f"x{columns - 1}")["contribution"] == 0).all()


@given(SEEDS, st.integers(3, 12), st.sampled_from([1, 6]), st.floats(0, 3))
def test_the_kernels_sums_hold_for_every_budget(seed, columns, others, size):
    explainer, rows = smooth(seed, columns, 2, others, outputs=2)
    budget = int((2 * columns * others + 1) * np.exp(size))
    assert_sums(explainer.shap(rows, method="kernel", budget=budget, seed=seed), 1e-10)


@given(SEEDS, st.integers(109, 600))
def test_a_rare_event_goes_to_its_own_feature_on_a_small_budget(seed, budget):
    table = np.random.default_rng(seed).normal(size=(1500, 10))
    events = {"high": pl.col("x0") > 2.5, "low": pl.col("x1") < -2.8}
    background = as_frame(table)
    explainer = wf.Explainer(events, background, features=background.columns)
    why = explainer.shap(as_frame(np.zeros((1, 10))), method="sampling", budget=budget, seed=seed)
    for at, (label, event) in enumerate(events.items()):
        values = wide(why.filter(output=label), background.columns)[0]
        assert values[at] == pytest.approx(-background.select(event.mean()).item(), abs=1e-12)
        assert not np.delete(values, at).any()


CALLS = {
    "sampling": lambda explainer, rows: explainer.shap(rows, method="sampling", budget=400),
    "kernel": lambda explainer, rows: explainer.shap(rows, method="kernel", budget=1500),
    "orders": lambda explainer, rows: explainer.break_down(rows, orders=3),
    "greedy": lambda explainer, rows: explainer.break_down(rows),
    "neighbourhood": lambda explainer, rows: explainer.neighbourhood_shap(rows, budget=400),
}


@given(SEEDS, st.sampled_from(sorted(CALLS)), st.integers(0, 4))
def test_a_rows_values_do_not_depend_on_its_batch(seed, method, at):
    explainer, rows = smooth(seed, 9, 5, 40, outputs=2)
    together = CALLS[method](explainer, rows).filter(row=at).drop("row")
    alone = CALLS[method](explainer, rows[at]).drop("row")
    assert_frame_equal(together, alone, abs_tol=1e-13, rel_tol=1e-12)


def test_values_do_not_depend_on_the_threads():
    script = (
        "import runpy, sys, zlib\n"
        "tests = runpy.run_path(sys.argv[1])\n"
        "explainer, rows = tests['smooth'](0, 20, 30, 25)\n"
        "for call in tests['CALLS'].values():\n"
        "    print(zlib.crc32(call(explainer, rows).write_csv().encode()))"
    )
    found = {
        subprocess.run(
            [sys.executable, "-c", script, __file__],
            env={**os.environ, "POLARS_MAX_THREADS": own, "PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            check=True,
        ).stdout
        for own in ("1", "5")
    }
    assert [len(own.split()) for own in found] == [len(CALLS)]


@pytest.mark.parametrize(
    ("method", "budget"),
    [("sampling", 500), ("sampling", 1500), ("sampling", 3000), ("kernel", 9000)],
)
def test_estimates_are_unbiased_and_their_errors_cover_the_truth(method, budget):
    explainer, row = smooth(1, 10, 1, 60)
    truth = explainer.shap(row, method="exact")["contribution"].to_numpy()[:-1]
    runs = pl.concat(explainer.shap(row, method=method, budget=budget, seed=s) for s in range(100))
    misses = runs["contribution"].to_numpy().reshape(100, -1)[:, :-1] - truth
    errors = runs["std_error"].to_numpy().reshape(100, -1)[:, :-1]
    assert np.linalg.norm(misses.mean(axis=0)) < 0.25 * np.linalg.norm(misses.std(axis=0))
    assert (np.abs(misses) <= 1.96 * errors).mean() >= 0.9
    assert np.sqrt((errors**2).mean() / (misses**2).mean()) < 2.5


@given(problems(), st.booleans())
def test_neighbourhood_shap_tends_to_shap(problem, as_trees):
    model = oracles.tree_model(problem.forest, problem.columns, problem.width)
    if not as_trees:
        model = lambda frame: curved(problem.forest)(frame.to_numpy())  # noqa: E731
    explainer, rows = wf.Explainer(model, as_frame(problem.background)), as_frame(problem.rows)
    near, plain = explainer.neighbourhood_shap(rows, bandwidth=1e30), explainer.shap(rows)
    columns = ["row", "feature", "output", "base", "prediction", "contribution"]
    assert_frame_equal(near[columns], plain[columns], abs_tol=1e-9, rel_tol=0)
    np.testing.assert_allclose(near["neighbours"], len(problem.background))


@given(problems(background=(6,)), SEEDS, st.sampled_from(["trees", "response", "function"]))
def test_neighbourhood_shap_is_the_definition_with_kernel_weights(problem, seed, kind):
    rng = np.random.default_rng(seed)
    problem.rows, problem.background = (
        rng.normal(1, 2, own.shape) for own in (problem.rows, problem.background)
    )
    link = links.IDENTITY if kind == "trees" else links.LOGIT

    def predict(rows):
        return link(oracles.predict(problem.forest, rows))

    model = oracles.tree_model(problem.forest, problem.columns, problem.width, link)
    groups, names = grouped(problem)
    explainer = wf.Explainer(
        (lambda frame: predict(frame.to_numpy())) if kind == "function" else model,
        as_frame(problem.background),
        groups=groups,
        scale="response",
    )
    why = explainer.neighbourhood_shap(as_frame(problem.rows), bandwidth=2.5)
    apart = (problem.rows[:, None] - problem.background) / problem.background.std(axis=0)
    weights = list(np.exp(-(apart**2).sum(axis=2) / 2.5**2))
    expected = definition(predict, problem, weights)
    np.testing.assert_allclose(wide(first_output(why), names), expected, atol=1e-9)
    assert_sums(why)


@given(problems(rows=(2,)), st.sampled_from(["counts", "background", "function"]))
@settings(max_examples=60)
def test_the_mean_of_all_orders_is_the_shapley_value(problem, kind):
    problem.members[3:] = filter(None, [[c for own in problem.members[3:] for c in own]])
    model = oracles.tree_model(problem.forest, problem.columns, problem.width)
    if kind == "function":
        model = lambda frame: curved(problem.forest)(frame.to_numpy())  # noqa: E731
    (groups, names), rows = grouped(problem), as_frame(problem.rows)
    background = None if kind == "counts" else as_frame(problem.background)
    explainer = wf.Explainer(model, background, groups=groups)
    walks = [explainer.break_down(rows, order=order) for order in permutations(names)]
    assert_sums(walks[-1])
    keys = ["row", "output", "feature"]
    means = pl.concat(walks).group_by(keys).agg(pl.col("contribution").mean())
    expected = explainer.shap(rows)[[*keys, "contribution"]]
    assert_frame_equal(means, expected, check_row_order=False, abs_tol=1e-12, rel_tol=0)


@given(problems(), st.booleans(), st.sampled_from([None, 3]))
def test_each_step_of_a_break_down_is_the_worth_of_the_players_so_far(problem, counts, orders):
    model = oracles.tree_model(problem.forest, problem.columns, problem.width)
    groups, names = grouped(problem)
    explainer = wf.Explainer(model, None if counts else as_frame(problem.background), groups=groups)
    why = explainer.break_down(as_frame(problem.rows), orders=orders)
    assert why["order"].n_unique() == (orders or 1)

    def worth(row, players):
        if counts:
            known = [column for player in players for column in problem.members[player]]
            return sum(oracles.expectation(tree, row[None], known)[0] for tree in problem.forest)
        predict = lambda rows: oracles.predict(problem.forest, rows)  # noqa: E731
        return oracles.background_game(predict, row, problem.background, problem.members)(players)

    for (at, label, _), steps in why.sort("step").group_by("row", "output", "order"):
        row, output = problem.rows[at], explainer.outputs.index(label)
        order = [names.index(name) for name in steps["feature"]]
        path = [worth(row, order[:step])[output] for step in range(len(order) + 1)]
        assert steps["step"].to_list() == list(range(1, len(names) + 1))
        np.testing.assert_allclose(steps["cumulative"], path[1:], atol=1e-12)
        np.testing.assert_allclose(steps["contribution"], np.diff(path), atol=1e-12)
        if orders is None:
            alone = [abs(worth(row, [player])[output] - path[0]) for player in order]
            assert (np.diff(alone) <= 1e-12).all()
