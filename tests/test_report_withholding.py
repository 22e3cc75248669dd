"""A report never holds the values of a feature that is an id, or that contributes to no row."""

import json
import pickle
import re

import altair as alt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import whyframe as wf
from pages import everything, prose, unpacked

SECRET = r"person-\d|(?<![\d.])(987,?6\d\d,?\d|9\.87\d*e\+)"
TABLE = (
    pl.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), schema=["a", "b"])
    .with_columns(
        name=pl.format("person-{}-", pl.int_range(30)),
        number=1000 * pl.int_range(30) + 987_654_000,
        third=pl.int_range(30) % 3,
    )
    .to_pandas()
)
IDS = pytest.mark.parametrize("id", [None, "name", "number"])


@pytest.fixture(scope="module")
def model():
    steps = make_column_transformer(("passthrough", ["a", "b"]))
    tree = DecisionTreeRegressor(max_depth=4, random_state=0)
    return make_pipeline(steps, tree).fit(TABLE, TABLE.a * TABLE.b)


@pytest.fixture(scope="module")
def explainer(model):
    return wf.Explainer(model, TABLE)


@pytest.fixture
def page(tmp_path):
    return lambda why, **options: everything(wf.report(why, tmp_path / "page.html", **options))


def charts(path):
    # Altair 5 numbers views with a counter.
    return [re.sub(r"view_\d+", "view", json.dumps(chart)) for chart in unpacked(path)]


def check_extras(page, why, extras):
    """Each extra holds a secret, and the page shows it only when asked."""
    few = why.filter(feature="a").head(1).with_columns(row=0)
    for extra in extras:
        assert re.search(SECRET, page(few, extras=[extra], ids=True)), extra
    hidden = page(why, extras=pickle.loads(pickle.dumps(extras)))
    assert not re.search(SECRET, hidden)
    return hidden


@IDS
def test_columns_that_a_pipeline_drops_do_not_name_the_rows(model, explainer, page, id):
    why = explainer.shap(TABLE, id=id)
    hidden = page(why)
    assert not re.search(SECRET, hidden)
    assert "name = (withheld)" in hidden
    assert "a = (withheld)" not in hidden
    assert not re.search(SECRET, page(wf.Explainer(model).interactions(TABLE, id=id)))
    assert "name = person-" in page(why, ids=True)


@pytest.mark.parametrize("dtype", [pl.Int64, pl.UInt32, pl.String])
def test_an_id_that_the_model_uses_is_withheld_too(dtype, page):
    data = pl.select(a=pl.int_range(20) % 3, id=(pl.int_range(20) + 987_654_000).cast(dtype))
    explainer = wf.Explainer(pl.col("a") + pl.col("id").cast(pl.Int64) % 7, data)
    why = explainer.shap(data, id="id", keep="a")
    plans = explainer.counterfactual(data[0], at_least=5, fixed="a")
    assert plans["feature"].to_list() == ["id"]
    chart = wf.plot.counterfactual(plans)
    extras = [plans, chart, alt.hconcat(chart.properties(width=200)), chart & chart]
    hidden = page(why, weight="a", extras=extras)
    assert "id = (withheld)" in hidden
    assert not re.search(SECRET, hidden)


def test_plots_of_single_rows(model, explainer, page):
    why, one = explainer.shap(TABLE), TABLE[3:4]
    extras = [
        explainer.shap(one),
        wf.plot.waterfall(why, 3),
        wf.plot.waterfall(wf.Explainer(model).interactions(one), top=None),
        wf.plot.force(why, 3),
        wf.plot.compare(why, [1, 2]),
        wf.plot.break_down(explainer.break_down(one)),
        wf.plot.break_down(explainer.break_down(one, orders=3)),
        wf.plot.lime(explainer.lime(one, samples=200)),
        wf.plot.tangent(explainer.tangent(one)),
    ]
    check_extras(page, why, extras)


