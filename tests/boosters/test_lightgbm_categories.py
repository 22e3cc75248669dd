"""Labels that LightGBM never saw, and lists of labels that it kept without their columns."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import whyframe as wf
from boosters.dumps import assert_predicts

SMALL = {"verbose": -1, "n_jobs": 1, "num_leaves": 8, "min_child_samples": 2}
SMALL |= {"min_data_per_group": 2, "cat_smooth": 1, "learning_rate": 0.5}
CITIES = ["Oslo", "São Paulo", "Lima", "NA"]
#: Each kind's values, whether pandas orders them, and whether LightGBM is told of them.
KINDS = {
    "text": (CITIES, False, True),
    "ordered": (["S", "M", "L"], True, False),
    "shops": ([30, 10, 20], False, True),
    "grades": ([1, 2, 3, 4, 5], True, False),
    "postcodes": (["2000", "1000", "3000"], False, True),
    "flags": ([True, False], False, True),
    "unused": (["only"], False, True),
    "codes": ([0, 1, 2], None, True),
    "children": ([0, 1, 2], None, False),
    "wide": ([0, 1, 50], None, False),
    "real": ([0.0, 0.3, 1.0], None, False),
}


def fit(kinds, seed=0, rows=200):
    """The model, its rows as a Polars user has them, and its predictions."""
    rng = np.random.default_rng(seed)
    table, frame, target, declared = {}, {}, 0, []
    for at, kind in enumerate(kinds):
        values, ordered, is_declared = KINDS[kind]
        name, codes = f"{kind} {at}", rng.integers(len(values), size=rows)
        frame[name] = [values[code] for code in codes]
        is_plain = ordered is None
        table[name] = frame[name] if is_plain else pd.Categorical(frame[name], values, ordered)
        declared += [name] * is_declared
        target = target + rng.normal(size=len(values))[codes]
    table = pd.DataFrame(table).assign(noise=rng.normal(size=rows))
    booster = lgb.train(SMALL, lgb.Dataset(table, target, categorical_feature=declared), 6)
    return (
        booster,
        pl.DataFrame(frame | {"noise": table["noise"].to_numpy()}),
        booster.predict(table),
    )


@given(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=5), st.integers(0, 99))
def test_any_mix_is_right_or_asks_for_categories(kinds, seed):
    booster, frame, expected = fit(kinds, seed)
    try:
        assert_predicts(wf.Explainer(booster), frame, expected)
    except wf.WhyframeError as error:
        assert "categories=" in str(error)  # noqa: PT017
        assert {"grades", "shops"} & set(kinds)
    named = zip(frame.columns, kinds, strict=False)
    categories = {name: KINDS[kind][0] for name, kind in named if KINDS[kind][1] is not None}
    assert_predicts(wf.Explainer(booster, categories=categories), frame, expected)


@pytest.mark.parametrize(
    "kinds",
    [
        ["children", "ordered", "children"],
        ["codes", "ordered"],
        ["codes", "text", "codes", "ordered"],
        ["unused", "text", "unused"],
        ["children", "shops", "children", "real"],
        ["children", "grades", "wide"],
        ["codes", "flags", "postcodes"],
        ["ordered", "ordered", "children"],
    ],
)
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_types_and_codes_settle_the_owner(kinds, dtype):
    booster, frame, expected = fit(kinds)
    frame = frame.cast({pl.String: dtype})
    explainer = wf.Explainer(booster)
    assert_predicts(explainer, frame, expected)
    assert explainer.shap(frame.lazy()).collect().height == frame.height * frame.width


@pytest.mark.parametrize("kinds", [["shops", "codes"], ["codes", "shops"]])
def test_integer_labels_beside_plain_codes_are_refused(kinds):
    booster, frame, _ = fit(kinds)
    with pytest.raises(wf.WhyframeError, match=r"30, 10, 20.*categories="):
        wf.Explainer(booster).shap(frame)


def test_values_that_contradict_the_likeliest_owner_are_refused():
    booster, frame, _ = fit(["codes", "grades"])
    with pytest.raises(wf.WhyframeError, match=r"'grades 1'.*categories="):
        wf.Explainer(booster).shap(frame)


def test_postcodes_that_were_read_as_numbers_stay_labels():
    booster, frame, expected = fit(["postcodes"])
    assert_predicts(wf.Explainer(booster), frame.cast({pl.String: pl.Int64}), expected)


def test_labels_that_contradict_the_model_are_refused():
    booster, frame, _ = fit(["text"])
    with pytest.raises(wf.WhyframeError, match="the model recorded 'Oslo'"):
        wf.Explainer(booster, categories={"text 0": sorted(CITIES)}).shap(frame)


@pytest.fixture(scope="module")
def on_codes():
    """A model fitted from Polars, which must give LightGBM codes."""
    rng = np.random.default_rng(0)
    city = pl.Series("home city", rng.choice(CITIES, 200), pl.Enum(CITIES)).scatter([3, 4], None)
    frame = pl.DataFrame([city, pl.Series("age", rng.normal(size=200))])
    codes = frame.with_columns(pl.col("home city").to_physical())
    target = frame["age"].to_numpy() + 3 * (city == "Lima").fill_null(False).to_numpy()
    data = lgb.Dataset(
        codes.to_numpy(), target, feature_name=frame.columns, categorical_feature=[0]
    )
    booster = lgb.train(SMALL, data, 4)
    return booster, frame, codes


@pytest.mark.parametrize("labels", [CITIES, pl.Enum(CITIES)])
def test_categories_give_a_model_of_codes_its_labels(on_codes, labels):
    booster, frame, codes = on_codes
    explainer = wf.Explainer(booster, categories={"home city": labels})
    dtypes = (pl.String, pl.Categorical, pl.Enum(sorted(CITIES)))
    text = frame.cast({"home city": pl.String})
    for rows in (codes, *(text.cast({"home city": dtype}) for dtype in dtypes)):
        assert_predicts(explainer, rows, booster.predict(codes.to_numpy()))
        levels = explainer.shap(rows).filter(feature="home city").sort("row")["level"]
        assert levels.to_list() == frame["home city"].to_list()


def test_a_model_without_names_takes_features_and_categories(on_codes):
    _, frame, codes = on_codes
    data = lgb.Dataset(codes.to_numpy(), np.arange(200) % 7, categorical_feature=[0])
    booster = lgb.train(SMALL, data, 4)
    explainer = wf.Explainer(booster, features=frame.columns, categories=frame.schema)
    assert_predicts(explainer, frame[::-1][:, ::-1], booster.predict(codes.to_numpy())[::-1])


def test_text_without_categories_or_with_too_few_is_refused(on_codes):
    booster, frame, _ = on_codes
    with pytest.raises(wf.WhyframeError, match=r"'home city'.*categories="):
        wf.Explainer(booster).shap(frame)
    with pytest.raises(wf.WhyframeError, match="codes up to 3"):
        wf.Explainer(booster, categories={"home city": CITIES[:3]})


def test_codes_that_pandas_made_a_category_of(on_codes):
    _, frame, codes = on_codes
    frame, codes = frame.filter(pl.col("home city") != "Oslo"), codes.filter(pl.nth(0) > 0)
    table = codes.to_pandas().astype({"home city": "category"})
    booster = lgb.train(SMALL, lgb.Dataset(table, codes["home city"].to_numpy() % 2), 3)
    explainer = wf.Explainer(booster, categories={"home city": CITIES})
    for rows in (frame, codes):
        assert_predicts(explainer, rows, booster.predict(table))
