from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy import stats

import datasets
import whyframe as wf

pytestmark = pytest.mark.filterwarnings("error")


def strengths(data, threshold=0):
    found = wf.correlated(data, threshold=threshold)
    return {(feature, other): size for feature, other, size, _ in found.rows()}


def test_adult_has_a_family_of_columns(adult):
    found = wf.correlated(adult)
    pairs = {frozenset(pair) for pair in found["feature", "other"].rows()}
    assert {"relationship", "sex"} in pairs
    assert {"relationship", "marital_status"} in pairs
    assert len(pairs) < 10
    assert found["association"].is_sorted(descending=True)


def test_the_measures_agree_with_scipy():
    frame, target = datasets.customers(3000)
    frame = frame.with_columns(falling=-target, high=target > 1)
    found = strengths(frame)
    assert found["age", "falling"] == pytest.approx(-stats.spearmanr(frame["age"], -target)[0])

    # Where one column has two levels, the root of tau is Cramér's V.
    table = stats.contingency.crosstab(frame["city"].to_list(), frame["high"].to_list()).count
    assert found["city", "high"] == pytest.approx(stats.contingency.association(table), abs=0.005)

    groups = [part["falling"] for part in frame.partition_by("city")]
    share = (stats.kruskal(*groups).statistic - 4) / (3000 - 5)
    assert found["city", "falling"] == pytest.approx(np.sqrt(share), abs=1e-3)

    both = frame.drop_nulls()
    expected = abs(stats.spearmanr(both["score"], both["falling"])[0])
    assert found["score", "falling"] == pytest.approx(expected, abs=0.005)


def test_chance_is_not_association():
    rng = np.random.default_rng(0)
    labels = {name: rng.integers(300, size=1000).astype(str) for name in "ab"}
    frame = pl.DataFrame({**labels, "x": rng.random(1000), "id": np.arange(1000).astype(str)})
    assert max(strengths(frame).values()) < 0.3


def test_copies_in_any_type_are_fully_associated():
    steps = np.arange(60) % 6
    frame = pl.DataFrame(
        {
            "^a$": steps,
            "day": [date(2024, 1, 1) + timedelta(int(step)) for step in steps],
            "text": [None if step == 0 else str(step) for step in steps],
            "price": pl.Series(steps).cast(pl.Decimal(5, 2)),
        }
    ).with_columns(label=pl.col("text").cast(pl.Categorical))
    assert list(strengths(frame, 1).values()) == [1] * 10


def test_columns_that_say_nothing_are_skipped():
    frame = pl.DataFrame(
        {
            "early": [1.0, 2, 3, 4, None, None, np.nan, np.nan],
            "late": [None, None, 1, 2, 3, 4, 5, 6],
            "constant": 1,
            "word": "a",
            "empty": None,
            "lists": [[1]] * 8,
        }
    )
    for table in (frame, frame.clear(), frame.head(1), pl.DataFrame()):
        found = wf.correlated(table, threshold=0)
        assert found.is_empty()
        assert found.columns == ["feature", "other", "association", "measure"]


def test_any_table_and_a_long_one():
    frame = datasets.customers(60_000)[0].with_columns(twice=2 * pl.col("age"))
    for data in (frame.lazy(), frame.to_pandas()):
        assert wf.correlated(data).rows() == [("age", "twice", 1.0, "spearman")]


@pytest.mark.parametrize("threshold", [-0.1, 2, np.nan, "high"])
def test_a_bad_threshold_is_refused(threshold):
    with pytest.raises(wf.WhyframeError, match="threshold="):
        wf.correlated(pl.DataFrame(), threshold=threshold)
