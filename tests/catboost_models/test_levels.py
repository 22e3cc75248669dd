"""Categorical features, one-hot or as target statistics, against CatBoost's own answers."""

import json

import catboost
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import oracles
import whyframe as wf
from datasets import CITIES, customers
from examples.flights import TARGET as DELAY
from examples.flights import load_flights
from whyframe import _native


def shoppers(rows, seed):
    """Levels that matter together, and with numbers."""
    frame, target = customers(rows, seed)
    rng = np.random.default_rng(seed + 1)
    plan, shop, member = (
        rng.choice(list("abcd"), rows),
        rng.integers(-2, 4, rows),
        rng.random(rows) < 0.5,
    )
    target += 2 * ((plan < "c") ^ (frame["city"] < "P").to_numpy()) + 2 * ((shop > 0) ^ member)
    target += 2 * ((plan == "a") ^ (frame["score"] > 0).fill_null(True).to_numpy())
    return frame.with_columns(plan=pl.Series(plan), shop=shop, member=member), target


FRAME, TARGET = shoppers(400, 0)
LEVELS = {"categorical": ["city", "plan", "shop", "member"]}
NEW = pl.concat(
    [
        shoppers(40, 7)[0],
        FRAME.head(5).with_columns(city=pl.lit("Cairo")),
        FRAME.head(5).with_columns(plan=pl.lit(""), shop=pl.lit(99, pl.Int64)),
    ]
)


def assert_as_native(library, model, frame, source=None):
    explainer = wf.Explainer(source or model)
    why, native = explainer.shap(frame), library.shap(model, frame)
    assert_allclose(explainer.predict(frame), library.raw(model, frame), atol=1e-10)
    for at, output in enumerate(explainer.outputs):
        found = oracles.wide(why.filter(output=output), frame.columns)
        assert_allclose(found, native[:, at, :-1], atol=1e-9)
        assert explainer.base[output] == pytest.approx(native[0, at, -1])


def test_hashes_of_every_length_are_catboosts(library, tmp_path):
    text = "Zürich 東京 and a long tail of words. " * 8
    labels = [text[:length] for length in range(200)]
    frame = pl.DataFrame({"label": labels})
    model = library.fit(frame, np.arange(200), iterations=1)
    model.save_model(str(tmp_path / "m.json"), format="json", pool=library.pool(frame))
    listed = json.loads((tmp_path / "m.json").read_bytes())["features_info"]["cat_features_hash"]
    expected = {entry["value"]: entry["hash"] for entry in listed}
    assert _native.city_hashes(frame["label"]).tolist() == [expected[label] for label in labels]


@pytest.mark.parametrize(
    "statistics",
    [
        None,
        ["Borders:TargetBorderCount=3:Prior=0.3"],
        ["Buckets:TargetBorderCount=2"],
        ["BinarizedTargetMeanValue:TargetBorderCount=4:Prior=-1"],
        ["Counter:CtrBorderCount=50:Prior=2"],
    ],
    ids=str,
)
def test_every_kind_of_statistic_agrees_with_shap_values(library, saved, statistics):
    options = {"simple_ctr": statistics, "combinations_ctr": statistics, "max_ctr_complexity": 4}
    model = library.fit(FRAME, TARGET, pool=LEVELS, iterations=30, model_size_reg=0, **options)
    path = saved(model, "json")
    used = json.loads(path.read_text())["features_info"]["ctrs"]
    assert statistics is None or {own["ctr_type"] for own in used} == {statistics[0].split(":")[0]}
    assert max(len(own["elements"]) for own in used) > 1
    for source in (model, path):
        assert_as_native(library, model, NEW, source)


def test_tests_within_a_combination_earn_nothing(library, saved):
    options = {"max_ctr_complexity": 4, "nan_mode": "Max", "model_size_reg": 0}
    model = library.fit(FRAME, TARGET, pool=LEVELS, iterations=60, **options)
    used = json.loads(saved(model, "json").read_text())["features_info"]["ctrs"]
    elements = {part["combination_element"] for own in used for part in own["elements"]}
    assert elements == {"cat_feature_value", "float_feature", "cat_feature_exact_value"}
    assert_as_native(library, model, NEW)


@settings(max_examples=8)
@given(
    seed=st.integers(0, 1000),
    classes=st.sampled_from([2, 3]),
    one_hot=st.sampled_from([2, 4, 10]),
    policy=st.sampled_from(["SymmetricTree", "SymmetricTree", "Depthwise", "Lossguide"]),
)
def test_drawn_classifiers(library, saved, seed, classes, one_hot, policy):
    frame, target = shoppers(150, seed)
    tiers = np.argsort(np.argsort(target)) * classes // 150
    options = {"one_hot_max_size": one_hot, "grow_policy": policy, "max_ctr_complexity": 3}
    model = library.fit(frame, tiers, "CatBoostClassifier", LEVELS, **options)
    for source in (model, saved(model, "json")):
        if policy == "SymmetricTree":
            assert_as_native(library, model, NEW, source)
        assert_allclose(wf.Explainer(source).predict(NEW), library.raw(model, NEW), atol=1e-12)
        oracles.assert_sums(wf.Explainer(source).shap(NEW))


