"""`groups=` on real models, through the public API."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import datasets
import oracles
import whyframe as wf
from scikit_oracles import against_background, cover_game, first_row

FRAME, TARGET = datasets.customers(300)
TABLE = FRAME.to_pandas().astype({"city": "category"})
PARTITIONS = st.lists(st.integers(0, 3), min_size=4, max_size=4)


@pytest.fixture(scope="module")
def pipeline():
    steps = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
    forest = RandomForestRegressor(3, max_depth=7, random_state=0)
    return make_pipeline(steps, forest).fit(TABLE, TARGET)


@pytest.fixture(scope="module")
def booster():
    return LGBMRegressor(n_estimators=8, n_jobs=1, verbose=-1).fit(TABLE, TARGET)


def groups_of(owners):
    pairs = list(zip(FRAME.columns, owners, strict=True))
    return {f"g{group}": [n for n, own in pairs if own == group] for group in set(owners)}


@settings(max_examples=12)
@given(owners=PARTITIONS, row=st.integers(0, 299))
def test_groups_under_the_covers_match_enumeration(pipeline, owners, row):
    groups = groups_of(owners)
    encoded = pipeline[:-1].transform(TABLE.iloc[[row]])[0]
    game = cover_game(pipeline[-1], encoded, [f"g{own}" for own in owners[3:] * 5 + owners[:3]])
    why = wf.Explainer(pipeline, groups=groups).shap(FRAME[row])
    expected = oracles.shapley(game, list(groups))
    np.testing.assert_allclose(oracles.wide(why, list(groups))[0], expected, atol=1e-12)


@settings(max_examples=8)
@given(owners=PARTITIONS, row=st.integers(0, 299))
def test_groups_against_a_background_match_enumeration(pipeline, booster, owners, row):
    groups = groups_of(owners)
    for model in (pipeline, booster):
        why = wf.Explainer(model, FRAME.tail(6), groups=groups).shap(FRAME[row])
        members = list(groups.values())
        expected = against_background(model.predict, TABLE.iloc[[row]], TABLE.tail(6), members)
        np.testing.assert_allclose(first_row(why, groups, ["prediction"]), expected, atol=1e-12)


def test_a_group_is_not_the_sum_of_its_members(pipeline):
    members = ["income", "score"]
    grouped = wf.Explainer(pipeline, groups={"money": members}).shap(FRAME)
    apart = oracles.wide(wf.Explainer(pipeline).shap(FRAME), members).sum(axis=1)
    oracles.assert_sums(grouped)
    assert np.abs(oracles.wide(grouped, ["money"])[:, 0] - apart).max() > 1e-3


def test_a_group_shows_its_members_values_and_interacts_as_one(pipeline):
    explainer = wf.Explainer(pipeline, groups={"who": ["age", "city"]})
    line = explainer.shap(FRAME.head(1)).filter(feature="who")
    assert line["level"].item() == f"{FRAME['age'][0]}, {FRAME['city'][0]}"
    pairs = explainer.interactions(FRAME.head(20))
    assert {*pairs["feature"], *pairs["other"]} == {"who", "income", "score"}
    oracles.assert_sums(pairs)
