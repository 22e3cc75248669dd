"""Accumulated local effects, against known effects and against the definition."""

from itertools import pairwise

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import whyframe as wf
from profiles.fitted import FRAME, NAMES, fitted


def test_recovers_additive_effects_where_partial_dependence_does_not():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 5_000)
    data = pl.DataFrame({"x": x, "twin": x + rng.normal(0, 0.03, 5_000)})
    # The last term is all but nothing on the data, and large where the two are pulled apart.
    model = (2 * pl.col("x")).sin() + pl.col("twin") ** 2 + 2 * (pl.col("x") - pl.col("twin")) ** 2
    explainer = wf.Explainer(model, data.head(10))
    for feature, effect in (("x", lambda at: np.sin(2 * at)), ("twin", np.square)):
        found = explainer.ale(data, feature, bins=40)
        expected = effect(found["value"].to_numpy()) - effect(data[feature].to_numpy()).mean()
        assert np.abs(found["effect"] - expected).max() < 0.06
        means = explainer.partial_dependence(data, feature, grid=found["value"])["prediction"]
        assert np.ptp((means - expected).to_numpy()) > 1.5


@pytest.mark.parametrize("name", NAMES)
def test_numbers_equal_the_definition(name):
    explainer = wf.Explainer(fitted(name)[0], FRAME.head(20), scale="response")
    found = explainer.ale(FRAME, "score", bins=4)
    assert found.columns == ["output", "feature", "value", "level", "scale", "effect"]
    edges, steps = found["value"][:5].to_list(), []
    for low, high in pairwise(edges):
        rows = FRAME.filter(pl.col("score").is_between(low, high, "right" if steps else "both"))
        ends = [explainer.predict(rows.with_columns(score=at)).to_numpy() for at in (low, high)]
        steps.append((ends[1] - ends[0]).mean(axis=0))
    effects = found["effect"].to_numpy().reshape(-1, 5)
    assert_allclose(np.diff(effects), np.transpose(steps), atol=1e-12)
    assert np.interp(FRAME["score"].drop_nulls(), edges, effects[0]).mean() == pytest.approx(
        0, abs=1e-12
    )


@pytest.mark.parametrize("name", NAMES)
def test_levels_equal_the_definition(name):
    explainer = wf.Explainer(fitted(name)[0], FRAME.head(20))
    found = explainer.ale(FRAME, "city").filter(output=explainer.outputs[-1])
    levels = found["level"].to_list()
    for at, step in enumerate(np.diff(found["effect"])):
        rows = FRAME.filter(pl.col("city").is_in(levels[at : at + 2]))
        low, high = (
            explainer.predict(rows.with_columns(city=pl.lit(own))) for own in levels[at : at + 2]
        )
        assert step == pytest.approx((high - low)[:, -1].mean(), abs=1e-12)
    mean = FRAME["city"].replace_strict(levels, found["effect"]).mean()
    assert mean == pytest.approx(0, abs=1e-12)


def test_similar_levels_are_neighbours_unless_an_enum_orders_them():
    stages = ["child", "teen", "adult", "senior"]
    data = pl.DataFrame({"stage": np.repeat(stages, 10), "age": range(40)})
    model = pl.col("age") + pl.col("stage").cast(pl.String).str.len_chars()
    explainer = wf.Explainer(model, data)
    assert explainer.ale(data, "stage")["level"].to_list() in (stages, stages[::-1])
    ordered = data.cast({"stage": pl.Enum(sorted(stages))})
    assert explainer.ale(ordered, "stage")["level"].to_list() == sorted(stages)


def test_each_cohort_has_bins_of_its_own():
    explainer = wf.Explainer(fitted("regressor")[0])
    data = FRAME.with_columns(score=pl.when(pl.col("city") != "Lima").then("score"))
    found = explainer.ale(data, ["score", "age"], by="city")
    alone = explainer.ale(data.filter(city="Oslo"), ["score", "age"])
    assert_frame_equal(found.filter(city="Oslo").drop("city"), alone)
    assert found.filter(city="Lima")["feature"].unique().to_list() == ["age"]


def test_one_value_has_no_effect():
    found = wf.Explainer(fitted("regressor")[0]).ale(FRAME.head(1), ["age", "city"])
    assert found["effect"].to_list() == [0, 0]


@pytest.mark.parametrize(
    ("features", "bins", "message"),
    [
        ("agee", 5, "not a feature"),
        (3, 5, "not a feature"),
        ("age", 0, "1 or more"),
        ([], 5, "empty"),
        ("score", 5, "no values"),
    ],
)
def test_bad_input(features, bins, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.Explainer(fitted("regressor")[0]).ale(
            FRAME.with_columns(score=np.nan), features, bins=bins
        )


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_profiles_keep_the_order_of_an_ordered_category(library):
    risks, rng = ["low", "medium", "high", "extreme"], np.random.default_rng(0)
    codes = rng.integers(0, 4, 300)
    table = pd.DataFrame(
        {"a": rng.normal(size=300), "risk": pd.Categorical.from_codes(codes, risks, ordered=True)}
    )
    model = LGBMRegressor(n_estimators=10, verbose=-1, n_jobs=1).fit(table, table["a"] + 2 * codes)
    data = table if library == "pandas" else pl.DataFrame(table).cast({"risk": pl.Enum(risks)})
    for explainer in (wf.Explainer(model), wf.Explainer(model, data[:50])):
        assert explainer.partial_dependence(data, "risk")["level"].to_list() == risks
        assert explainer.ice(data, "risk").filter(row=0)["level"].to_list() == risks
        effects = explainer.ale(data, "risk")
        assert effects["level"].to_list() == risks
        assert effects["effect"].is_sorted()
