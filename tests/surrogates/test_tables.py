import gc
import pickle
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier
from lime.lime_tabular import LimeTabularExplainer
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import whyframe as wf
from datasets import customers
from whyframe.methods.lime.sample import Sample

ROWS, TARGET = customers(2_000)
SCORE = (
    (pl.col("age").fill_null(0) - 45) / 20
    + pl.col("score").fill_null(3) * (pl.col("income") > 35_000)
    + 2 * (pl.col("city") == "Lima")
)


@pytest.fixture(scope="module")
def explainer():
    return wf.Explainer(SCORE, ROWS)


def weights(why):
    return dict(zip(why["feature"], why["contribution"], strict=True))


def conditions(background, rows, **options):
    explainer = wf.Explainer(lambda frame: np.zeros(frame.height), background)
    why = explainer.lime(rows, samples=200, **options)
    return why.sort("row", maintain_order=True)["condition"].to_list()


def test_weights_agree_with_the_lime_package_within_sampling_error():
    coded = ROWS.with_columns(pl.col("city").rank("dense") - 1, pl.col("score").fill_null(0))
    table = coded.to_numpy().astype(float)
    model = LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1).fit(table, TARGET > 0.5)
    cities = {"city": ROWS["city"].unique().sort()}
    rows = ROWS.with_columns(pl.col("score").fill_null(0))
    explainer = wf.Explainer(
        model, rows, scale="response", features=rows.columns, categories=cities
    )
    why = explainer.lime(rows.head(3), samples=60_000)
    peer = LimeTabularExplainer(table, "regression", categorical_features=[3], random_state=0)
    for row in range(3):
        theirs = peer.explain_instance(table[row], model.booster_.predict, num_samples=60_000)
        ours = why.filter(row=row)
        expected = dict(theirs.local_exp[1])
        gaps = ours["contribution"] - pl.Series(
            expected[rows.columns.index(n)] for n in ours["feature"]
        )
        assert (gaps.abs() < 4 * 2**0.5 * ours["std_error"]).all()
        assert ours["std_error"].max() < 0.02 * ours["contribution"].abs().max()
        assert ours["r2"][0] == pytest.approx(theirs.score, abs=0.015)
        assert ours["local_prediction"][0] == pytest.approx(theirs.local_pred[0], abs=0.015)


def test_values_without_bins_agree_with_the_lime_package():
    table = np.random.default_rng(0).normal([0, 10, -5], [1, 4, 0.5], size=(5_000, 3))

    def model(x):
        return np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 10

    rows = pl.DataFrame(table, schema=["a", "b", "c"])
    why = wf.Explainer(lambda frame: model(frame.to_numpy()), rows).lime(rows.head(1), bins=None)
    peer = LimeTabularExplainer(table, "regression", discretize_continuous=False, random_state=0)
    theirs = dict(peer.explain_instance(table[0], model, num_samples=50_000).local_exp[1])
    distance = (table[0] - table.mean(axis=0)) / table.std(axis=0)
    expected = {name: theirs[at] * distance[at] for at, name in enumerate("abc")}
    assert weights(why) == pytest.approx(expected, rel=0.02)


def test_the_result_has_the_long_frames_columns_and_adds_up_to_the_surrogate(explainer):
    why = explainer.lime(
        ROWS.head(20).with_row_index("key", 100), id="key", keep="city", n_features=3
    )
    assert why.columns[4:9] == ["city", "condition", "local_prediction", "r2", "probability"]
    assert why.height == 60
    sums = why.group_by("row", maintain_order=True).agg(
        pl.col("local_prediction", "prediction").first(),
        total=pl.col("base").first() + pl.col("contribution").sum(),
    )
    assert sums["row"].to_list() == list(range(100, 120))
    assert_allclose(sums["total"], sums["local_prediction"], atol=1e-12)
    assert_allclose(sums["prediction"], ROWS.head(20).select(SCORE).to_series())


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": None},
        {"distance": "gower"},
        {"surrogate": "tree"},
        {"bins": None, "distance": "gower"},
    ],
)
def test_a_row_gets_the_same_result_in_any_call(explainer, options):
    odd = ROWS.head(2).with_columns(city=pl.lit("Cairo"), age=pl.Series([None, 30]))
    rows, options = pl.concat([ROWS.head(30), odd]), {"samples": 3_000, **options}
    why = explainer.lime(rows, **options)
    assert why.equals(pickle.loads(pickle.dumps(explainer)).lime(rows, **options))
    assert_frame_equal(explainer.lime(rows.lazy(), **options).collect(engine="streaming"), why)
    for row in (7, 30, 31):
        assert_frame_equal(
            explainer.lime(rows[row], **options).drop("row"), why.filter(row=row).drop("row")
        )
    assert explainer.lime(rows.clear(), **options).schema == why.schema
    assert not explainer.lime(rows, seed=1, **options).equals(why)


