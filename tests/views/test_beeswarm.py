import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import whyframe as wf
from views.made import crowd, long, pairs, shuffled


def swarm_of(values, contributions):
    return wf.beeswarm(long({"a": values}, {"a": contributions}))


@given(
    st.lists(st.tuples(st.none() | st.floats(width=32), st.floats(-1e6, 1e6, width=32)), min_size=1)
)
def test_few_rows_get_a_dot_each_close_to_their_place(lines):
    values, contributions = zip(*lines, strict=True)
    dots = swarm_of(pl.Series(values, dtype=pl.Float64), contributions)
    assert dots["rows"].to_list() == [1] * len(lines)
    near = np.ptp(contributions) / 25
    assert dots["contribution"].sort().to_list() == pytest.approx(sorted(contributions), abs=near)
    assert dots["shade"].null_count() == sum(value is None or value != value for value in values)
    assert dots["shade"].is_between(0, 1).all()
    assert dots["offset"].is_between(-0.5, 0.5).all()


def test_many_rows_are_all_counted_in_few_dots():
    why = crowd(30_000)
    dots = wf.beeswarm(why)
    assert dots.height <= 5_000
    assert dots["feature"].unique(maintain_order=True).equals(wf.importance(why)["feature"])
    for (feature,), swarm in dots.group_by("feature"):
        truth = why.filter(feature=feature)["contribution"]
        assert swarm["rows"].sum() == 30_000
        drawn = np.repeat(swarm["contribution"].to_numpy(), swarm["rows"].to_numpy())
        shares = [0.01, 0.25, 0.75, 0.99]
        assert np.quantile(drawn, shares) == pytest.approx(np.quantile(truth, shares), abs=0.12)
    assert_frame_equal(wf.beeswarm(shuffled(why)), dots)


@pytest.mark.parametrize("far", [8, 5_000])
def test_a_lone_outlier_keeps_its_exact_place(far):
    contributions = np.append(np.random.default_rng(0).normal(size=50_000), far)
    outlier = swarm_of(contributions, contributions).sort("contribution").row(-1, named=True)
    assert (outlier["contribution"], outlier["rows"], outlier["offset"]) == (far, 1, 0)


def test_a_swarm_is_thick_where_rows_are_many():
    contributions = np.random.default_rng(0).normal(size=50_000)
    dots = swarm_of(contributions, contributions)
    thickness = dots.group_by(pl.col("contribution").abs().floor()).agg(pl.col("offset").max())
    assert thickness.sort("contribution")["offset"][:4].diff().max() < 0


def test_shades_follow_the_value_and_ignore_its_outliers():
    values = np.append(np.linspace(0, 100, 10_000), 1e9)
    dots = swarm_of(values, values.clip(0, 100))
    expected = ((dots["contribution"] - 5) / 90).clip(0, 1)
    assert dots["shade"].to_list() == pytest.approx(expected.to_list(), abs=0.04)


def test_levels_keep_their_shares_where_they_mix():
    levels = np.random.default_rng(0).choice(list("abc"), 40_000, p=[0.1, 0.7, 0.2])
    dots = swarm_of(levels.tolist(), np.random.default_rng(1).normal(size=40_000))
    shares = dots.group_by("level").agg(pl.col("rows").sum() / 40_000).sort("level")
    assert shares["rows"].to_list() == pytest.approx([0.1, 0.7, 0.2], abs=0.03)


def test_a_single_missing_value_gets_a_dot():
    dots = swarm_of([None, *range(20_000)], np.zeros(20_001))
    assert dots.filter(pl.col("shade").is_null())["level", "rows"].rows() == [(None, 1)]


def test_top_keeps_the_leading_features_or_pairs():
    assert set(wf.beeswarm(crowd(), top=2)["feature"]) == {"x", "z"}
    assert set(wf.beeswarm(pairs(), top=2)["feature", "other"].rows()) == {("a", "a"), ("a", "c")}