def test_default_model_of_adult(library, adult):
    frame = adult.drop("income", "split").with_columns(pl.col(pl.String).fill_null("?"))
    options = {"iterations": 200, "depth": 6, "border_count": None, "learning_rate": None}
    model = library.fit(
        frame[:1500], adult["income"][:1500].to_list(), "CatBoostClassifier", **options
    )
    assert_as_native(library, model, frame[-200:])


def test_default_model_of_flights(library):
    flights = load_flights().sample(1700, seed=0)
    frame, options = flights.drop(DELAY), {"iterations": 200, "depth": 6, "learning_rate": None}
    model = library.fit(frame[:1500], flights[DELAY][:1500].to_numpy(), **options)
    assert_as_native(library, model, frame[1500:])


@pytest.mark.parametrize("complexity", [1, 4])
def test_against_a_background_equals_enumeration(library, complexity):
    frame = FRAME.select("score", "city", "plan", "member")
    model = library.fit(
        frame, TARGET, iterations=20, max_ctr_complexity=complexity, model_size_reg=0
    )
    background, row = frame[:6], frame[9:10]

    def game(known):
        fixed = {frame.columns[at]: pl.lit(row[0, at]) for at in known}
        return library.raw(model, background.with_columns(**fixed)).mean()

    why = wf.Explainer(model, background).shap(row)
    assert why["method"][0] == ("tree_background" if complexity == 1 else "exact")
    assert_allclose(oracles.wide(why, frame.columns)[0], oracles.shapley(game, range(4)), atol=1e-9)


@pytest.mark.parametrize("one_hot", [2, 10])
def test_levels_in_any_type(library, one_hot):
    model = library.fit(FRAME, TARGET, pool=LEVELS, one_hot_max_size=one_hot)
    expected = library.raw(model, FRAME)
    for types in (
        {"city": pl.Categorical, "shop": pl.String, "member": pl.UInt8},
        {"city": pl.Enum(CITIES), "shop": pl.Float64},
    ):
        assert_allclose(wf.Explainer(model).predict(FRAME.cast(types)), expected)
    why = wf.Explainer(model).shap(FRAME.head(1)).filter(feature="shop")
    assert why.select("value", "level").row(0) == (None, str(FRAME["shop"][0]))
    assert wf.Explainer(model).shap(FRAME.clear()).is_empty()


@pytest.mark.parametrize("one_hot", [2, 10])
def test_categories_are_codes_only_if_the_model_saw_codes(library, one_hot):
    frame = FRAME.select("age", pl.col("city").cast(pl.Enum(CITIES)))
    coded = frame.with_columns(pl.col("city").to_physical())
    for train, categorical in ((frame, ["city"]), (coded, ["city"]), (coded, [])):
        pool = {"categorical": categorical}
        model = library.fit(train, TARGET, pool=pool, one_hot_max_size=one_hot)
        explainer = wf.Explainer(model, categories=frame.schema)
        for rows in (frame, train):
            assert_allclose(explainer.predict(rows), library.raw(model, train))
    with pytest.raises(wf.WhyframeError, match="neither they nor their codes"):
        wf.Explainer(library.fit(frame, TARGET), categories={"city": ["Cairo", "Rome"]})


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (None, "missing values"),
        (float("nan"), "missing values"),
        (0.5, "whole numbers"),
        ([1], "List"),
    ],
)
def test_levels_that_catboost_refuses(library, value, message):
    explainer = wf.Explainer(library.fit(FRAME, TARGET, iterations=20))
    with pytest.raises(wf.WhyframeError, match=f"'city'.*{message}"):
        explainer.shap(FRAME.with_columns(city=pl.lit(value)))


@pytest.mark.parametrize(
    ("fitted", "kind"),
    [("Counter", "FeatureFreq"), ("BinarizedTargetMeanValue", "FloatTargetMeanValue")],
)
def test_kinds_that_only_a_gpu_fits(library, saved, fitted, kind):
    model = library.fit(FRAME, TARGET, pool=LEVELS, simple_ctr=fitted, combinations_ctr=fitted)
    path = saved(model, "json")
    path.write_text(path.read_text().replace(fitted, kind))
    renamed = catboost.CatBoost().load_model(str(path), format="json")
    assert kind in saved(renamed, "json").read_text()
    for source in (renamed, path):
        assert_as_native(library, renamed, NEW, source)


def test_a_name_that_looks_like_a_pattern(library):
    model = library.fit(FRAME, TARGET, pool=LEVELS)
    expected = library.raw(model, FRAME)
    model.set_feature_names([f"^{name}$" for name in FRAME.columns])
    rows = FRAME.rename(lambda name: f"^{name}$")
    assert_allclose(wf.Explainer(model).predict(rows), expected)
    oracles.assert_sums(wf.Explainer(model).shap(rows))
