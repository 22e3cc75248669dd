"""The response kernel against the definition."""

import numpy as np
import pytest
from hypothesis import given, settings

import oracles
import whyframe as wf
from oracles import Split, problems
from whyframe.frames.batch import Batch
from whyframe.games.trees import over_margins
from whyframe.models.links import Link

FUNCTIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(axis=1, keepdims=True),
    "exp": np.exp,
    "softplus": lambda x: np.log(1 + np.exp(x)),
    "signed_square": lambda x: np.sign(x) * x**2,
    "isolation": lambda x: -(2.0**-x),
    "sorted": lambda x: np.sort(x, axis=1),
}


def solve(model, rows, background, groups=None, method="tree"):
    subject = wf.Explainer(
        model, oracles.as_frame(background), scale="response", groups=groups
    )._subject
    batch = Batch.of(subject, oracles.as_frame(rows))
    return over_margins(subject.game).shapley(batch, subject.outputs.distinct, method)[:2]


@pytest.mark.parametrize("function", FUNCTIONS)
@settings(max_examples=15)
@given(problem=problems(rows=(1, 2), background=(1, 4, 260)))
def test_values_equal_the_definition(problem, function):
    link = Link(function, "score", "prediction", 0.7)
    model = oracles.tree_model(problem.forest, problem.columns, problem.width, link)
    groups = {
        f"g{at}": [f"x{column}" for column in held] for at, held in enumerate(problem.members)
    }
    values, errors = solve(model, problem.rows, problem.background, groups)

    def respond(rows):
        return FUNCTIONS[function](0.7 * oracles.predict(problem.forest, rows))

    assert np.isnan(errors).all()
    np.testing.assert_allclose(
        model.predict_response(oracles.as_frame(problem.rows)).T, respond(problem.rows), atol=1e-12
    )
    for at, row in enumerate(problem.rows):
        game = oracles.background_game(respond, row, problem.background, problem.members)
        expected = oracles.shapley(game, range(len(problem.members)))
        np.testing.assert_allclose(values[:, :, at], expected.T, rtol=0, atol=1e-10)


def test_pairs_of_more_than_sixteen_players_are_sampled_unless_exact_is_wanted():
    stumps = [Split(at, 0.5, True, (1, 1), np.zeros(1), np.full(1, 0.1)) for at in range(17)]
    model = oracles.tree_model(stumps, 17, link=Link("exp", "log", "prediction"))
    background = np.array([[0.0] * 17, [0.0] * 16 + [1.0]])
    far, near = 0.5 * (np.exp(1.7) - 1) / 17, 0.5 * (np.exp(1.7) - np.exp(0.1)) / 16
    expected = [far + near] * 16 + [far]
    values, errors = solve(model, np.ones((1, 17)), background, method="exact")
    assert errors is None
    np.testing.assert_allclose(values[0, :, 0], expected, atol=1e-12)
    values, errors = solve(model, np.ones((1, 17)), background)
    assert (np.abs(values[0, :, 0] - expected) < 4 * errors[0, :, 0]).all()
    assert errors.max() < 0.01 * far
    assert values.sum() == pytest.approx(sum(expected), abs=1e-12)
