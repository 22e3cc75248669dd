"""Charts wherever they are shown: combined, saved, in a notebook and on a dark page."""

import json
import operator
import re
from collections import Counter
from xml.etree import ElementTree

import altair as alt
import numpy as np
import polars as pl
import pytest
import vl_convert

import whyframe as wf
from plot.drawn import marks, texts
from views.made import awkward, crowd, long
from whyframe.plot.notebook import VEGA_LITE

MARKUP = "</script><b id=marker>bold</b>"
PLAIN = alt.Chart(pl.DataFrame({"a": [1]})).mark_rule().encode(x="a:Q")
COMBINE = {
    "|": operator.or_,
    "&": operator.and_,
    "hconcat": alt.hconcat,
    "after another chart": lambda a, b: PLAIN | a | b,
    "inside ours": lambda a, b: wf.plot.importance(awkward()) & alt.vconcat(a, b),
}
every_way = pytest.mark.parametrize("combine", COMBINE.values(), ids=COMBINE)


def colours(chart):
    return Counter(dot.get("fill") for dot in marks(chart, "symbol"))


def contrast(svg, label):
    """The WCAG contrast between the text that starts with `label` and the chart's background."""

    def luminance(colour):
        digits = {"white": "fff", "black": "000"}.get(colour, colour.lstrip("#"))
        digits = digits if len(digits) == 6 else "".join(2 * digit for digit in digits)
        rgb = np.frombuffer(bytes.fromhex(digits), np.uint8) / 255
        linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
        return linear @ [0.2126, 0.7152, 0.0722] + 0.05

    root = ElementTree.fromstring(svg)
    ink = next(
        text.get("fill")
        for text in root.iterfind(".//{*}text")
        if (text.text or "").startswith(label)
    )
    pair = sorted(map(luminance, (root.find("{*}rect").get("fill"), ink)))
    return pair[1] / pair[0]


@pytest.fixture(scope="module")
def why():
    rng = np.random.default_rng(0)
    people = pl.DataFrame(
        {
            "age": rng.uniform(18, 80, 200),
            "income": rng.uniform(1e4, 9e4, 200),
            "sex": rng.choice(["F", "M"], 200),
            "region": rng.choice(["north", "south", "east", "west", MARKUP], 200),
        }
    )
    score = (
        pl.col("age") * pl.col("income") / 1e5
        + (pl.col("sex") == "F")
        + pl.col("region").str.len_chars()
    )
    return wf.Explainer(score, people.head(20)).shap(people)


@every_way
def test_combined_charts_keep_their_colours(why, combine):
    swarm, scatter = wf.plot.beeswarm(why), wf.plot.dependence(why, "age", color="income")
    assert colours(combine(swarm, scatter)) == colours(swarm) + colours(scatter)


@pytest.mark.parametrize("combine", [operator.or_, operator.add, alt.vconcat])
def test_levels_keep_their_colours(why, combine):
    left, right = (wf.plot.dependence(why, "age", color=name) for name in ("sex", "region"))
    assert colours(combine(left, right)) == colours(left) + colours(right)


@every_way
def test_text_stays_text_in_a_combined_chart(why, combine):
    named = why.with_columns(output=pl.lit(f"<!--{MARKUP}"))
    chart = combine(wf.plot.dependence(named, "region", color=None), wf.plot.importance(named))
    for page in (chart.to_html(inline=False), chart._repr_mimebundle_().get("text/html", "")):
        assert MARKUP not in page
        assert "<!--<" not in page
    assert MARKUP in [text.replace("\N{WORD JOINER}", "") for text in texts(chart)]


@pytest.mark.parametrize("combine", [operator.or_, operator.and_, operator.add])
def test_a_combined_chart_saves_without_needing_a_network(why, combine, tmp_path):
    chart = combine(wf.plot.beeswarm(why), PLAIN) | wf.plot.importance(why)
    chart.properties(title="Both").save(tmp_path / "both.html")
    page = (tmp_path / "both.html").read_text("utf-8")
    assert not re.findall(r'<script[^>]* src="http', page)
    assert MARKUP not in page


@pytest.mark.parametrize("plot", [wf.plot.beeswarm, lambda why: wf.plot.dependence(why, "x")])
def test_a_notebook_gets_the_same_marks_and_no_script(plot):
    chart = plot(crowd(4_000))
    bundle = chart._repr_mimebundle_()
    assert set(bundle) == {VEGA_LITE, "image/png", "text/plain"}
    stored, drawn = marks(bundle[VEGA_LITE], "symbol"), marks(chart, "symbol")
    for name in ("x", "y"):
        np.testing.assert_allclose(
            *([dot[name] for dot in dots] for dots in (stored, drawn)), atol=0.5
        )
    assert [dot.get("fill") for dot in stored] == [dot.get("fill") for dot in drawn]


@pytest.mark.parametrize("outputs", [1, pytest.param(10, marks=pytest.mark.slow)])
def test_a_beeswarm_is_small_in_a_notebook(outputs):
    rng = np.random.default_rng(0)
    values = {f"a feature with the number {at}": rng.normal(size=2_000) for at in range(20)}
    why = pl.concat(
        long(
            values,
            {name: value * rng.normal() + rng.normal(size=2_000) for name, value in values.items()},
            output=str(at),
        )
        for at in range(outputs)
    )
    bundle = wf.plot.beeswarm(why)._repr_mimebundle_()
    stored = json.dumps({"cells": [{"outputs": [{"data": bundle}]}]}, indent=1)
    assert len(stored) < 250_000
    assert (VEGA_LITE in bundle) == (outputs == 1)


@pytest.mark.parametrize("theme", [None, "dark"])
def test_names_can_be_read_under_any_theme(why, theme):
    spec = alt.vconcat(wf.plot.waterfall(why, 0), wf.plot.beeswarm(why)).to_dict()
    svg = vl_convert.vegalite_to_svg(spec, theme=theme)
    for label in ("age", "base", "+", "contribution", "north"):
        assert contrast(svg, label) >= 3


def test_altairs_data_transformer_is_ignored(why, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with alt.data_transformers.enable("json"):
        wf.report(why, "report.html", extras=[PLAIN])
        assert "age" in texts(wf.plot.importance(why))
        assert alt.data_transformers.active == "json"
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
