"""What the charts of the whole model hold, and what they show."""

import polars as pl
import pytest
from numpy.testing import assert_allclose

import whyframe as wf
from plot.drawn import layers, texts
from profiles.fitted import FRAME, PAID, fitted
from whyframe.plot import ale, partial_dependence, permutation_importance

DATA = FRAME.with_columns(old=pl.col("age") > 50, decade=pl.col("age") // 6)


@pytest.fixture(scope="module")
def explainer():
    return wf.Explainer(fitted("binary")[0])


def test_bars_have_their_spread(explainer):
    ranking = explainer.permutation_importance(FRAME, PAID)
    chart = permutation_importance(ranking.reverse(), top=3)
    (whiskers,) = layers(chart, "rule")
    assert whiskers["feature"].to_list() == ranking["feature"][:3].to_list()
    assert_allclose(whiskers["high"] - whiskers["low"], 2 * 1.96 * ranking["std_error"][:3])
    assert any("1 smaller not shown" in text for text in texts(chart))
    both = pl.concat([ranking.with_columns(split=pl.lit(name)) for name in ("train", "test")])
    assert len(layers(permutation_importance(both), "bar")) == 2
    with pytest.raises(wf.WhyframeError, match="more than once"):
        permutation_importance(both.drop("split"))


def test_ice_lies_under_its_mean_with_a_histogram(explainer):
    features = ["age", "city"]
    means = explainer.partial_dependence(FRAME, features)
    chart = partial_dependence(
        explainer.ice(DATA.with_row_index("person", 7), features, id="person"),
        data=FRAME,
        curves=30,
    )
    grey, mean, grey_levels, mean_levels = layers(chart, "line")
    assert grey.height == grey_levels.height == 30
    assert grey["x"][0].to_list() == mean["x"].to_list()
    assert_allclose([*mean["y"], *mean_levels["y"]], means["prediction"], atol=1e-12)
    assert [bars["rows"].sum() for bars in layers(chart, "rect")] == [len(FRAME)] * 2
    assert {"mean log-odds of yes", "age", "Lima"} <= set(texts(chart))


def test_a_sample_of_curves_under_the_mean_of_all(explainer):
    means = explainer.partial_dependence(FRAME, "score")
    curves = explainer.ice(FRAME.head(7), "score")
    grey, mean = layers(partial_dependence(means, ice=curves), "line")
    assert_allclose(grey["y"].explode(), curves["prediction"])
    assert_allclose(mean["y"], means["prediction"])
    centred = explainer.ice(FRAME.head(7), "score", centre=True)
    assert "change in the log-odds of yes" in texts(partial_dependence(centred))
    with pytest.raises(wf.WhyframeError, match="not centred"):
        partial_dependence(means, ice=centred)


def test_cohorts_share_a_panel_until_the_colours_run_out(explainer):
    few, many = (explainer.partial_dependence(DATA, "score", by=by) for by in ("old", "decade"))
    (lines,) = layers(partial_dependence(few), "line")
    assert lines["cohort"].n_unique() == 2
    assert len(layers(partial_dependence(many), "line")) == DATA["decade"].n_unique()
    curves = explainer.ice(DATA, "score", keep="old")
    mean = layers(partial_dependence(curves, by="old"), "line")[-1]
    assert_allclose(mean.sort("cohort", "x")["y"], few["prediction"], atol=1e-12)


def test_a_panel_for_each_class_and_a_heat_map_for_a_pair():
    explainer = wf.Explainer(fitted("multiclass")[0])
    means = explainer.partial_dependence(FRAME, ["score", ("age", "city")], grid=[20, 40, None])
    chart = partial_dependence(means)
    assert len(layers(chart, "circle")) == 3
    shades = pl.concat(layers(chart, "rect"))["shade"]
    assert_allclose(shades, means.filter(other="city")["prediction"])
    assert {"(missing)", "mean score of mid"} <= set(texts(chart))


def test_ale_keeps_the_order_of_levels(explainer):
    effects = explainer.ale(FRAME, ["city", "income"])
    chart = ale(effects.lazy(), data=FRAME.to_pandas())
    levels, numbers = layers(chart, "circle")
    assert_allclose([*levels["y"], *numbers["y"]], effects["effect"])
    cities = effects["level"].drop_nulls().to_list()
    assert [text for text in texts(chart) if text in cities] == cities


def test_users_text_stays_text():
    name, levels = "^a.b['c']$", ["</script>", "constructor", "datum.x"]
    data = pl.DataFrame({name: levels, "*": levels})
    explainer = wf.Explainer(lambda rows: rows.to_series().alias("").str.len_chars(), data)
    chart = partial_dependence(explainer.partial_dependence(data, name, by="*"), data=data)
    assert {name, "*", *levels} <= set(texts(chart))


def test_the_wrong_frame_is_refused(explainer):
    means = explainer.partial_dependence(FRAME, "age")
    for draw, message in (
        (lambda: ale(means), r"lacks the columns 'effect'.*explainer\.ale"),
        (lambda: partial_dependence(explainer.shap(FRAME)), "holds contributions"),
        (lambda: partial_dependence(means.clear()), "empty"),
        (lambda: partial_dependence(pl.concat([means, means])), "more than once"),
        (lambda: partial_dependence(means, data=FRAME.drop("age")), "lacks 'age'"),
    ):
        with pytest.raises(wf.WhyframeError, match=message):
            draw()


def test_the_frame_says_whether_its_bars_are_ratios(explainer):
    ranked = [
        explainer.permutation_importance(FRAME, PAID, repeats=2, kind=kind)
        for kind in ("difference", "ratio")
    ]

    def start(panel):
        return panel["layer"][0]["encoding"]["x2"]["datum"]

    assert [start(permutation_importance(own).to_dict()) for own in ranked] == [0, 1]
    both = permutation_importance(pl.concat(ranked))
    assert list(map(start, both.to_dict()["concat"])) == [0, 1]
    assert "kind = ratio" in texts(both)
    assert sum("ratio of losses" in text for text in texts(both)) == 1


def test_the_histograms_room_has_no_ticks():
    data = pl.DataFrame({"x": range(71)})
    profile = wf.Explainer(pl.col("x") / 100, data).partial_dependence(data, "x")
    shown = texts(partial_dependence(profile, data=data))
    assert {"0.0", "0.6"} <= set(shown)
    assert not any(text.startswith(("-", "\N{MINUS SIGN}")) for text in shown)
