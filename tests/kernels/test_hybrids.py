"""The kernel that scores hybrids on bits, against enumeration by the definition."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import oracles
import whyframe as wf
from oracles import Split, problems
from whyframe import _native
from whyframe.games.margin_game import MarginGame
from whyframe.games.margins import Margins, Part
from whyframe.methods.shap import default_route
from whyframe.models import formulas, links
from whyframe.models.formulas import Formula, margin


def rounding(forest):
    """The most by which leaves in 16 bits move a contribution to the loss of `setting`.

    Each leaf is off by half a unit, the loss has a slope below 1/2, and a step has two ends.
    """

    def leaves(node):
        return [*leaves(node.left), *leaves(node.right)] if isinstance(node, Split) else [node]

    unit = sum(np.ptp(leaves(tree), axis=0) for tree in forest).max() / 65_503
    return len(forest) * unit / 2 + 1e-10


def setting(problem, simd, weights, terms):
    """A game of the squared error of a mean of probabilities, its rows, and its definition."""
    model = oracles.tree_model(problem.forest, problem.columns, problem.width)
    model.ensemble = _native.Ensemble(
        model.trees, model.inputs, problem.columns, model.intercept, simd
    )
    groups = {f"g{at}": [f"x{c}" for c in held] for at, held in enumerate(problem.members)}
    subject = wf.Explainer(model, oracles.as_frame(problem.background), groups=groups)._subject
    background = replace(subject.game.background, given_weights=weights)
    slopes = np.linspace(-0.3, 0.4, problem.width * problem.columns).reshape(problem.width, -1)

    def extra(rows):
        return terms * slopes[:, :, None] * np.tanh(np.nan_to_num(rows.T))

    def loss(rows, label):
        margins = oracles.predict(problem.forest, rows) + extra(rows).sum(axis=1).T
        return (special.expit(margins).mean(axis=1) - label) ** 2

    mean = formulas.total([margin(at).sigmoid() for at in range(problem.width)]) / problem.width
    margins = Margins(model, background, lambda rows: extra(rows.to_numpy()) if terms else None)
    game = MarginGame(margins, Formula([mean], problem.width))
    return game, Part(oracles.as_frame(problem.rows), background.players), loss


@pytest.mark.parametrize("simd", _native.simd_levels())
@settings(max_examples=20)
@given(
    problem=problems(rows=(1, 2), background=(1, 5, 70)),
    weighted=st.sampled_from([None, "background", "rows"]),
    terms=st.booleans(),
)
def test_both_routes_agree_with_enumeration(simd, problem, weighted, terms):
    rng, count = np.random.default_rng(0), len(problem.rows)
    shares = rng.dirichlet(np.ones(len(problem.background)), count)
    game, part, loss = setting(
        problem, simd, shares[0] if weighted == "background" else None, terms
    )
    game = game.then(Formula([(margin(0) - formulas.given(0)) ** 2], 1))
    labels = rng.random((1, count))
    options = {"shares": shares if weighted == "rows" else None, "given": labels}
    exact = game.shapley(part, (0,), "exact", **options)
    sampled = game.shapley(part, (0,), "sampling", 20_000, **options)
    for at, row in enumerate(problem.rows):
        weights = {None: None, "background": shares[0], "rows": shares[at]}[weighted]
        worth = oracles.background_game(
            lambda rows, at=at: loss(rows, labels[0, at]),
            row,
            problem.background,
            problem.members,
            weights,
        )
        expected = oracles.shapley(worth, range(len(problem.members)))
        np.testing.assert_allclose(exact.values[0, :, at], expected, rtol=0, atol=1e-10)
        values, errors = sampled.values[0, :, at], sampled.std_error[0, :, at]
        assert (np.abs(values - expected) <= 6 * errors + rounding(problem.forest)).all()
        assert errors.max() < 0.005
        assert values.sum() == pytest.approx(expected.sum(), abs=1e-10)


@pytest.mark.parametrize("simd", _native.simd_levels())
@settings(max_examples=15)
@given(problem=problems(rows=(1, 2), background=(1, 70)), terms=st.booleans())
def test_worths_equal_the_definition(simd, problem, terms):
    game, part, loss = setting(problem, simd, None, terms)
    players = len(problem.members)
    spans = np.random.default_rng(0).integers(0, 9, (len(part), 3, players, 2))
    found = game.then(Formula([margin(0) ** 2], 1)).worths(part, spans, 9, [0])
    for at, order, step in np.ndindex(len(part), 3, 9):
        worth = oracles.background_game(
            lambda rows: loss(rows, 0), problem.rows[at], problem.background, problem.members
        )
        known = [p for p, (start, end) in enumerate(spans[at, order]) if start <= step < end]
        assert found[at, 0, order, step] == pytest.approx(worth(known), abs=1e-11)


def smooth_model(columns, width=1, size=0.4, link=links.LOGIT):
    """Forty trees of depth 3, none of which reads the last column."""
    rng = np.random.default_rng(1)

    def tree(depth):
        if depth == 0:
            return rng.normal(0, size, width)
        column, rule = int(rng.integers(columns - 1)), float(rng.normal(0, 0.7))
        return Split(column, rule, True, (1, 1), tree(depth - 1), tree(depth - 1))

    return oracles.tree_model([tree(3) for _ in range(40)], columns, width, link)


def table(rows, columns, seed=0):
    return oracles.as_frame(np.random.default_rng(seed).normal(size=(rows, columns)))


@pytest.mark.parametrize(
    ("others", "width", "size"),
    [(1, 1, 0.4), (5, 1, 0.4), (100, 1, 0.4), (1500, 1, 0.4), (50, 1, 2.5), (30, 10, 0.4)],
    ids=["one row", "few rows", "100 rows", "many rows", "saturated", "ten classes"],
)
def test_standard_errors_cover_and_are_not_far_too_wide(others, width, size):
    model = smooth_model(9, width, size, links.SOFTMAX if width > 1 else links.LOGIT)
    explainer, rows = wf.Explainer(model, table(others, 9, 1), scale="response"), table(50, 9)
    exact = explainer.shap(rows, method="exact")
    sampled = explainer.shap(rows, method="sampling", budget=4000)
    oracles.assert_sums(sampled)
    ignored = pl.col("feature") == "x8"
    assert (sampled.filter(ignored)["contribution"] == 0).all()
    exact, sampled = exact.filter(~ignored), sampled.filter(~ignored)
    misses = (sampled["contribution"] - exact["contribution"]).abs().to_numpy()
    errors = sampled["std_error"].to_numpy()
    assert (misses <= 1.96 * errors).mean() >= 0.9
    # They leave out the balance among orders, which does most on a few background rows.
    assert np.linalg.norm(errors) < (3 if others <= 5 else 2) * np.linalg.norm(misses)


def test_standard_errors_see_a_background_row_that_scores_like_the_explained_one():
    def split(column, rule, left, right):
        sides = (np.array([side]) if np.isscalar(side) else side for side in (left, right))
        return Split(column, rule, column == 2, (1, 1), *sides)

    deepest = split(0, 2.0, split(3, 0.5, 0.0, -0.9), 0.0)
    forest = [
        split(1, -1.0, split(4, frozenset({1, 2, 3}), 0.41, 0.0), 0.0),
        split(4, 0.5, -2.58, split(2, frozenset({1, 2}), 2.35, deepest)),
    ]
    background = np.array(
        [
            [np.nan, np.nan, 1, 2, 1],
            [-1, -1, -1, -1, -1],
            [-1, 1, -1, -1, 40],
            [2, -1, 0, 0, -1],
            [3, 9, -1, -1, -1],
        ]
    )
    row, players = np.array([[-1.0, -1, -1, -1, 300]]), [[at] for at in range(5)]
    game, part, _ = setting(oracles.Problem(forest, 1, row, background, players), None, None, True)
    game = game.then(Formula([(margin(0) - 0.9) ** 2], 1))
    exact = game.shapley(part, (0,), "exact").values
    for seed in range(20):
        sampled = game.shapley(part, (0,), "sampling", 20_000, seed=seed)
        assert (np.abs(sampled.values - exact) <= 6 * sampled.std_error + 1e-5).all()


def test_the_default_samples_a_wide_model_to_about_one_percent_whatever_the_batch():
    explainer = wf.Explainer(smooth_model(17), table(40, 17, 1), scale="response")
    route, rows = default_route(explainer._subject), table(600, 17)
    assert (route.method, route.exact) == ("tree_background", False)
    assert 'method="exact"' in route.reason
    found = explainer.shap(rows).head(17 * 8)
    exact = explainer.shap(rows.head(8), method="exact")["contribution"]
    assert np.linalg.norm(found["contribution"] - exact) < 0.013 * np.linalg.norm(exact)
    alone, columns = explainer.shap(rows[5]), ["contribution", "std_error"]
    assert alone[columns].equals(found.filter(row=5)[columns])
    assert not explainer.shap(rows[5], seed=1)[columns].equals(alone[columns])


def test_the_default_is_exact_where_that_is_cheap():
    explainer = wf.Explainer(smooth_model(8), table(40, 8, 1), scale="response")
    assert default_route(explainer._subject) == ("tree_background", True, None)
    assert explainer.shap(table(3, 8))["std_error"].is_null().all()


def test_progress_counts_each_row_once_and_can_stop_the_work():
    subject = wf.Explainer(smooth_model(8), table(40, 8, 1))._subject
    game = MarginGame(Margins(subject.model, subject.game.background), links.LOGIT.formula(1))
    done = []
    game.shapley(Part(table(7, 8), subject.game.background.players, done.append), (0,), "sampling")
    assert sum(done) == pytest.approx(7, abs=0.01)

    def stop(rows):
        if rows:
            raise KeyboardInterrupt

    part = Part(table(5000, 8), subject.game.background.players, stop)
    with pytest.raises(KeyboardInterrupt):
        game.shapley(part, (0,), "sampling", 10**7)


def test_catboost_combinations_against_a_background():
    catboost = pytest.importorskip("catboost")
    rng = np.random.default_rng(0)
    levels, number = rng.integers(5, size=(3, 900)), rng.normal(size=900)
    rows = pl.DataFrame(
        {f"c{at}": line.astype(str) for at, line in enumerate(levels)} | {"x": number}
    )
    target = (levels[0] + levels[1]) % 2 + (levels[2] % 2) * (number > 0) + rng.normal(0, 0.1, 900)
    model = catboost.CatBoostRegressor(
        200,
        depth=5,
        one_hot_max_size=2,
        boosting_type="Plain",
        cat_features=["c0", "c1", "c2"],
        verbose=0,
        allow_writing_files=False,
    ).fit(rows.to_pandas(), target)
    explainer = wf.Explainer(model, rows.tail(70))
    assert any(len(sources) > 1 for sources in explainer._subject.model.encoder.sources)
    sampled = explainer.shap(rows.head(2), method="sampling", budget=30_000)
    steps = explainer.break_down(rows.head(2), order=rows.columns)
    oracles.assert_sums(sampled)
    for at in range(2):

        def worth(known, at=at):
            fixed = {rows.columns[p]: pl.lit(rows[at, p]) for p in known}
            return model.predict(rows.tail(70).with_columns(**fixed).to_pandas()).mean()

        found, expected = sampled.filter(row=at), oracles.shapley(worth, range(4))
        assert ((found["contribution"] - expected).abs() < 4 * found["std_error"]).all()
        assert found["std_error"].max() < 0.005
        cumulative = [worth(range(step + 1)) for step in range(4)]
        np.testing.assert_allclose(steps.filter(row=at)["cumulative"], cumulative, atol=1e-9)
