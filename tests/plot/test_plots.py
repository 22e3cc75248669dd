import subprocess
import sys

import altair as alt
import numpy as np
import polars as pl
import pytest

import whyframe as wf
from plot.drawn import layers, texts
from views.made import AWKWARD, awkward, crowd, long, pairs, people

PLOTS = {
    "importance": lambda why: wf.plot.importance(why),
    "beeswarm": lambda why: wf.plot.beeswarm(why),
    "dependence": lambda why: wf.plot.dependence(why, why["feature"].first() or "a"),
    "waterfall": lambda why: wf.plot.waterfall(why, 0),
    "force": lambda why: wf.plot.force(why, 0),
    "compare": lambda why: wf.plot.compare(why, [0, 1]),
}
every_plot = pytest.mark.parametrize("plot", PLOTS.values(), ids=PLOTS)


@every_plot
def test_each_output_has_a_panel_whose_axis_names_it_and_the_scale(plot):
    shown = texts(plot(pl.concat(people(output=name, scale="log-odds") for name in (">50K", "0"))))
    assert ">50K" in shown
    for quantity in ("log-odds of >50K", "log-odds of class 0"):
        assert any(text.endswith(quantity) for text in shown)


@every_plot
def test_names_and_levels_show_as_typed(plot):
    chart = plot(awkward())
    shown = "\n".join(texts(chart))
    assert [text for text in [*AWKWARD, "of </script>'\"\\"] if text not in shown] == []
    with alt.renderers.enable("html"):
        assert "</script><b>" not in chart._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize("name", ["constructor", "if", "__proto__"])
def test_a_title_may_be_any_word(name):
    why = long({name: [name, "b"]}, {name: [1, 2]}, keep={name: [name, "b"]}, output=name)
    why = pl.concat([why, why.with_columns(output=pl.lit("b", pl.Categorical))])
    # The heading, then the axis, the legend, and the level on both, in each of two panels.
    assert texts(wf.plot.dependence(why, name, color=name)).count(name) == 1 + 2 * 4
    assert name in texts(wf.plot.importance(why, by=name))


@every_plot
def test_a_flat_model_and_a_feature_that_is_always_missing_draw(plot):
    why = long({"a": [None, None], "b": [1, 1]}, {"a": [0, 0], "b": [0, 0]})
    assert not {"NaN", "undefined", "null"} & set(texts(plot(why)))


@every_plot
def test_an_empty_frame_is_refused(plot):
    with pytest.raises(wf.WhyframeError, match="empty"):
        plot(people().clear())


def test_charts_compose_and_save_like_any_other(tmp_path):
    charts = [plot(people()) for plot in PLOTS.values()]
    assert len(alt.vconcat(*charts).to_dict()["vconcat"]) == len(PLOTS)
    chart = wf.plot.importance(awkward()).properties(width=200, title="Mine")
    assert "Mine" in texts(chart)
    chart.save(tmp_path / "chart.png")
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")
    chart.save(tmp_path / "chart.html")
    for page in ((tmp_path / "chart.html").read_text("utf-8"), chart.to_html()):
        assert "</script><b>" not in page
        assert 'src="http' not in page


def test_without_altair_the_extra_is_named():
    code = "import sys; sys.modules['altair'] = None; import whyframe; whyframe.plot"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "WhyframeError: This needs altair" in ran.stderr
    assert "`plot` extra" in ran.stderr


def test_importance_draws_its_view():
    [bars] = layers(wf.plot.importance(people()), "bar")
    assert bars["feature", "importance"].rows() == [("age", 2), ("job", 1), ("pay", 0.75)]
    assert any("1 smaller not shown" in text for text in texts(wf.plot.importance(people(), top=2)))


