import pickle
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import whyframe as wf
from datasets import customers
from oracles import wide

METHODS = ["kernel", "maple", "melime"]
ROWS = customers(300)[0]
LINEAR = (
    0.5 * pl.col("age")
    - 2e-4 * pl.col("income")
    + 4 * pl.col("score").fill_null(2)
    + pl.col("city").replace_strict({"Lima": 9, "Oslo": -6}, default=0)
)
X1, X2 = pl.col("x1"), pl.col("x2")


def cloud(count, spread=1.0):
    return pl.DataFrame(np.random.default_rng(0).normal(0, spread, (count, 2)), schema=["x1", "x2"])


@pytest.fixture(scope="module")
def linear():
    return wf.Explainer(LINEAR, ROWS)


@pytest.mark.parametrize("method", METHODS)
def test_a_linear_model_gives_its_coefficients_and_its_shapley_values(linear, method):
    rows = ROWS.head(30)
    why = linear.tangent(rows, method=method).sort("row", "feature")
    shap = linear.shap(rows, method="exact").sort("row", "feature")
    assert_allclose(why["contribution"], shap["contribution"], atol=1e-6)
    assert_allclose(why["base"], shap["base"], atol=1e-6)
    assert_allclose(why["r2"], 1)
    coefficients = {"age": 0.5, "income": -2e-4, "score": 4}
    numbers = why.drop_nulls("value")
    assert_allclose(numbers["slope"], [coefficients[name] for name in numbers["feature"]], 1e-6)
    assert why["slope"].null_count() == why["value"].null_count() > 30


@pytest.mark.parametrize(
    ("method", "bandwidth", "count", "slack"),
    [("kernel", 0.1, 20_000, 0.02), ("maple", None, 1_500, 0.15), ("melime", None, 2_000, 0.15)],
)
def test_a_smooth_model_gives_its_gradient(method, bandwidth, count, slack):
    explainer = wf.Explainer((2 * X1).sin() + X1 * X2 + X2**2 / 2, cloud(count))
    x1, x2 = np.array([0.2, -0.8, 0.7]), np.array([0.9, 0.1, -0.6])
    why = explainer.tangent(pl.DataFrame({"x1": x1, "x2": x2}), method=method, bandwidth=bandwidth)
    gradient = np.column_stack([2 * np.cos(2 * x1) + x2, x1 + x2])
    assert np.linalg.norm(why["slope"] - gradient.ravel()) < slack * np.linalg.norm(gradient)


def test_beside_a_jump_the_default_finds_the_slope_that_a_wide_tangent_misses():
    model = pl.when(X1 > 0).then(2 * X2**2).otherwise(-(X2**2))
    explainer = wf.Explainer(model, cloud(200_000, spread=2))
    row = pl.DataFrame({"x1": [-0.1], "x2": [2.0]})

    def slope(bandwidth):
        return explainer.tangent(row, bandwidth=bandwidth).filter(feature="x2")["slope"].item()

    assert slope(None) == pytest.approx(-4, abs=0.25)
    assert slope(0.5) > 0.5
    assert slope(0.05) < 0
    assert slope(0.015) == pytest.approx(-4, abs=0.2)


def slopes(model, background, rows):
    why = wf.Explainer(model, background).tangent(rows)
    return wide(why, rows.columns, "slope")


NOISE = (1e5 * X1 + 3e5 * X2).sin()
GRADIENTS = {
    "waves": ((5 * X1).sin() + X2, lambda a, b: [5 * np.cos(5 * a), 1 + 0 * b]),
    "saddle": (X1 * X2 + X2**2 / 2, lambda a, b: [b, a + b]),
    "kink": (X1.abs() + X2.exp(), lambda a, b: [np.sign(a), np.exp(b)]),
    "hinge": (X1.clip(0) + 0 * X2, lambda a, b: [a > 0, 0 * b]),
}


@pytest.mark.parametrize("name", GRADIENTS)
def test_the_default_bandwidth_gives_a_smooth_piece_its_gradient(name):
    model, gradient = GRADIENTS[name]
    rows = pl.DataFrame({"x1": [0.2, -0.6, 0.7, -0.2], "x2": [0.9, 0.4, -0.3, -1.0]})
    expected = np.array(gradient(*rows.to_numpy().T), dtype=float).T
    assert_allclose(slopes(model, cloud(20_000), rows), expected, rtol=0.06, atol=0.04)


@pytest.mark.parametrize("count", [300, 10_000])
@pytest.mark.parametrize(
    "model",
    [X1 + X2 + NOISE / 2, ((4 * X1).floor() + (4 * X2).floor()) / 4],
    ids=["noise", "stairs"],
)
def test_noise_and_small_steps_leave_the_slope_of_the_trend(model, count):
    assert_allclose(slopes(model, cloud(count), cloud(100, spread=0.8)), 1, atol=0.2)


def test_a_single_step_gets_no_steep_slope():
    rows = pl.DataFrame({"x1": np.linspace(-0.3, 0.3, 61), "x2": 0.1})
    found = slopes((X1 > 0) + 0 * X2, cloud(20_000), rows)
    assert np.abs(found).max() < 1


