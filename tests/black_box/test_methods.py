"""Break-downs, their plot, neighbourhoods and plain games, on cases worked by hand."""

import math

import numpy as np
import polars as pl
import pytest

import oracles
import whyframe as wf
from oracles import assert_sums
from plot.drawn import layers

BONUS = {
    "Ann": 10,
    "Ben": 20,
    "Cy": 0,
    ("Ann", "Ben"): 60,
    ("Ann", "Cy"): 10,
    ("Ben", "Cy"): 50,
    ("Ann", "Ben", "Cy"): 90,
}
#: Alone, `b` adds -4, `a` 3 and `c` nothing. `a` and `c` together add 10 more.
STEPS = wf.Explainer(
    3 * pl.col("a") - 4 * pl.col("b") + 10 * pl.col("a") * pl.col("c") + 1,
    pl.DataFrame({"a": [0], "b": [0], "c": [0]}),
)
ONES = pl.DataFrame({"a": [1], "b": [1], "c": [1]})


def test_a_game_as_a_dict_a_frame_or_a_function():
    sets = {frozenset([own] if isinstance(own, str) else own): n for own, n in BONUS.items()}
    frame = pl.DataFrame({"team": [sorted(own) for own in sets], "bonus": list(sets.values())})
    flags = frame.select(
        "bonus", **{n: pl.col("team").list.contains(n) for n in ("Ann", "Ben", "Cy")}
    )
    for game in (BONUS, sets, frame, flags, lambda team: sets.get(team, 0)):
        shares = wf.shapley_values(game, ["Ann", "Ben", "Cy"])
        assert shares["player"].to_list() == ["Ann", "Ben", "Cy"]
        np.testing.assert_allclose(shares["contribution"], [25, 50, 15])
        assert shares["std_error"].is_null().all()
    assert wf.shapley_values(BONUS)["player"].to_list() == ["Ann", "Ben", "Cy"]


def test_a_large_game_is_sampled_within_its_budget():
    calls = []
    # The airport game: each length of runway is shared by all who need it.
    shares = wf.shapley_values(
        lambda own: calls.append(own) or max(own, default=0), range(1, 31), budget=20_000
    )
    truth = np.cumsum(1 / np.arange(30, 0, -1))
    assert len(calls) <= 20_000
    assert shares["contribution"].sum() == pytest.approx(30)
    assert ((shares["contribution"] - truth).abs() < 4 * shares["std_error"]).all()


def test_games_of_one_player_or_none():
    assert wf.shapley_values(lambda own: 2 + 3 * len(own), ["solo"]).rows() == [("solo", 3, None)]
    assert wf.shapley_values(len, []).is_empty()


def test_the_greedy_order_goes_by_the_size_of_lone_effects():
    why = STEPS.break_down(ONES)
    assert why.select("feature", "order", "step", "contribution", "cumulative").rows() == [
        ("b", 0, 1, -4, -3),
        ("a", 0, 2, 3, 0),
        ("c", 0, 3, 10, 10),
    ]


def test_a_given_order():
    why = STEPS.break_down(ONES, order=["c", "a", "b"])
    assert why.select("feature", "contribution").rows() == [("c", 0), ("a", 13), ("b", -4)]


def test_random_orders_are_each_kept_and_follow_the_seed():
    why = STEPS.break_down(ONES, orders=25)
    assert why.height == 75
    assert set(why.filter(feature="a")["contribution"]) == {3, 13}
    assert_sums(why, by=["order"])
    assert why.equals(STEPS.break_down(ONES, orders=25))
    assert not why.equals(STEPS.break_down(ONES, orders=25, seed=1))


def test_more_features_than_the_tree_kernel_takes_in_one_pass():
    rng = np.random.default_rng(0)
    forest, row = [oracles.random_tree(rng, 40, 7) for _ in range(5)], rng.normal(1, 1, (1, 40))
    why = wf.Explainer(oracles.tree_model(forest, 40)).break_down(oracles.as_frame(row))
    order = [int(name[1:]) for name in why["feature"]]

    def worth(known):
        return sum(oracles.expectation(tree, row, known) for tree in forest).item()

    path = [worth(order[: step + 1]) for step in range(40)]
    np.testing.assert_allclose(why["cumulative"], path, atol=1e-12)
    assert (np.diff([abs(worth([own]) - worth([])) for own in order]) <= 1e-12).all()