def test_cohorts_are_bars_when_few_and_cells_when_many():
    [bars] = layers(wf.plot.importance(people(), by="sex", top=1), "bar")
    assert bars["cohort", "importance"].rows() == [("f", 3.5), ("m", 1), ("(missing)", 0)]
    why = crowd(1_010)
    cells = pl.concat(layers(wf.plot.importance(why, by="row"), "rect"))
    assert cells["importance"].sum() == pytest.approx(why["contribution"].abs().sum())


@pytest.mark.parametrize("plot", ["importance", "beeswarm"])
def test_scales_get_an_axis_each(plot):
    why = pl.concat([people(scale="log-odds"), people(scale="probability")])
    shown = texts(getattr(wf.plot, plot)(why, by="scale"))
    assert "scale = probability" in shown
    assert sum(text.endswith(("the log-odds", "the probability")) for text in shown) == 2


def test_too_many_panels_or_rows_are_refused():
    with pytest.raises(wf.WhyframeError, match="200 panels"):
        wf.plot.beeswarm(crowd(200), by="row")
    with pytest.raises(wf.WhyframeError, match="at most 8 rows"):
        wf.plot.compare(crowd(200), range(9))


def test_the_beeswarm_draws_every_dot_and_a_key():
    why = crowd()
    chart = wf.plot.beeswarm(why)
    numeric, levels, *_ = layers(chart, "circle")
    missing, _ = layers(chart, "point")
    drawn = pl.concat(dots["feature", "contribution"] for dots in (numeric, levels, missing))
    assert sorted(drawn.rows()) == sorted(wf.beeswarm(why)["feature", "contribution"].rows())
    assert set(missing["feature"]) == {"x", "town"}
    assert levels.filter(feature="side").n_unique(["level", "color"]) == 2
    assert levels.filter(feature="side")["color"].n_unique() == 2
    assert {"left", "right", "others", "missing"} <= set(texts(chart))


def test_a_long_tail_bends_the_beeswarms_axis():
    def bent(why):
        return any("logarithmic" in text for text in texts(wf.plot.beeswarm(why)))

    far = pl.when(pl.col("row") == 0, pl.col("feature") == "x").then(500).otherwise("contribution")
    assert bent(crowd(300).with_columns(contribution=far))
    assert not bent(crowd(300))


def test_dependence_has_a_point_for_each_of_few_rows_and_a_place_for_missing():
    why = crowd(500)
    chart = wf.plot.dependence(why, "x")
    [dots] = layers(chart, "circle")
    dots, view = dots.sort(pl.col("row").cast(int)), wf.dependence(why, "x")
    assert dots["contribution", "color"].rows() == view["contribution", "color_level"].rows()
    known = view["value"].is_not_null()
    assert dots["x"].filter(known).to_list() == view["value"].drop_nulls().to_list()
    assert dots["x"].filter(~known).min() > view["value"].max()
    assert {"missing", "side", "left"} <= set(texts(chart))


@pytest.mark.parametrize(("feature", "color"), [("x", "town"), ("town", "x"), ("side", None)])
def test_dependence_counts_every_one_of_many_rows(feature, color):
    why = crowd(8_000)
    chart = wf.plot.dependence(why, feature, color=color)
    shown = [*layers(chart, "circle"), *layers(chart, "point")]
    dots = pl.concat(layer["rows", "contribution"] for layer in shown)
    assert dots.height <= 5_000
    assert dots["rows"].sum() == 8_000
    total = why.filter(feature=feature)["contribution"].sum()
    assert dots["rows"].dot(dots["contribution"]) == pytest.approx(total)


def test_the_trend_follows_the_mean():
    x, noise = np.random.default_rng(0).uniform(-2, 2, size=(2, 20_000))
    _, trend = layers(wf.plot.dependence(long({"x": x}, {"x": x**2 + noise}), "x"), "line")
    assert trend.height > 20
    assert trend["contribution"].to_list() == pytest.approx((trend["x"] ** 2).to_list(), abs=0.25)


