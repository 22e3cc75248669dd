"""A report never holds the values of a feature that is an id, or that contributes to no row."""

import pickle
import re

import altair as alt
import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import whyframe as wf
from pages import everything, prose, unpacked

SECRET = r"person-\d|987,?6\d\d,?\d|9\.876"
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


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String])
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
        wf.changed_rows(TABLE[:3], plans, id=id),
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
    why = explainer.shap(TABLE)
    used = why.filter(pl.col("feature").is_in(["a", "b"]))
    extras = [
        pl.DataFrame({"feature": ["name"], "value": ["my own"]}),
        wf.plot.beeswarm(used),
        wf.plot.ale(explainer.ale(TABLE, "a")).interactive(),
    ]
    hidden, shown = (
        wf.report(why, tmp_path / f"{ids}.html", extras=extras, ids=ids) for ids in (False, True)
    )
    assert "my own" in prose(hidden)
    assert unpacked(hidden)[-2:] == unpacked(shown)[-2:]