def test_the_sample_is_scored_once_and_holds_only_the_backgrounds_values():
    seen = []

    def model(frame):
        seen.append(frame)
        return frame.select(SCORE)

    explainer = wf.Explainer(model, ROWS)
    seen.clear()
    explainer.lime(ROWS.head(5))
    explainer.lime(ROWS.head(7).lazy(), n_features=2, distance="gower").collect()
    five, seven, *parts = sorted(seen, key=len)
    sample = pl.concat(parts)
    assert [five.height, seven.height, sample.height] == [5, 7, 50_000]
    assert sample.schema == ROWS.schema
    assert all(set(sample[name]) <= set(ROWS[name]) for name in ROWS.columns)
    assert sample["score"].null_count() / 50_000 == pytest.approx(
        ROWS["score"].null_count() / 2_000, abs=0.005
    )


@pytest.mark.parametrize("options", [{}, {"bins": None}, {"surrogate": "tree"}])
def test_standard_errors_match_the_spread_between_seeds(explainer, options):
    runs = pl.concat(
        explainer.lime(ROWS[3], samples=1_500, seed=seed, **options) for seed in range(40)
    )
    spreads = runs.group_by("feature").agg(
        pl.col("contribution").std() / pl.col("std_error").mean(),
        size=pl.col("contribution").abs().mean(),
    )
    # A tree's errors take its splits as given, which only the first is sure to be.
    checked = spreads.top_k(1, by="size") if "surrogate" in options else spreads
    assert checked["contribution"].is_between(0.5, 1.4).all()
    assert 0.8 < checked["contribution"].median() < 1.25


def test_conditions_read_as_a_person_would_write_them():
    ages = pl.DataFrame({"age": [20, 28, 37, 48, 90, None]})
    assert conditions(ages, pl.DataFrame({"age": [28, 40, 48, 91, None]})) == [
        "age <= 28",
        "37 < age <= 48",
        "age = 48",
        "age > 48",
        "age is missing",
    ]
    levels = pl.DataFrame({"*": ["Female", "Male", None]})
    assert conditions(levels, levels) == ["* = Female", "* = Male", "* is missing"]
    flags = pl.DataFrame({"on": [True, False]})
    assert conditions(flags, flags) == ["on = true", "on = false"]
    days = pl.DataFrame({"day": pl.date_range(date(2024, 1, 1), date(2024, 1, 9), eager=True)})
    assert conditions(days, days[3]) == ["2024-01-03 < day <= 2024-01-05"]
    times = pl.DataFrame({"at": [datetime(2024, 1, 1) + timedelta(hours=h) for h in range(9)]})
    assert conditions(times, times[0]) == ["at <= 2024-01-01 02:00:00"]
    shares = pl.DataFrame({"x": [0.1, 0.25, float("nan")]}, schema={"x": pl.Float32})
    assert conditions(shares, shares, bins=None) == ["x = 0.1", "x = 0.25", "x is missing"]


@pytest.mark.parametrize("size", [1e-9, 1, 1e7])
def test_a_condition_is_exactly_true_of_its_row_and_of_a_quarter_of_all(size):
    rows = pl.DataFrame({"x": np.random.default_rng(0).normal(5, 3, 2_000) * size})
    found = conditions(rows, rows)
    assert all(eval(text, {"x": x}) for text, x in zip(found, rows["x"], strict=True))
    assert pl.Series(found).unique_counts().is_between(497, 503).all()
    assert max(map(len, found)) < 34


@pytest.mark.parametrize("options", [{}, {"bins": None}, {"distance": "gower"}])
def test_values_that_the_background_lacks_get_their_true_effect(options):
    background = ROWS.with_columns(plan=pl.lit(1), rate=pl.lit(0.1), note=None)
    model = (
        5 * (pl.col("city") == "Cairo")
        - 3 * pl.col("age").is_null()
        + pl.col("plan") * pl.col("rate")
        + pl.col("note").is_not_null()
    )
    row = background[0].with_columns(city=pl.lit("Cairo"), age=None)
    why = wf.Explainer(model, background).lime(row, **options)
    expected = {"city": 5, "age": -3, "plan": 0, "rate": 0, "note": 0}
    assert weights(why) == pytest.approx(expected, rel=0.03)


def test_a_column_of_many_levels_works():
    rows = pl.DataFrame({"shop": [f"shop {at}" for at in range(3_000)], "x": range(3_000)})
    model = pl.col("shop").str.ends_with("77").cast(int) + (pl.col("x") > 749)
    why = wf.Explainer(model, rows).lime(rows.slice(70, 500), samples=20_000)
    shops = why.filter(feature="shop")
    assert_allclose(shops["contribution"], shops["level"].cast(str).str.ends_with("77"), atol=0.05)