def test_levels_go_by_their_mean_but_numbers_by_their_order():
    def order(levels):
        shown = texts(wf.plot.dependence(long({"a": levels}, {"a": [3, 1, 0, 2]}), "a"))
        return [text for text in shown if text in (*levels, "(missing)")]

    assert order(["x", "y", None, "z"]) == ["y", "z", "x", "(missing)"]
    assert order(["9", "100", None, "20"]) == ["9", "20", "100", "(missing)"]


def test_infinite_and_nan_values_have_a_place():
    values = [*range(20), np.inf, -np.inf, np.nan]
    why = long({"a": np.array(values), "b": np.array(values)}, {"a": range(23), "b": range(23)})
    chart = wf.plot.dependence(why, "a", color="b")
    places = pl.concat(layer["x"] for layer in [*layers(chart, "circle"), *layers(chart, "point")])
    assert places.is_finite().sum() == 23


def test_the_waterfall_labels_its_steps_and_ends():
    chart = wf.plot.waterfall(people(), 0, top=1)
    [bars] = layers(chart, "bar")
    assert bars["label", "start", "end"].rows() == [
        ("age = 54", 1, 4),
        ("2 other features", 4, 2.5),
    ]
    assert layers(chart, "circle")[0]["label", "end"].rows() == [("base", 1), ("prediction", 2.5)]
    assert {"+3.00", "\N{MINUS SIGN}1.50", "2.50"} <= set(texts(chart))
    assert "age is missing" in texts(wf.plot.waterfall(people(), 2))


def test_sampled_steps_have_error_bars():
    assert len(layers(wf.plot.waterfall(people(), 0), "rule")) == 1
    _, whiskers = layers(wf.plot.waterfall(people().with_columns(std_error=0.5), 0), "rule")
    assert whiskers["low", "high"].row(0) == pytest.approx((4 - 0.98, 4 + 0.98))


def test_forces_meet_at_the_prediction():
    [pushes] = layers(wf.plot.force(people(), 0), "rect")
    assert pushes["label", "near", "far"].rows() == [
        ("age = 54", 2.5, -0.5),
        ("job = cook", 2.5, 4.5),
        ("pay = 1.5", -0.5, -1),
    ]


def test_compare_draws_values_and_differences():
    chart = wf.plot.compare(people(), [0, 1])
    beside, apart = layers(chart, "bar")
    assert beside["value"].to_list() == ["54", "cook", "1.5", "20", "(missing)", "2"]
    assert apart["feature", "difference"].rows() == [("age", -4), ("job", 3), ("pay", 0)]
    assert {"row 0: 2.50", "row 1: 1.50"} <= set(texts(chart))


def test_the_matrix_has_each_pair_once_and_main_effects_apart():
    cells, diagonal = layers(wf.plot.interactions(pairs()), "rect")
    assert cells.drop("text").rows() == [("c", "a", 3), ("b", "a", 2), ("b", "c", 0)]
    assert diagonal["feature", "importance"].rows() == [("a", 4), ("c", 0.25), ("b", 1)]
    assert "4.00" in texts(wf.plot.interactions(pairs(), top=1))
    with pytest.raises(wf.WhyframeError, match=r"explainer\.interactions"):
        wf.plot.interactions(people())


def test_pairs_are_named_in_other_plots():
    times = "\N{MULTIPLICATION SIGN}"
    assert f"a = 1 {times} c = 100" in texts(wf.plot.waterfall(pairs(), 0))
    assert f"a {times} c" in texts(wf.plot.importance(pairs()))
    assert f"a {times} c" in texts(wf.plot.beeswarm(pairs()))
    assert f"1 {times} 100" in texts(wf.plot.compare(pairs(), [0, 1]))
    assert f"effect of a {times} c on the prediction" in texts(wf.plot.dependence(pairs(), "a"))
    assert "main effect on the prediction" in texts(wf.plot.dependence(pairs(), "a", color=None))
