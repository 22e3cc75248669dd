"""The kernels, against scikit-learn and the `lime` package on the very same samples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lime.lime_base import LimeBase
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from whyframe import WhyframeError, _native
from whyframe.methods.surrogate.fitting import Design, Recipe, Surrogate


class Problem:
    """Random samples and one row, with the regressors and weights that the definitions give."""

    def __init__(self, seed, coded, valued=0, distance="euclidean", samples=701):
        rng = np.random.default_rng(seed)
        codes = rng.integers(3, size=(coded, samples + 1), dtype=np.uint8)
        codes[:, 1:] = np.where(rng.random(samples) < 0.3, codes[:1, 1:], codes[:, 1:])
        values = rng.normal(size=(valued, samples + 1))
        places = rng.uniform(0, 1.5, size=(4, samples + 1)).astype(np.float32)
        regressors = np.vstack([codes == codes[:, :1], values]).T
        width = coded + valued
        scores = np.sin(rng.normal(size=(2, width)) @ regressors.T / width**0.5) + 100
        table = Design(codes, values, places, scores + rng.normal(0, 0.1, scores.shape))
        self.row, self.sample = table.take(np.arange(1)), table.take(np.arange(1, samples + 1))
        self.own, self.x, self.y = regressors[0], regressors[1:], self.sample.scores
        self.kernel = (distance, {"euclidean": 0.6 * width**0.5, "cosine": 0.25}.get(distance))
        if distance == "gower":
            weights = 1 - np.abs(places[:, 1:] - places[:, :1]).clip(max=1).mean(
                axis=0, dtype=float
            )
        elif distance == "cosine":
            weights = np.exp(-0.5 * ((1 - np.sqrt(self.x.mean(axis=1))) / 0.25) ** 2)
        else:
            weights = np.exp(-0.5 * np.square(self.x - self.own).sum(axis=1) / self.kernel[1] ** 2)
        self.weights = weights * weights.sum() / np.square(weights).sum()

    def fit(self, keep=None, selection="auto", surrogate="ridge", terms=None, shared=None):
        options = Surrogate(keep, len(self.x), None, selection, surrogate, 0)
        terms = terms or range(len(self.own))
        first, rest = np.split(np.arange(len(self.x)), [shared or len(self.x)])
        extra = (self.sample.take(rest), np.array([len(rest)]))
        return options.fit(
            self.sample.take(first), self.row, self.kernel, terms, self.own[None].copy(), extra
        )


@given(
    seed=st.integers(0, 999),
    coded=st.sampled_from([1, 5, 6, 7, 9, 16, 17, 43]),
    kind=st.sampled_from(
        [(0, "euclidean"), (0, "cosine"), (0, "gower"), (1, "gower"), (6, "euclidean")]
    ),
    keep=st.integers(1, 50),
    shared=st.sampled_from([None, 128, 650]),
)
def test_the_ridge_and_its_errors_follow_the_definition(seed, coded, kind, keep, shared):
    problem = Problem(seed, coded, *kind)
    fits, weights = problem.fit(keep, shared=shared), problem.weights
    assert fits.neighbours[0, 0, 0] == pytest.approx(weights.sum(), rel=1e-6)
    for output, y in enumerate(problem.y):
        chosen = fits.term[0, output]
        x, own = problem.x[:, chosen], problem.own[chosen]
        ridge = Ridge(1.0).fit(x, y, weights)
        assert_allclose(fits.contribution[0, output], ridge.coef_ * own, atol=1e-7)
        assert_allclose(fits.prediction[0, output], ridge.predict(own[None]), atol=1e-7)
        assert_allclose(fits.base[0, output], ridge.intercept_, atol=1e-7)
        assert_allclose(fits.r2[0, output], ridge.score(x, y, weights), atol=1e-7)

        x = x - np.average(x, axis=0, weights=weights)
        bread = np.linalg.inv(x.T * weights @ x + np.eye(len(chosen)))
        influence = bread @ (x.T * weights * (y - ridge.predict(problem.x[:, chosen])))
        freedom = weights.sum() / (weights.sum() - len(chosen) - 1)
        errors = np.sqrt(freedom * np.square(influence).sum(axis=1)) * np.abs(own)
        assert_allclose(fits.std_error[0, output], errors, rtol=1e-5)


@pytest.mark.parametrize(("coded", "valued"), [(9, 0), (18, 0), (3, 6)])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("forward", "forward_selection"), ("highest", "highest_weights"), ("lasso", "lasso_path")],
)
def test_selection_is_that_of_the_lime_package(coded, valued, ours, theirs):
    for seed, keep in enumerate([1, 3, 5]):
        problem = Problem(seed, coded, valued)
        # That package takes the row from the first sample.
        x, weights = np.vstack([problem.own, problem.x]), np.append(1e-12, problem.weights)
        y = np.append(100, problem.y[1])
        expected = LimeBase(None).feature_selection(x, y, weights, keep, theirs)
        assert set(problem.fit(keep, ours).term[0, 1]) == set(expected)


def test_a_regressor_leaves_the_lasso_path_when_its_coefficient_reaches_zero():
    from sklearn.linear_model import lars_path

    exits = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(60, 3)) @ rng.normal(size=(3, 7)) + 0.3 * rng.normal(size=(60, 7))
        x -= x.mean(axis=0)
        y = x @ rng.normal(size=7)
        active = np.abs(lars_path(x, y, method="lasso")[2].T) > 1e-12
        between = active[:-1] | active[1:]
        end = np.argmax(between.sum(axis=1) > 5)
        exits += (between[: end - 1] > between[1:end]).any()
        arrays = (x.T.copy(), y[None], np.ones((1, 60)), np.ones((1, 7)))
        found = _native.fit_weighted(*arrays, Recipe(range(7), 5, "lasso"))["term"]
        assert set(found) == set(np.flatnonzero(between[end - 1]))
    assert exits >= 3


@pytest.mark.parametrize("selection", ["forward", "highest", "lasso"])
def test_a_term_of_several_regressors_is_chosen_and_reported_whole(selection):
    problem = Problem(0, 2, 4)
    problem.sample.scores[:] = problem.x @ [0, 0.01, 0, 3, 0.02, -2]
    fits = problem.fit(1, selection, terms=[0, 1, 2, 3, 2, 3])
    assert fits.term.ravel().tolist() == [3, 3]
    assert_allclose(fits.contribution.ravel(), problem.own[[3, 5]] @ [3, -2], rtol=0.02)


@pytest.mark.parametrize("coded", [5, 20])
def test_the_tree_is_scikit_learns(coded):
    problem = Problem(1, coded, samples=5_000)
    fits, weights = problem.fit(surrogate="tree"), problem.weights
    tree = DecisionTreeRegressor(max_depth=4, min_weight_fraction_leaf=5 / weights.sum())
    tree.fit(problem.x, problem.y[0], weights)
    path = tree.decision_path(problem.own[None]).indices
    steps = np.diff(tree.tree_.value[path].ravel())
    expected = np.bincount(tree.tree_.feature[path[:-1]], steps, coded)
    assert_allclose(fits.contribution[0, 0], expected[fits.term[0, 0]], atol=1e-9)
    assert_allclose(fits.prediction[0, 0], tree.predict(problem.own[None]))
    assert_allclose(fits.r2[0, 0], tree.score(problem.x, problem.y[0], weights))


def test_arrays_that_disagree_are_refused():
    problem = Problem(0, 3)
    with pytest.raises(WhyframeError, match="regressors"):
        problem.fit(terms=[0, 1])
    problem.row = problem.row._replace(scores=np.zeros((1, 1)))
    with pytest.raises(WhyframeError, match="columns"):
        problem.fit()