def test_a_background_larger_than_one_model_call():
    background = pl.DataFrame({"a": np.arange(70_000.0), "b": 1.0})
    why = wf.Explainer(pl.col("a") * pl.col("b"), background).break_down(ONES * 2, order=["b", "a"])
    np.testing.assert_allclose(why["cumulative"], [69_999, 4])


def test_the_plot_of_one_order_keeps_its_order():
    chart = wf.plot.break_down(STEPS.break_down(ONES), top=1)
    (bars,) = layers(chart, "bar")
    assert bars.select("label", "start", "end").rows() == [
        ("b = 1", 1, -3),
        ("2 other features", -3, 10),
    ]


def test_the_plot_names_a_feature_that_is_left_alone():
    (bars,) = layers(wf.plot.break_down(STEPS.break_down(ONES), top=2), "bar")
    assert bars["label"].to_list() == ["b = 1", "a = 1", "c = 1"]


def test_the_plot_of_many_orders_has_mean_box_and_spread():
    why = STEPS.break_down(ONES, orders=25)
    chart, steps = (
        wf.plot.break_down(why, 0, top=None),
        why.filter(feature="a")["contribution"].to_numpy(),
    )
    drawn = layers(chart, "bar")[0].filter(label="a = 1")
    np.testing.assert_allclose(
        drawn.select("contribution", "lowest", "lower", "upper", "highest").row(0),
        [steps.mean(), *np.quantile(steps, [0, 0.25, 0.75, 1])],
    )
    assert "over 25 orders" in chart.to_json()
    rest = layers(wf.plot.break_down(why, top=1), "bar")[0].row(1, named=True)
    assert rest["label"] == "2 other features"
    assert rest["highest"] - rest["lowest"] == 10


def test_the_default_bandwidth_gives_the_nearest_quarter_three_quarters_of_the_weight():
    places = np.r_[np.random.default_rng(0).lognormal(size=199), 1e3]
    background, rows = pl.DataFrame({"a": places}), pl.DataFrame({"a": [0.2, 5.0, -50.0]})
    why = wf.Explainer(pl.col("a"), background).neighbourhood_shap(rows)
    for line in why.iter_rows(named=True):
        squared = np.sort(((places - line["value"]) / places.std()) ** 2)
        weights = np.exp(-(squared - squared[0]) / line["bandwidth"] ** 2)
        weights /= weights.sum()
        assert weights[:50].sum() == pytest.approx(0.75)
        assert line["neighbours"] == pytest.approx(1 / (weights**2).sum())


def test_levels_gaps_and_constants_in_a_sweep():
    background = pl.DataFrame({"city": ["Oslo", "Lima", None], "n": [None, 1.0, 1.0]})
    row = pl.DataFrame({"city": ["Lima"], "n": [7.0]})
    model = pl.col("city").is_null() + 0 * pl.col("n").fill_null(0)
    why = wf.Explainer(model, background).neighbourhood_shap(row, bandwidth=[1e-200, 2, math.inf])
    weights = np.exp(-np.array([4, 0, 2]) / 2**2)
    bases = why.unique("bandwidth").sort("bandwidth")["base"]
    np.testing.assert_allclose(bases, [0, weights[2] / weights.sum(), 1 / 3])
    assert_sums(why, by=["bandwidth"])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-300, 1e300])
def test_closeness_does_not_depend_on_a_columns_unit(unit):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), schema=["a", "b"])
    plain, scaled = (
        wf.Explainer(pl.col("a"), own, features=["a", "b"]).neighbourhood_shap(own[:3])
        for own in (table, table.with_columns(pl.col("b") * unit))
    )
    np.testing.assert_allclose(scaled["base"], plain["base"])


def test_ties_that_leave_no_near_quarter_give_plain_shap():
    why = STEPS.neighbourhood_shap(ONES)
    assert why.select("bandwidth", "neighbours").unique().rows() == [(math.inf, 1)]
    assert why["contribution"].to_list() == [8, -4, 5]
