"""Frames that lost their small contributions are refused, and other filtered frames are not."""

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier

import whyframe as wf
from views.made import long, people, shuffled

NAMED = pl.col("feature") != "(other)"
ROWS = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 5)), schema=list("abcde"))


@pytest.fixture(scope="module")
def explainer():
    target = np.digitize(ROWS.sum_horizontal(), [-1, 1])
    return wf.Explainer(LGBMClassifier(n_estimators=8, verbose=-1).fit(ROWS.to_pandas(), target))


def refused(view, *arguments, **options):
    with pytest.raises(wf.WhyframeError, match=r"filtered away.*without top="):
        view(*arguments, **options)


@pytest.mark.parametrize("top", [1, 2, 4])
@pytest.mark.parametrize("direction", ["both", "up", "down"])
def test_a_top_frame_without_its_other_lines_is_refused(explainer, top, direction):
    why = explainer.shap(ROWS, top=top, direction=direction).filter(NAMED)
    for held in (why, why.lazy(), shuffled(why)):
        refused(wf.importance, held)
    refused(wf.importance, why.with_columns(half=pl.col("row") % 2), by="half")


def test_every_view_of_many_rows_refuses_it(explainer, tmp_path):
    why = explainer.shap(ROWS, top=2, output="predicted").filter(NAMED)
    for view in (wf.beeswarm, wf.plot.importance, wf.plot.beeswarm):
        refused(view, why)
    refused(wf.dependence, why, "a")
    refused(wf.plot.dependence, why, "a", color=None)
    refused(wf.report, why, tmp_path / "report.html")
    refused(wf.importance, explainer.interactions(ROWS, top=2).filter(NAMED))
    with pytest.raises(wf.WhyframeError, match=r"don't sum.*\(other\)"):
        wf.waterfall(why, 0)


def test_choosing_a_few_features_does_not_hide_it(explainer):
    refused(wf.importance, explainer.shap(ROWS, top=3).filter(pl.col("feature").is_in(["a", "b"])))


def test_equal_counts_and_sums_that_hold_do_not_hide_it():
    why = long({"a": [1, 0], "b": [0, 1]}, {"a": [1, 0], "b": [0, 1]})
    refused(wf.importance, why.filter(pl.col("contribution") != 0))


@pytest.mark.parametrize(
    "wanted",
    [
        pl.col("row") % 3 == 0,
        pl.col("feature").is_in(["a", "b"]),
        pl.col("value").abs() < 1.5,
        (pl.col("feature") != "a") | (pl.col("value") > 1),
        pl.col("contribution").abs() < 0.3,
    ],
)
def test_other_filters_give_the_mean_of_what_they_keep(explainer, wanted):
    why = explainer.shap(ROWS).filter(wanted)
    means = why.group_by("output", "feature").agg(pl.col("contribution").abs().mean())
    found = wf.importance(why).join(means, on=["output", "feature"])
    np.testing.assert_allclose(found["importance"], found["contribution"])
    assert found.height == means.height


def test_models_with_different_features_may_be_concatenated():
    first = long({"a": [1, 2], "b": [1, 2]}, {"a": [3, 3], "b": [1, 1]})
    second = long({"a": [1, 2], "c": [1, 2]}, {"a": [5, 5], "c": [2, 2]}, base=2.0)
    found = wf.importance(pl.concat([first, second]))
    assert found["feature", "importance"].rows() == [("a", 4), ("c", 2), ("b", 1)]


def test_a_cohort_may_split_a_rows_lines():
    found = wf.importance(people(), by="level").filter(level="cook")
    assert found["feature", "importance"].rows() == [("job", 1.5)]


def test_texts_have_words_of_their_own():
    def scores(texts):
        return np.array([2.0 * text.count("good") for text in texts])

    why = wf.lime_text(scores, ["a good film", "a dull book"], method="shap")
    assert wf.importance(why, top=1)["feature"].to_list() == ["good"]
