"""Views of what an Explainer really returns, against LightGBM's own contributions."""

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from polars.testing import assert_frame_equal

import datasets
import whyframe as wf
from plot.drawn import layers, texts


def for_lightgbm(frame):
    return frame.with_columns(pl.col(pl.String).cast(pl.Categorical)).to_pandas()


@pytest.fixture(scope="module")
def fitted():
    frame, target = datasets.customers(3_000)
    model = LGBMRegressor(n_estimators=20, n_jobs=1, verbose=-1).fit(for_lightgbm(frame), target)
    return wf.Explainer(model), frame, model.predict(for_lightgbm(frame), pred_contrib=True)


def test_importance_is_that_of_the_librarys_contributions(fitted):
    explainer, frame, contributions = fitted
    expected = dict(zip(frame.columns, np.abs(contributions).mean(axis=0), strict=False))
    for data in (frame, frame.lazy()):
        found = wf.importance(explainer.shap(data))
        assert dict(found["feature", "importance"].rows()) == pytest.approx(expected)


def test_lazy_and_eager_explanations_give_the_same_views(fitted):
    explainer, frame, _ = fitted
    eager, lazy = explainer.shap(frame), explainer.shap(frame.lazy())
    assert_frame_equal(wf.beeswarm(lazy), wf.beeswarm(eager))
    assert_frame_equal(wf.dependence(lazy, "income"), wf.dependence(eager, "income"))
    assert_frame_equal(wf.compare(lazy, [7, 2_999]), wf.compare(eager, [7, 2_999]))


@pytest.mark.parametrize("options", [{}, {"top": 2}, {"dtype": pl.Float32}])
def test_a_waterfall_ends_at_the_librarys_prediction(fitted, options):
    explainer, frame, contributions = fitted
    steps = wf.waterfall(explainer.shap(frame, **options), 7)
    assert (steps["start"][0], steps["end"][-1]) == pytest.approx(
        (contributions[7, -1], contributions[7].sum()), 1e-5
    )


def test_the_interaction_in_the_data_is_found(fitted):
    explainer, frame, _ = fitted
    assert wf.dependence(explainer.shap(frame), "income")["color"][0] == "score"
    pairs = explainer.interactions(frame)
    assert wf.dependence(pairs, "income")["color"][0] == "score"
    halves = sum(
        wf.dependence(pairs, "income", color=other)["contribution"]
        / (1 if other == "income" else 2)
        for other in frame.columns
    )
    whole = wf.dependence(explainer.shap(frame), "income", color=None)["contribution"]
    assert halves.to_list() == pytest.approx(whole.to_list())


def test_on_adult_the_effect_of_sex_depends_on_relationship(adult):
    people = adult.drop("income", "split", "fnlwgt", "education")
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(for_lightgbm(people), adult["income"])
    why = wf.Explainer(model).shap(people)
    chart = wf.plot.dependence(why, "sex", color="relationship")
    [dots] = layers(chart, "circle")
    means = dots.group_by("value", "color").agg(pl.col("contribution").dot("rows") / pl.sum("rows"))
    mean = {(sex, relationship): effect for sex, relationship, effect in means.rows()}
    # Being a woman costs the unmarried several times what it costs wives.
    assert mean["Female", "Unmarried"] < 3 * min(mean["Female", "Wife"], -0.01)
    assert mean["Male", "Unmarried"] > 1.5 * mean["Male", "Husband"] > 0


def test_many_orders_average_to_one_story(fitted):
    explainer, frame, contributions = fitted
    why = explainer.break_down(frame.head(3), orders=8)
    assert wf.waterfall(why, 2)["end"][-1] == pytest.approx(contributions[2].sum())
    assert set(wf.importance(why)["rows"]) == {3}


def test_a_sweep_needs_by_but_default_bandwidths_do_not():
    frame, _ = datasets.customers(60)
    explainer = wf.Explainer(pl.col("age") * pl.col("income"), frame["age", "income"])
    rows = frame["age", "income"].head(4)
    assert wf.importance(explainer.neighbourhood_shap(rows)).height == 2
    sweep = explainer.neighbourhood_shap(rows, bandwidth=[1, 2])
    assert wf.importance(sweep, by="bandwidth").height == 4
    with pytest.raises(wf.WhyframeError, match="by='bandwidth'"):
        wf.importance(sweep)


@pytest.fixture(scope="module")
def staff():
    rows = pl.DataFrame({"age": [20, 40, 60], "pay": [1, 5, 3]})
    named = rows.with_columns(name=pl.Series(["trainee", "clerk", "chief"]), site=1)
    return wf.Explainer(pl.col("age") * pl.col("pay"), rows).shap(named, id="name", keep="site")


def test_a_frame_of_one_row_needs_no_row(staff):
    one = staff.filter(row="clerk")
    assert wf.waterfall(one.lazy()).equals(wf.waterfall(staff, "clerk"))
    assert wf.waterfall(one.clear()).is_empty()
    for draw in (wf.plot.waterfall, wf.plot.force):
        assert draw(one).to_dict() == draw(staff, "clerk").to_dict()
        with pytest.raises(wf.WhyframeError, match=r"3 rows.*row="):
            draw(staff)


def test_a_text_id_is_a_name(staff):
    shown = texts(wf.plot.compare(staff, ["trainee", "clerk"]))
    assert "trainee: 20" in shown
    assert any(text.startswith("difference from trainee") for text in shown)


def test_another_librarys_frame_is_named(staff):
    with pytest.raises(wf.WhyframeError, match=r"pyarrow Table.*pl\.from_arrow"):
        wf.importance(staff.to_arrow())


def test_a_cohort_is_no_colour(staff):
    with pytest.raises(wf.WhyframeError, match=r"no feature 'site'.*by="):
        wf.dependence(staff, "age", color="site")


def test_a_chart_names_a_last_lone_feature(staff):
    for draw, rows in [
        (wf.plot.waterfall, "clerk"),
        (wf.plot.force, "clerk"),
        (wf.plot.compare, ["clerk", "chief"]),
    ]:
        assert draw(staff, rows, top=1).to_dict() == draw(staff, rows, top=None).to_dict()
    assert wf.waterfall(staff, "clerk", top=1)["feature"][-1] == "(other)"


def test_a_repeated_word_is_told_apart_in_one_text_and_added_over_many():
    why = wf.lime_text(
        lambda texts: [text.count("not bad") for text in texts], "not bad, not good", method="shap"
    )
    for frame in (why, why.reverse()):
        steps = dict(wf.waterfall(frame)["feature", "contribution"].rows())
        assert steps == pytest.approx({"not": 0.5, "bad": 0.5, "not (2)": 0, "good": 0})
    assert "not (2)" in texts(wf.plot.lime(why))
    found = wf.importance(why.with_columns(contribution=1.0))
    assert found["feature", "importance", "rows"].row(0) == ("not", 2, 1)