def test_plots_of_many_rows(model, explainer, page):
    why, pairs = explainer.shap(TABLE, keep="third"), wf.Explainer(model).interactions(TABLE)
    extras = [
        wf.plot.beeswarm(why),
        wf.plot.beeswarm(why, by="third"),
        wf.plot.beeswarm(pairs, top=None),
        wf.plot.dependence(why, "name"),
        wf.plot.dependence(why, "number", by="third"),
        wf.plot.dependence(why, "a", color="name").interactive(),
        wf.plot.dependence(why, "a", color="number") + alt.Chart().mark_rule(),
        alt.vconcat(wf.plot.dependence(pairs, "number", color=None), wf.plot.beeswarm(why)),
    ]
    assert "The values of name are withheld." in check_extras(page, why, extras)


def test_profiles_and_shifts(explainer, page):
    curves = explainer.ice(TABLE[:3], ["a", "name", "number"])
    profile = explainer.partial_dependence(TABLE, ["a", "name", "number"], by="third")
    effects, shift = explainer.ale(TABLE, "number"), explainer.shift(TABLE[:1], TABLE[1:2])
    extras = [
        *(curves, profile, effects, shift),
        explainer.partial_dependence(TABLE, [("a", "name")]),
        wf.plot.partial_dependence(profile, ice=curves, data=TABLE),
        wf.plot.ale(effects, data=TABLE),
        wf.plot.waterfall(shift),
    ]
    check_extras(page, explainer.shap(TABLE), extras)


@IDS
def test_tables_and_own_charts(explainer, page, id):
    why = explainer.shap(TABLE, id=id)
    first, second = why["row"].unique(maintain_order=True)[:2]
    plans = explainer.counterfactual(TABLE[:3], at_least=0.5, id=id)
    extras = [
        wf.waterfall(why, first),
        wf.compare(why, [first, second]).to_pandas(),
        wf.beeswarm(why.filter(feature="name")),
        wf.dependence(why, "a", color="name"),
        wf.dependence(why, "name"),
        alt.Chart(wf.dependence(why, "number")).mark_tick().encode(x="contribution"),
        changed := wf.changed_rows(TABLE[:3], plans, id=id),
        alt.Chart(changed).mark_point().encode(x="a", y="b"),
        alt.Chart(explainer.shap(TABLE, id=id, keep="name")).mark_point(),
        alt.Chart(why).mark_point().encode(x="contribution", y="feature"),
    ]
    check_extras(page, why, extras)


def test_an_id_beside_whole_rows_need_not_be_a_feature(page):
    data = pl.from_pandas(TABLE)
    explainer = wf.Explainer(pl.col("a") + pl.col("b"), data)
    plans = explainer.counterfactual(data[:3], at_least=2, id="name")
    changed = wf.changed_rows(data.drop("number"), plans, id="name")
    check_extras(page, explainer.shap(data, id="name"), [changed])


def test_all_else_is_shown_as_it_was_drawn(explainer, tmp_path):
    why = explainer.shap(TABLE, id="number")
    words = wf.lime_text(lambda texts: list(map(len, texts)), "a word", samples=50)
    used = why.filter(pl.col("feature").is_in(["a", "b"]))
    extras = [
        pl.DataFrame({"feature": ["name"], "value": ["my own"]}),
        wf.dependence(why, "a", color="b").head(1),
        wf.waterfall(why, 987_654_000, top=1),
        wf.plot.lime(words),
        alt.Chart(wf.dependence(why, "a", color="b")).mark_point().encode(x="value"),
        wf.plot.beeswarm(used),
        wf.plot.beeswarm(wf.Explainer(pl.col("a"), TABLE[["a"]]).shap(TABLE[["a"]])),
        wf.plot.ale(explainer.ale(TABLE, "a")).interactive(),
    ]
    hidden, shown = (
        wf.report(why, tmp_path / f"{ids}.html", extras=extras, ids=ids) for ids in (False, True)
    )
    assert "my own" in prose(hidden)
    assert "(withheld)" not in prose(hidden).partition("my own")[2]
    bars, dots, *others = charts(hidden)[-5:]
    assert "(withheld)" not in bars
    assert all(repr(value) in dots for value in TABLE.a)
    assert others == charts(shown)[-3:]


def test_a_chart_that_draws_a_withheld_column_is_refused(explainer, page):
    why = explainer.shap(TABLE)
    chart = alt.Chart(wf.dependence(why, "number")).mark_point().encode(x="value")
    with pytest.raises(wf.WhyframeError, match=r"draws 'value'.*ids=True"):
        page(why, extras=[chart])