def test_a_constant_model_has_no_weights():
    why = wf.Explainer(lambda frame: np.full(frame.height, 0.1), ROWS).lime(ROWS[0], samples=500)
    assert why.select("contribution", "r2", "base").unique().rows() == [(0, 1, 0.1)]


@pytest.mark.parametrize("bins", [4, None])
def test_a_group_is_one_feature_and_keeps_its_relations(bins):
    rows = ROWS.with_columns(twice=2 * pl.col("age"))
    model = 100 * (pl.col("twice") - 2 * pl.col("age")) + (pl.col("city") == "Lima")
    explainer = wf.Explainer(model, rows, groups={"years": ["age", "twice"]})
    why = explainer.lime(rows.filter(city="Lima").head(1), samples=5_000, bins=bins)
    assert weights(why) == pytest.approx({"city": 1, "years": 0}, abs=0.01)
    assert " and " in why["condition"][1]


@pytest.mark.parametrize("selection", ["forward", "highest", "lasso"])
def test_the_few_features_that_matter_are_found_among_150(selection):
    rows = pl.DataFrame(np.random.default_rng(0).integers(2, size=(200, 150)))
    effects = {"column_3": 3, "column_77": -2, "column_149": 1}
    explainer = wf.Explainer(lambda f: sum(f[name] * size for name, size in effects.items()), rows)
    why = explainer.lime(rows[0], samples=2_000, n_features=3, selection=selection)
    expected = {name: size * (2 * rows[0, name] - 1) for name, size in effects.items()}
    assert weights(why) == pytest.approx(expected, rel=0.01)


def test_a_tree_finds_an_interaction_that_a_ridge_misses():
    rows = pl.DataFrame(np.random.default_rng(0).integers(2, size=(500, 3)), schema=["a", "b", "c"])
    explainer = wf.Explainer(pl.col("a") * pl.col("b") + 0 * pl.col("c"), rows)
    row = rows.filter(a=1, b=1).head(1)
    tree = explainer.lime(row, samples=2_000, surrogate="tree")
    assert tree.select("r2", "local_prediction").row(0) == pytest.approx((1, 1))
    assert weights(tree)["c"] == 0
    assert explainer.lime(row, samples=2_000)["r2"][0] < 0.9


def test_every_class_is_explained_with_its_probability():
    rows = ROWS.drop("city")
    model = LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1)
    model.fit(rows.to_pandas(), np.array(["low", "mid", "top"])[np.digitize(TARGET, [0, 1])])
    why = wf.Explainer(model, rows).lime(rows.head(4), samples=2_000, n_features=1)
    assert why["output"].to_list() == ["low", "mid", "top"] * 4
    assert_allclose(why["probability"], model.predict_proba(rows.head(4).to_pandas()).ravel())
    alone = wf.Explainer(model, rows, outputs="top").lime(rows.head(4), samples=2_000, n_features=1)
    assert_frame_equal(alone, why.filter(output="top"))


def test_importance_counts_an_unchosen_feature_as_zero(explainer):
    why = explainer.lime(ROWS.head(50), n_features=1)
    sizes = why.group_by("feature").agg(pl.col("contribution").abs().sum() / 50)
    assert sizes.height > 1
    assert dict(wf.importance(why)["feature", "importance"].rows()) == pytest.approx(
        dict(sizes.rows())
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": None, "bandwidth": 0.01}, r"bandwidth=0\.01, row 0 has an effective 1"),
        ({"bins": None, "bandwidth": 1e-200}, "bandwidth=1e-200"),
        ({"bandwidth": 0.1}, r"bandwidth=0\.1, the neighbours of row 0 .* too little weight"),
        ({"bandwidth": 0}, "bandwidth="),
        ({"samples": 10**10}, "at most 125,000,000 samples"),
        ({"bins": 1}, "bins="),
        ({"bins": 251}, "250 at most"),
        ({"n_features": 0}, "n_features="),
        ({"distance": "cosine"}, "distance="),
        ({"selection": "best"}, "selection="),
        ({"surrogate": "forest"}, "surrogate="),
        ({"seed": 0.5}, "seed="),
    ],
)
def test_bad_options_name_their_remedy(explainer, options, message):
    with pytest.raises(wf.WhyframeError, match=message):
        explainer.lime(ROWS.head(2), **options)


def test_lime_does_not_keep_the_sample_of_every_seed():
    def samples():
        gc.collect()
        return sum(type(held) is Sample for held in gc.get_objects())

    explainer = wf.Explainer(SCORE, ROWS.head(200))
    first = explainer.lime(ROWS.head(1), samples=2_000)
    before = samples()
    for seed in range(1, 8):
        explainer.lime(ROWS.head(1), samples=2_000, seed=seed)
    assert 1 <= samples() <= before + 1
    assert_frame_equal(explainer.lime(ROWS.head(1), samples=2_000), first)
