import io
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from PIL import Image

import whyframe as wf
from plot.drawn import layers, texts

HOSTILE = "</script><img src=x onerror=alert(1)>"


def through_parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return pl.read_parquet(file.getvalue())


@pytest.fixture(scope="module")
def why():
    rows = pl.DataFrame({"age": range(20, 80), "constructor": [HOSTILE, "plain"] * 30})
    share = (pl.col("age") - 20) / 100 + 0.2 * (pl.col("constructor") == HOSTILE)
    return wf.Explainer({"yes": share, "no": 1 - share}, rows).lime(rows, samples=1_000)


def test_each_row_and_output_has_a_panel_of_its_conditions(why):
    chart = wf.plot.lime(through_parquet(why), [0, 59])
    panels = layers(chart, "bar")
    assert len(panels) == 4
    lines = why.filter(row=0, output="yes")
    assert (
        panels[0]["condition", "contribution"].rows() == lines["condition", "contribution"].rows()
    )
    assert panels[0]["effect"].to_list() == ["lowers", "raises"]
    shown = texts(chart)
    assert {"Row 0: prediction of yes is 0.2", "age <= 34", f"constructor = {HOSTILE}"} <= set(
        shown
    )
    assert any(text.startswith(f"Fit: R² {lines['r2'][0]:.2f}") for text in shown)
    assert HOSTILE not in chart.to_html(inline=False)


def test_a_label_is_supported_or_contradicted_under_its_probability(sentiment):
    chart = wf.plot.lime(wf.lime_text(sentiment, "great cast, dull plot, slow", samples=99), top=3)
    (bars,) = layers(chart, "bar")
    effects = {"great": "supports", "dull": "contradicts", "slow": "contradicts"}
    assert dict(bars["condition", "effect"].rows()) == effects
    share = sentiment.predict_proba(["great cast, dull plot, slow"])[0, 1]
    assert chart.title.text == f"Row 0: probability of good is {share:.2f}"


def test_frames_that_cannot_be_drawn_are_refused(why):
    for frame, rows, message in [
        (why, 99, "no row 99"),
        (pl.concat([why, why.with_columns(pl.col("row") + 60)]), None, "rows="),
        (pl.concat([why, why]), 0, "several lines"),
        (why.drop("condition"), 0, r"explainer\.lime"),
        (why.clear(), None, "empty"),
    ]:
        with pytest.raises(wf.WhyframeError, match=message):
            wf.plot.lime(frame, rows)
    with pytest.raises(wf.WhyframeError, match="lime_text"):
        wf.plot.lime_text(why, 0)


@pytest.mark.parametrize("method", ["lime", "shap"])
def test_words_are_highlighted_in_place_and_stay_text(sentiment, method, tmp_path):
    text = f"😀 superb & {HOSTILE}\nbut dull, so dull"
    why = wf.lime_text(sentiment, text, samples=300, method=method)
    view = wf.plot.lime_text(through_parquet(why), top=2)
    paragraph = ElementTree.fromstring(view.html).find("p")
    assert "".join(paragraph.itertext()) == text
    marks = [(mark.text, mark.get("title")[0] == "+") for mark in paragraph]
    assert marks == [("superb", True), ("dull", False), ("dull", False)]
    view.save(tmp_path / "words.html")
    assert view.html in (tmp_path / "words.html").read_text("utf-8")


def test_the_overlay_tints_each_segment_by_its_sign():
    image, thirds = np.ones((20, 30, 3)), np.broadcast_to(np.arange(30) // 10, (20, 30))

    def model(images):
        return images[:, 0, 0, 0] - images[:, 0, -1, 0]

    why = through_parquet(wf.lime_image(model, image, segments=thirds, fill=0))
    chart = wf.plot.lime_image(why, image)
    url = layers(chart, "image")[0]["url"].item()
    picture = np.asarray(Image.open(io.BytesIO(b64decode(url.partition(",")[2]))), int)
    assert picture.shape == (480, 720, 3)
    redness = picture[240, [120, 360, 600]] @ [1, 0, -1]
    assert np.sign(redness.round(-1)).tolist() == [1, 0, -1]
    assert "contribution to the prediction" in texts(chart)
    with pytest.raises(wf.WhyframeError, match="image that was explained"):
        wf.plot.lime_image(why, image[1:])


def test_a_tangent_shows_contributions_beside_slopes():
    rows = pl.DataFrame({"age": range(20, 80), "plan": ["basic", "plus"] * 30})
    explainer = wf.Explainer(2 * pl.col("age") - 8 * (pl.col("plan") == "basic"), rows)
    why = explainer.tangent(rows[:1].with_columns(name=pl.lit("trainee")), id="name")
    chart = wf.plot.tangent(through_parquet(why))
    (bars,) = layers(chart, "bar")
    assert bars["condition"].to_list() == ["age = 20 (slope 2)", "plan = basic"]
    assert bars["contribution"].to_list() == pytest.approx([-59, -4], abs=1e-4)
    assert {"trainee: prediction is 32", "Fit: R² 1.00"} <= set(texts(chart))
    curved = wf.Explainer(pl.col("age") ** 2, rows).tangent(rows[:1])
    for draw in (wf.plot.lime, wf.plot.waterfall):
        with pytest.raises(wf.WhyframeError, match=r"wf\.plot\.tangent"):
            draw(curved)