def test_a_count_keeps_a_local_slope_when_the_nearest_rows_all_share_it():
    background = cloud(20_000).with_columns(X2.round())
    found = slopes((5 * X1).sin() + X2**2, background, pl.DataFrame({"x1": [0.1], "x2": [1.0]}))
    assert found[0, 0] == pytest.approx(5 * np.cos(0.5), rel=0.05)
    assert 1 < found[0, 1] < 3  # The secants on its two sides. The whole background gives 0.


def test_a_narrowed_tangent_depends_on_no_other_row_or_output():
    models = {name: model for name, (model, _) in GRADIENTS.items()} | {"noise": X1 + NOISE}
    background, rows = cloud(3_000), cloud(9, spread=0.7)
    explainer = wf.Explainer(models, background)
    why = explainer.tangent(rows)
    for at in range(len(rows)):
        alone = explainer.tangent(rows[at]).drop("row")
        assert_frame_equal(alone, why.filter(row=at).drop("row"), check_exact=True)
    for name, model in models.items():
        among = wide(why.filter(output=name), rows.columns, "slope")
        assert_allclose(among, slopes(model, background, rows), atol=1e-9)


def test_the_kernel_tangent_is_a_weighted_least_squares_fit():
    background = cloud(500)
    points, model = background.to_numpy(), X1.exp() * X2
    why = wf.Explainer(model, background).tangent(background[0], bandwidth=0.8)
    weights = np.exp(-np.square((points - points[0]) / points.std(axis=0)).sum(axis=1) / 0.64)
    design, scores = np.column_stack([points, np.ones(500)]), background.select(model).to_series()
    fitted = np.linalg.solve(design.T * weights @ design, design.T * weights @ scores.to_numpy())
    assert_allclose(why["slope"], fitted[:2], rtol=1e-4)
    assert_allclose(why["contribution"], fitted[:2] * (points[0] - points.mean(axis=0)), rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_a_row_gets_the_same_result_in_any_call(method):
    explainer = wf.Explainer({"up": LINEAR.sin(), "flat": 0 * LINEAR}, ROWS.head(120))
    rows = ROWS.tail(4)
    why = explainer.tangent(rows, method=method)
    assert why.equals(pickle.loads(pickle.dumps(explainer)).tangent(rows, method=method))
    assert_frame_equal(explainer.tangent(rows.lazy(), method=method).collect(), why)
    assert_frame_equal(
        explainer.tangent(rows[2], method=method).drop("row"), why.filter(row=2).drop("row")
    )
    assert (why.filter(output="flat")["contribution"] == 0).all()


@pytest.mark.parametrize("method", METHODS)
def test_constants_times_groups_and_unseen_levels_work(method):
    start = datetime(2024, 1, 1)
    rows = ROWS.with_columns(
        plan=0.1, twin=pl.col("age"), at=pl.Series(start + timedelta(hours=h) for h in range(300))
    )
    model = LINEAR + pl.col("plan") * pl.col("twin") + (pl.col("at") - start).dt.total_hours() / 8
    explainer = wf.Explainer(model, rows, groups={"years": ["age", "twin"]})
    why = explainer.tangent(rows[0].with_columns(city=pl.lit("Cairo")), method=method)
    lines = why.rows_by_key("feature", named=True, unique=True)
    assert lines["at"]["slope"] == pytest.approx(3)
    assert lines["years"]["contribution"] == pytest.approx(
        0.6 * (rows[0, "age"] - rows["age"].mean())
    )
    assert [lines[name]["slope"] for name in ("plan", "years", "city")] == [None] * 3
    assert [lines[name]["contribution"] for name in ("plan", "city")] == [0, 0]


def test_melime_stays_near_the_data_and_draws_until_the_slopes_settle():
    angle = np.linspace(0, 2 * np.pi, 1_000)
    ring = pl.DataFrame({"x1": np.cos(angle), "x2": np.sin(angle)})

    def samples(model):
        seen = []
        explainer = wf.Explainer(lambda frame: seen.append(frame) or frame.select(model), ring)
        seen.clear()
        explainer.tangent(ring[100], method="melime")
        return pl.concat(seen[1:])

    smooth, rough = samples(X1 + X2**2), samples(X1 + (3_000 * X2).sin() / 30)
    assert smooth.height == 500
    assert rough.height > 2_000
    assert np.abs(np.hypot(rough["x1"], rough["x2"]) - 1).max() < 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bandwidth": 0.01}, r"bandwidth=0\.01, row 0 has an effective"),
        ({"method": "melime", "bandwidth": 0.01}, r"within bandwidth=0\.01 of row 0"),
        ({"method": "maple", "bandwidth": 1}, "Leave out bandwidth="),
        ({"bandwidth": -1}, "bandwidth="),
        ({"method": "lime"}, "method="),
    ],
)
def test_bad_options_name_their_remedy(linear, options, message):
    with pytest.raises(wf.WhyframeError, match=message):
        linear.tangent(ROWS[0].with_columns(age=5), **options)
