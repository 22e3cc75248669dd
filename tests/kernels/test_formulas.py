import pickle

import numpy as np
import pytest
from scipy import special

from whyframe import WhyframeError, _native
from whyframe.models.formulas import Formula, given, margin, total
from whyframe.models.links import Link

RAW = np.random.default_rng(0).normal(0, 4, (2, 131))
RAW[:, :4] = [[0, 300, -300, 1e-9], [0, -300, 2, 1e-9]]
LINKS = {
    "identity": lambda s: s,
    "sigmoid": special.expit,
    "softmax": lambda s: special.softmax(s, axis=0),
    "exp": np.exp,
    "softplus": lambda s: np.logaddexp(0, s),
    "signed_square": lambda s: np.sign(s) * s**2,
    "isolation": lambda s: -(2.0**-s),
    "step": lambda s: s > 0,
    "rising": lambda s: np.stack([s[0], s[0] + np.logaddexp(0, s[1]) + 1e-6]),
    "sorted": lambda s: np.sort(s, axis=0),
    "mean_variance": lambda s: np.stack([s[0], np.exp(2 * s[1])]),
}
X, Y = margin(0), margin(1)
XS, YS = [-3, -1, -1, 0, 2.5], [0, 0.1, 0.4, 0.4, 1]


@pytest.mark.parametrize("name", LINKS)
def test_each_link_is_its_textbook_function(name):
    link = Link(name, "", "", 0.75)
    np.testing.assert_allclose(link(RAW), LINKS[name](0.75 * RAW), rtol=1e-13)
    assert link(RAW[:, :0]).shape == (2, 0)
    assert np.array_equal(link(RAW[:, 5:6]), link(RAW)[:, 5:6])


@pytest.mark.parametrize(
    ("term", "expected", "direction"),
    [
        (np.float64(2) * X - Y / 3 + 1, lambda x, y: 2 * x - y / 3 + 1, 1),
        ((1 - X).sigmoid() / 2, lambda x, y: special.expit(1 - x) / 2, -1),
        (X.interpolate(XS, YS), lambda x, y: np.interp(x, XS, YS), 1),
        (X.interpolate([0, 1, 2], [0, 1, 0]), lambda x, y: np.interp(x, [0, 1, 2], [0, 1, 0]), 0),
        (X.interpolate([1], [7]), lambda x, y: 7 + 0 * x, 1),
        (X.expm1().clip(-0.5, 9), lambda x, y: np.expm1(x).clip(-0.5, 9), 1),
        ((abs(X) + 1).log(), lambda x, y: np.log(abs(x) + 1), 0),
        (X**2, lambda x, y: x**2, 0),
        (X * abs(X), lambda x, y: x * abs(x), 1),
        (X * Y, lambda x, y: x * y, 0),
        (X.exp() ** -0.5, lambda x, y: np.exp(x) ** -0.5, -1),
        (1 / X.exp(), lambda x, y: np.exp(-x), -1),
        (Y.where(X, 2), lambda x, y: np.where(y > 0, x, 2), 1),
        (X.where(Y, 2), lambda x, y: np.where(x > 0, y, 2), 0),
        (total([X.sigmoid(), X], [1, -0.1]), lambda x, y: special.expit(x) - 0.1 * x, 0),
    ],
)
def test_steps_and_their_directions(term, expected, direction):
    formula = Formula([term], 2)
    np.testing.assert_allclose(formula(RAW)[0], expected(*RAW), rtol=1e-13, atol=1e-15)
    assert formula.direction() == direction
    assert pickle.loads(pickle.dumps(formula)) == formula


def test_a_loss_takes_labels_that_broadcast():
    loss = Link("sigmoid", "", "").formula(2).then(Formula([(Y - given(0)) ** 2], 2))
    labels = np.array([0.0, 1.0, 1.0])
    found = loss(RAW[:, None, :], labels[None, :, None])
    np.testing.assert_allclose(found[0], (special.expit(RAW[1]) - labels[:, None]) ** 2, atol=1e-15)
    assert loss.reads == (1,)
    with pytest.raises(WhyframeError, match="1 labels"):
        loss(RAW)


@pytest.mark.parametrize(
    "step", [("exp", [1], []), ("exp", [], []), ("tan", [0], []), ("interpolate", [0], [1.0])]
)
def test_malformed_steps_are_refused(step):
    with pytest.raises(WhyframeError, match="formula"):
        _native.Formula([("margin", [], [0]), step], [1], 1)
