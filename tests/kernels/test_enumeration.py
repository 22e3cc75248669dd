"""The tree kernels against the definition, on every route and instruction set."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings

import oracles
from oracles import Problem, Split, problems
from whyframe import _native

LEVELS = _native.simd_levels()
ROUTES = pytest.mark.parametrize("tables", [False, True], ids=["direct", "tables"])
ACROSS_LANES = (1, 3, 4, 9, 17, 31, 32, 33, 65, 129, 257, 515)


def solve(problem, *, tables, simd=None, background=False, pairs=False, dtype=float, weights=None):
    """(outputs, slots, rows) values, (outputs, rows) predictions, and the pairs."""
    model = oracles.tree_model(problem.forest, problem.columns, problem.width)
    ensemble = _native.Ensemble(model.trees, model.inputs, problem.columns, model.intercept, simd)
    owners = {column: player for player, own in enumerate(problem.members) for column in own}
    players = ([owners[column] for column in range(problem.columns)], len(problem.members))
    others = oracles.as_frame(problem.background).get_columns() if background else None
    kernel = _native.TreeShap(ensemble, players, range(problem.width), others, pairs, tables)
    slots = len(problem.members) + len(kernel.pairs())
    values = np.zeros((problem.width, slots, len(problem.rows)), dtype)
    predictions = np.empty((problem.width, len(problem.rows)))
    kernel.explain(oracles.as_frame(problem.rows).get_columns(), values, predictions, weights)
    return values, predictions, kernel.pairs()


def cover_game(problem):
    @cache
    def game(known):
        columns = {column for player in known for column in problem.members[player]}
        return sum(oracles.expectation(tree, problem.rows, columns) for tree in problem.forest)

    return game


def background_game(problem, weights=None):
    rows, others = problem.rows[:, None], problem.background[None]
    weights = np.full(others.shape[:2], 1 / others.shape[1]) if weights is None else weights

    @cache
    def game(known):
        columns = [column for player in known for column in problem.members[player]]
        hybrid = np.where(np.isin(np.arange(problem.columns), columns), rows, others)
        scores = oracles.predict(problem.forest, hybrid.reshape(-1, problem.columns))
        return (scores.reshape(*hybrid.shape[:2], -1) * weights[..., None]).sum(axis=1)

    return game


def definition(game, problem):
    return oracles.shapley(game, range(len(problem.members))).transpose(2, 0, 1)


@ROUTES
@given(problem=problems(rows=ACROSS_LANES))
def test_values_under_covers_equal_the_definition(problem, tables):
    expected = definition(cover_game(problem), problem)
    for simd in LEVELS:
        for dtype, tolerance in ((np.float64, 1e-12), (np.float32, 1e-5)):
            values, predictions, _ = solve(problem, tables=tables, simd=simd, dtype=dtype)
            np.testing.assert_allclose(values, expected, rtol=0, atol=tolerance)
            np.testing.assert_array_equal(
                predictions.T, oracles.predict(problem.forest, problem.rows)
            )


@ROUTES
@given(problem=problems(rows=(1, 3, 33), background=(1, 5, 64, 65, 257)))
def test_values_against_a_background_equal_the_definition(problem, tables):
    expected = definition(background_game(problem), problem)
    for simd in LEVELS:
        values, _, _ = solve(problem, tables=tables, simd=simd, background=True)
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-12)


@settings(max_examples=15)
@given(problem=problems(rows=(1, 3), background=(2, 70, 300)))
def test_each_row_can_weigh_the_background_its_own_way(problem):
    weights = np.random.default_rng(0).dirichlet(
        np.ones(len(problem.background)), len(problem.rows)
    )
    values, _, _ = solve(problem, tables=None, background=True, weights=weights)
    expected = definition(background_game(problem, weights), problem)
    np.testing.assert_allclose(values, expected, rtol=0, atol=1e-12)


@ROUTES
@pytest.mark.parametrize("background", [False, True], ids=["covers", "background"])
@given(problem=problems(rows=(1, 9, 33), background=(1, 7)))
def test_interactions_equal_the_definition(problem, tables, background):
    game = background_game(problem) if background else cover_game(problem)
    players = range(len(problem.members))
    indices = {p: oracles.interaction_index(game, players, p).T for p in combinations(players, 2)}
    for simd in LEVELS:
        values, _, pairs = solve(
            problem, tables=tables, simd=simd, background=background, pairs=True
        )
        shapley = values[:, : len(players)].copy()
        for pair, expected in indices.items():
            found = values[:, len(players) + pairs.index(pair)] if pair in pairs else 0
            np.testing.assert_allclose(found, expected, rtol=0, atol=1e-12)
            for player in pair:
                shapley[:, player] += found / 2
        np.testing.assert_allclose(shapley, definition(game, problem), rtol=0, atol=1e-12)


@pytest.mark.parametrize("background", [False, True], ids=["covers", "background"])
@given(problem=problems(rows=(5,), widths=(1,)))
def test_axioms(problem, background):
    """Efficiency, a dummy player, linearity and symmetry."""
    columns = problem.columns
    rows, others = (
        np.c_[table, table, table[:, 0]] for table in (problem.rows, problem.background)
    )

    def twin(tree):
        if not isinstance(tree, Split):
            return tree
        children = twin(tree.left), twin(tree.right)
        return Split(tree.column + columns, tree.rule, tree.missing_left, tree.covers, *children)

    def values(forest):
        members = [[column] for column in range(2 * columns + 1)]
        return solve(Problem(forest, 1, rows, others, members), tables=None, background=background)[
            0
        ][0]

    both = problem.forest + [twin(tree) for tree in problem.forest]
    found = values(both)
    if background:
        base = oracles.predict(both, others).mean()
    else:
        base = sum(oracles.expectation(tree, rows[:1], ()) for tree in both).item()
    np.testing.assert_allclose(
        base + found.sum(axis=0), oracles.predict(both, rows)[:, 0], atol=1e-12
    )
    assert not found[-1].any()
    np.testing.assert_allclose(found, sum(values([tree]) for tree in both), atol=1e-12)
    np.testing.assert_allclose(found[:columns], found[columns:-1], atol=1e-12)


def chain(depth, columns, rng):
    """Each split peels a few rows off, so that many go all the way down."""
    tree = rng.normal(size=1)
    for _ in range(depth):
        share = rng.uniform(0.99, 1)
        threshold = float(rng.uniform(2, 4))
        tree = Split(
            int(rng.integers(columns)),
            threshold,
            True,
            (share, 1 - share),
            tree,
            rng.normal(size=1),
        )
    return tree


def chain_worth(tree, rows, known):
    """`oracles.expectation` without recursion."""
    reach, total = np.ones(len(rows)), np.zeros(len(rows))
    while isinstance(tree, Split):
        left = rows[:, tree.column] <= tree.rule if tree.column in known else tree.covers[0]
        total += reach * (1 - left) * tree.right
        reach, tree = reach * left, tree.left
    return (total + reach * tree)[:, None]


def test_a_chain_of_a_thousand_splits_is_exact():
    rng = np.random.default_rng(0)
    tree, rows = chain(1000, 10, rng), rng.normal(1, 1, (20, 10))
    problem = Problem([tree], 1, rows, rows[:1], [[column] for column in range(10)])
    expected = definition(lambda known: chain_worth(tree, rows, known), problem)
    for tables in (False, True):
        np.testing.assert_allclose(solve(problem, tables=tables)[0], expected, rtol=0, atol=1e-12)
        values, predictions, _ = solve(problem, tables=tables, background=True)
        np.testing.assert_allclose(values.sum(axis=1), predictions - predictions[0, 0], atol=1e-12)


@ROUTES
def test_a_column_may_have_more_thresholds_and_sets_than_a_byte_holds(tables):
    rng = np.random.default_rng(1)

    def tree(depth):
        if depth == 0:
            return rng.normal(size=1)
        column = int(rng.integers(3))
        rule = (
            frozenset(rng.integers(900, size=400).tolist()) if column == 2 else rng.uniform(0, 900)
        )
        return Split(
            column,
            rule,
            bool(rng.integers(2)),
            tuple(rng.random(2)),
            tree(depth - 1),
            tree(depth - 1),
        )

    rows = np.where(rng.random((70, 3)) < 0.1, np.nan, rng.uniform(0, 900, (70, 3)))
    problem = Problem([tree(10)], 1, rows, rows, [[0], [1], [2]])
    values, predictions, _ = solve(problem, tables=tables)
    np.testing.assert_allclose(values, definition(cover_game(problem), problem), rtol=0, atol=1e-12)
    np.testing.assert_array_equal(predictions.T, oracles.predict(problem.forest, rows))