def test_kept_columns_stay_out_of_a_wide_frame(explainer, page):
    why = explainer.shap(TABLE, keep="name")
    assert not re.search(SECRET, page(why, extras=[wf.wide(why)]))


@pytest.mark.parametrize("method", ["break_down", "kernel", "lime", "tangent"])
def test_rounding_and_the_noise_of_a_fit_are_no_effect(page, method):
    table = pl.from_pandas(TABLE).drop("third")
    table = table.hstack(pl.DataFrame(np.random.default_rng(1).normal(size=(30, 8))))
    named = table.select("a", "b", "name", "number")

    def model(rows):
        return np.tanh(rows.drop("name", "number").sum_horizontal() ** 3 / 9) + 0.1

    explainer = wf.Explainer(model, named)
    why = {
        "break_down": lambda: explainer.break_down(named, order=["a", "b", "number", "name"]),
        "kernel": lambda: wf.Explainer(model, table[:9]).shap(table, method="kernel", budget=5000),
        "lime": lambda: explainer.lime(named, samples=200),
        "tangent": lambda: explainer.tangent(named, bandwidth=5),
    }[method]()
    assert why.filter(feature="name")["contribution"].abs().max() > 0
    hidden = page(why)
    assert not re.search(SECRET, hidden)
    assert re.search("no effect: (.*?)<", hidden)[1].replace("&#39;", "") == "name, number"


def test_a_feature_that_the_page_does_not_explain_is_withheld(model, explainer, page):
    why = explainer.shap(TABLE)
    grouped = wf.Explainer(model, TABLE, groups={"who": ["name", "number"]}).shap(TABLE)
    check_extras(page, why, [wf.plot.waterfall(grouped, 1)])
    for frame in (grouped, why.filter(feature="a")):
        check_extras(page, frame, [wf.plot.waterfall(why, 1), explainer.ale(TABLE, "number")])


@pytest.mark.parametrize("id", ["name", "number"])
def test_a_group_that_holds_the_id_is_withheld(model, page, id):
    why = wf.Explainer(model, groups={"mixed": ["a", "name", "number"]}).shap(TABLE, id=id)
    assert not re.search(SECRET, page(why))


def test_rows_that_repeat_do_not_hide_an_id_from_the_rule(explainer, page):
    why = explainer.lime(pd.concat([TABLE] * 3), samples=200)
    assert not re.search(SECRET, page(why) + page(why, explainer=explainer))


def test_the_explainer_clears_what_the_model_reads_and_the_members_of_groups(page):
    data = pl.from_pandas(TABLE).drop("b")
    explainer = wf.Explainer(pl.col("a") + pl.col("third") + 0 * pl.col("number"), data)
    why = explainer.lime(data[1], samples=200)
    assert "third = (withheld)" in page(why, extras=[wf.plot.lime(why)])
    cleared = page(why, explainer=explainer, extras=[wf.plot.lime(why)])
    assert "third = (withheld)" not in cleared
    assert "number = (withheld)" in cleared

    grouped = wf.Explainer(pl.col("a") + pl.col("third"), data, groups={"both": ["a", "third"]})
    curve = grouped.partial_dependence(data, "a")
    assert "(withheld)" not in page(grouped.shap(data), explainer=grouped, extras=[curve])


def test_ids_as_floats_and_values_in_lists_are_withheld(explainer, page):
    reasons = pl.from_pandas(TABLE).select(explainer.expr.reasons(5))
    extras = [pd.DataFrame({"row": TABLE.number, "account": TABLE.number * 1.0}), reasons]
    check_extras(page, explainer.shap(TABLE), extras)


def test_a_table_keeps_its_index_and_a_wide_frame_its_contributions(explainer, page):
    why = explainer.shap(TABLE)
    labelled = TABLE.groupby(TABLE.third.map("kind {}".format))[["a"]].mean()
    shown = page(why, extras=["start", labelled, TABLE[["a"]].describe(), wf.wide(why)])
    tables = shown.partition(">start<")[2].partition("</html>")[0].rpartition("</table>")[0]
    assert "kind 2" in tables
    assert "75%" in tables
    assert "(withheld)" not in tables
