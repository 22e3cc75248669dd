import polars as pl
import pytest

import whyframe as wf
from views.made import pairs, people


def test_importance_is_the_mean_size_largest_first():
    assert wf.importance(people()).drop("output").rows() == [
        ("age", 2, 4),
        ("job", 1, 4),
        ("pay", 0.75, 4),
    ]


def test_top_counts_within_each_cohort():
    assert wf.importance(people(), by="sex", top=1).drop("output").rows() == [
        ("f", "age", 3.5, 2),
        ("m", "age", 1, 1),
        (None, "pay", 2, 1),
    ]


def test_concatenated_frames_need_no_ids():
    twice = wf.importance(pl.concat([people(), people()]))
    assert twice["importance", "rows"].rows() == [(2, 8), (1, 8), (0.75, 8)]


def test_each_output_counts_its_own_rows():
    why = pl.concat(
        [people(output="a").filter(row=0), people(output="b").filter(pl.col("row") > 0)]
    )
    assert wf.importance(why, top=1).rows() == [("a", "age", 3, 1), ("b", "age", 5 / 3, 3)]


def test_interactions_rank_pairs_and_main_effects():
    assert wf.importance(pairs(), top=3)["feature", "other", "importance"].rows() == [
        ("a", "a", 4),
        ("a", "c", 3),
        ("a", "b", 2),
    ]


def test_a_feature_that_lime_did_not_choose_counts_as_zero():
    chosen = people(method="lime").filter(pl.col("contribution").abs() >= 1)
    assert wf.importance(chosen).drop("output").rows() == [
        ("age", 2, 4),
        ("job", 1, 4),
        ("pay", 0.5, 4),
    ]
    women = wf.importance(chosen, by="sex").filter(sex="f")
    assert women["feature", "importance"].rows() == [("age", 3.5), ("job", 1)]
    with pytest.raises(wf.WhyframeError, match="id="):
        wf.importance(pl.concat([chosen, chosen]))
