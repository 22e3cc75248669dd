import hashlib
import pickle
import re
import shutil

import altair as alt
import numpy as np
import polars as pl
import pytest

import whyframe as wf
from pages import everything, prose, unpacked
from views.made import AWKWARD, awkward, crowd, long, pairs, people, weighed


def named(why):
    return why.with_columns(row=pl.format("person-{}-", "row"))


def test_a_report_has_every_section_and_the_right_rows(tmp_path):
    path = wf.report(people().lazy(), tmp_path / "report.html", title="Pay <review>", ids=True)
    page, [stories] = prose(path), unpacked(path, "stories")
    assert re.findall('<figure[^>]*data-feature="(.*?)"', page) == ["age", "job", "pay"]
    shown = re.findall(r'data-example="(\d+)"><figcaption>(.*?):', page)
    assert [(caption, stories["names"][at]) for at, caption in shown] == [
        ("The highest prediction", "row 3"),
        ("A typical prediction", "row 0"),
        ("The lowest prediction", "row 2"),
    ]
    for words in ("<h1>Pay &lt;review&gt;", "not causes", "Correlated features"):
        assert words in page
    assert list(tmp_path.iterdir()) == [path]


def test_ids_and_kept_columns_enter_only_when_asked_for(tmp_path):
    why = named(crowd(40)).with_columns(note=pl.lit("a secret"))
    plans = why.head(3).with_columns(plan=0, new_prediction=1.0)
    extras = [plans, wf.plot.dependence(why, "z")]

    def ids(**options):
        page = everything(wf.report(why, tmp_path / "report.html", extras=extras, **options))
        assert "a secret" not in page
        return set(re.findall(r"person-(\d+)-", page))

    assert ids() == set()
    assert ids(rows=["person-1-", "person-30-"]) == {"1", "30"}
    assert len(ids(ids=True)) == 40


def test_an_index_label_is_not_taken_for_a_position(tmp_path):
    with pytest.raises(wf.WhyframeError, match=r"no row 6300\..*position in the table"):
        wf.report(people(), tmp_path / "report.html", rows=[np.int64(6300)])


def test_a_date_from_pandas_is_shown_without_a_time(tmp_path):
    days = np.array(["2013-08-29", "2013-09-30T10:30"], "datetime64[us]")
    data = pl.DataFrame({"day": days})
    why = wf.Explainer(pl.col("day").dt.month(), data).shap(data)
    page = everything(wf.report(why, tmp_path / "report.html"))
    assert '"day = 2013-08-29"' in page
    assert '"day = 2013-09-30 10:30:00"' in page


def test_charts_in_extras_name_only_the_rows_asked_for(tmp_path):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), schema=["a", "b"])
    # Long enough that a title wraps it and a legend cuts it.
    data = data.with_columns(id=pl.format("person-{}-" + "x" * 80, pl.int_range(30)))
    explainer, ids = wf.Explainer(pl.col("a") + pl.col("b"), data), data["id"]
    why = explainer.shap(data, id="id")
    words = wf.lime_text(lambda texts: list(map(len, texts)), "a word", method="shap")
    extras = [
        wf.plot.compare(why, ids[1:3]).properties(title="Two of them"),
        wf.plot.lime(explainer.lime(data[3], id="id", samples=200)).properties(width=123),
        wf.plot.tangent(explainer.tangent(data[4], id="id")) | wf.plot.importance(why),
        wf.plot.counterfactual(explainer.counterfactual(data[5], at_least=2, id="id")),
        wf.plot.lime_text(words.with_columns(row=pl.lit(ids[6]))),
        alt.Chart(why.filter(row=ids[7])).mark_bar().encode(x="contribution", y="feature"),
        alt.hconcat(wf.plot.tangent(explainer.tangent(data[8], id="id")).properties(title="Mine")),
    ]
    extras = pickle.loads(pickle.dumps(extras))

    def page(**options):
        few = why.filter(pl.col("row").is_in(ids[:2].implode()))
        return everything(wf.report(few, tmp_path / "report.html", extras=extras, **options))

    hidden = page(rows=ids[1])
    assert set(re.findall(r"person-(\d+)-", hidden)) == {"1"}
    for kept in ("Two of them", "Mine", '"width": 123', *(f"case {n}: " for n in (1, 2, 3, 5))):
        assert kept in hidden
    assert set(re.findall(r"person-(\d+)-", page(ids=True))) == set("01234567")


@pytest.mark.parametrize("use", ["axis", "filter"])
def test_a_chart_that_computes_with_hidden_ids_is_refused(use, tmp_path):
    chart = alt.Chart(people()).mark_point().encode(y="contribution")
    chart = chart.encode(x="row:Q") if use == "axis" else chart.transform_filter("datum.row == 2")
    with pytest.raises(wf.WhyframeError, match=r"computes with the ids.*ids=True"):
        wf.report(people(), tmp_path / "report.html", extras=[chart])


def test_a_sample_of_a_large_frame_chooses_the_colours(tmp_path, monkeypatch):
    monkeypatch.setattr("whyframe.reporting.content._COLORING_ROWS", 100)
    x, z, idle = np.random.default_rng(0).normal(size=(3, 250))
    why = long({"x": x, "idle": idle, "z": z}, {"x": x * z, "idle": 0 * x, "z": 0 * x})
    charts = unpacked(wf.report(why, tmp_path / "report.html", ids=True))
    legends = [
        [layer["encoding"].get("color", {}).get("legend", {}).get("title") for layer in layers]
        for layers in (chart["layer"] for chart in charts[2:])
    ]
    assert [list(filter(None, titles)) for titles in legends] == [["z"], [], []]


def test_the_page_states_its_origin_and_takes_other_results(tmp_path):
    data = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), schema=["a", "b"])

    def price(rows):
        return rows["a"] * rows["b"]

    explainer = wf.Explainer(price, data.head(7))
    extras = [
        "A <b>note</b>.",
        explainer.permutation_importance(data, price(data), loss="mae"),
        explainer.partial_dependence(data, "a", grid=3).to_pandas(),
        explainer.ale(data, "a"),
        explainer.shift(data, data + 1),
        explainer.interaction_strength(data),
        explainer.shap(data[0]),
        explainer.loss_shap(data, price(data) + 1),
    ]
    path = wf.report(explainer.shap(data), tmp_path / "r.html", explainer=explainer, extras=extras)
    page = prose(path)
    facts = dict(re.findall("<dt>(.*?)</dt><dd>(.*?)</dd>", page))
    assert "price" in facts["Model"]
    assert (facts["Background"], facts["Rows"]) == ("7 rows", "30")
    assert facts["Method"].startswith("exact")
    assert re.match(r"whyframe (\d|from a source tree)", facts["Version"])
    assert re.match(r"\d{4}-\d\d-\d\d", facts["Date"])
    added = page[page.index('id="extras"') :]
    assert "A &lt;b&gt;note" in added
    assert added.count("<table>") == added.count('class="chart"') == added.count("<h3>") == 7


def test_tables_hold_weighted_numbers_for_each_cohort(tmp_path):
    why = weighed(people(), [3, 0, 1, 1])
    page = prose(wf.report(why, tmp_path / "report.html", by="sex", weight="w", rows=1))
    assert re.findall('>age</button></td><td class="number">(.*?)<', page) == [
        "2.60",
        "3.25",
        "0.00",
    ]
    assert "3 of positive weight, weighted by w (in all 5)" in page
    cells = re.findall("<td.*?>(.*?)</td>", page[page.index("How the cohorts differ") :])
    assert cells[:4] == ["f", "2", "4", "3.125"]


def test_values_that_do_not_sum_get_no_waterfalls(tmp_path):
    path = wf.report(people(method="lime").with_columns(base=0.0), tmp_path / "report.html")
    assert len(unpacked(path)) == 5
    assert "no steps to show" in path.read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rows": [9]}, "no row 9"),
        ({"rows": range(101)}, "at most 100"),
        ({"ids": "row"}, "True or False"),
        ({"by": "town"}, "keep="),
        ({"explainer": "model"}, "must be the Explainer"),
        (
            {
                "explainer": wf.Explainer(
                    {"a": pl.col("x"), "b": -pl.col("x")}, pl.DataFrame({"x": [1]})
                )
            },
            "made the frame",
        ),
        ({"extras": [3]}, "not int"),
        ({"extras": [alt.Chart("table.csv").mark_bar()]}, "from a URL"),
        ({"extras": ["long " * 10**6]}, "the most is 5"),
    ],
)
def test_bad_options_are_refused(options, message, tmp_path):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.report(people().filter(feature="age"), tmp_path / "report.html", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("why", "name", "message"),
    [
        (people().clear(), "report.html", "empty"),
        (people().drop("base"), "report.html", "lacks the columns 'base'"),
        (pl.concat([people(), people()]), "report.html", "id="),
        (people(), "nowhere/report.html", "folder that exists"),
        (people(), "", "Name a file"),
    ],
)
def test_a_refusal_leaves_the_old_page(why, name, message, tmp_path):
    (tmp_path / "report.html").write_text("old")
    with pytest.raises(wf.WhyframeError, match=message):
        wf.report(why, tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """A tab with no network. The test fails if its page complains or asks for anything."""
    tab = browser.new_context(offline=True).new_page()
    trouble = []
    tab.on("console", lambda message: trouble.append(message.text))
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("request", lambda asked: asked.url.startswith("file:") or trouble.append(asked.url))
    yield tab
    tab.context.close()
    assert trouble == []


def settled(page):
    page.wait_for_selector("body[data-drawn]", timeout=180_000)
    marks = page.eval_on_selector_all(
        ".chart:visible, .steps:visible",
        "charts => charts.map(chart => chart.querySelectorAll('.role-mark path').length)",
    )
    assert len(marks) >= 3
    assert min(marks) > 0
    assert page.locator(".chart:empty:not([hidden] *)").count() == 0


def open_report(page, path):
    page.goto(path.as_uri())
    settled(page)


#: Pairs of labels that touch, and labels outside their drawing. Slanted ones are left out of the
#: pairs, because their boxes overlap when they don't.
UNREADABLE = """() => [...document.querySelectorAll('svg:not([hidden] *)')].flatMap(svg => {
  const frame = svg.getBoundingClientRect();
  const labels = [...svg.querySelectorAll('text')]
    .filter(text => text.textContent && text.getAttribute('opacity') != '0')
    .map(text => ({
      text: text.textContent,
      box: text.getBoundingClientRect(),
      slanted: /rotate\\((?!-?90|270|0)/.test(text.getAttribute('transform')),
    }));
  const outside = ({box}) => box.left < frame.left - 1 || box.right > frame.right + 1
    || box.top < frame.top - 1 || box.bottom > frame.bottom + 1;
  const touch = (a, b) => a.left < b.right - 1 && b.left < a.right - 1
    && a.top < b.bottom - 2 && b.top < a.bottom - 2;
  const level = labels.filter(label => !label.slanted);
  return [
    ...labels.filter(label => outside(label) || label.text.endsWith('…')).map(label => label.text),
    ...level.flatMap((a, at) => level.slice(0, at).filter(b => touch(a.box, b.box))
      .map(b => [a.text, b.text])),
  ];
})"""


@pytest.mark.browser
@pytest.mark.parametrize(
    "make",
    [lambda: crowd(20_000), lambda: pl.concat([people(output="a"), people(output="b")]), pairs],
    ids=["many rows", "two outputs", "interactions"],
)
def test_every_chart_draws_offline_with_readable_labels(make, page, tmp_path):
    open_report(page, wf.report(make(), tmp_path / "report.html"))
    assert page.evaluate(UNREADABLE) == []


@pytest.mark.browser
def test_names_show_as_typed_in_the_page_and_its_tooltips(page, tmp_path):
    open_report(page, wf.report(awkward(), tmp_path / "report.html", title=AWKWARD[0]))
    assert page.title() == page.inner_text("h1") == AWKWARD[0]
    assert set(AWKWARD) <= set(page.locator(".chart text").all_text_contents())
    tips = ""
    for bar in page.locator(".chart").first.locator(".mark-rect path").all():
        bar.hover()
        tips += page.inner_text("#vg-tooltip-element")
    assert [name for name in AWKWARD if name not in tips] == []
    assert page.locator("b").count() == 0


@pytest.mark.browser
def test_a_reader_can_switch_pick_and_click(page, tmp_path):
    why = named(pl.concat([crowd(60, output="cat"), crowd(60, seed=1, output="dog")]))
    path = wf.report(why, tmp_path / "report.html", by="half", rows="person-7-", ids=True)
    open_report(page, path)
    chapter = page.locator(".chapter:visible")

    def shows(figure, row, output):
        settled(page)
        name = page.inner_text(f"{figure} .name")
        assert row in (name, None)
        ends = [
            float(text.replace("\N{MINUS SIGN}", "-"))
            for text in page.locator(f"{figure} td:last-child").all_inner_texts()
        ]
        steps = wf.waterfall(why.filter(output=output), name)
        assert ends == pytest.approx([1, *steps["end"], steps["end"][-1]], abs=1e-3)
        assert "prediction" in page.locator(f"{figure} svg text").all_text_contents()
        return name

    shows("#chosen", "person-7-", "cat")
    page.select_option("#output", label="dog")
    page.select_option("#cohort", label="half = 1")
    shows("#chosen", "person-7-", "dog")
    odd = why.filter(output="dog", half=1)
    sizes = chapter.locator("table.importance td:nth-child(2)").all_inner_texts()
    assert list(map(float, sizes)) == pytest.approx(
        wf.importance(odd)["importance"].to_list(), abs=0.006
    )

    rows = [text.split(":")[0] for text in page.locator("#row option").all_text_contents()]
    assert set(rows) == set(odd["row"])
    page.select_option("#row", index=5)
    shows("#picked", rows[5], "dog")

    for clicked, feature in (
        (chapter.locator("button", has_text="town"), "town"),
        (chapter.locator(".swarm .role-axis-label text", has_text="noise"), "noise"),
        (chapter.locator(".features .mark-rect path").first, "x"),
    ):
        clicked.click()
        settled(page)
        assert chapter.locator(".picked figcaption").inner_text() == feature

    highest = odd.filter(feature="x").top_k(1, by="contribution")["row"].item()
    for holder in (".picked", ".swarm"):
        page.select_option("#row", index=int(rows[0] == highest))
        dots = chapter.locator(f"{holder} .role-mark.mark-symbol path")
        sizes = dots.evaluate_all("dots => dots.map(dot => dot.__data__.datum.contribution ?? 0)")
        dots.nth(int(np.argmax(sizes))).click()
        shows("#picked", highest, "dog")

    page.emulate_media(media="print")
    assert page.locator("select:visible").count() == 0
    assert "half = 1" in chapter.inner_text()


@pytest.mark.browser
def test_a_saved_chart_draws_offline(page, tmp_path):
    wf.plot.waterfall(awkward(), 0).save(tmp_path / "chart.html", embed_options={"renderer": "svg"})
    page.goto((tmp_path / "chart.html").as_uri())
    page.wait_for_selector("svg .role-mark")
    assert f"{AWKWARD[0]} = {AWKWARD[0]}" in page.locator("svg text").all_text_contents()


@pytest.mark.browser
def test_the_fullest_report_stays_under_5_mb(page, tmp_path):
    """Noise fills every cell of every plot, for more outputs and features than a page shows."""
    rng = np.random.default_rng(0)

    def noise():
        return {f"feature {at}": rng.uniform(-1, 1, 12_000) for at in range(16)}

    values = noise()
    why = pl.concat(long(values, noise(), output=str(at)) for at in range(11))
    ids = pl.Series([hashlib.sha256(bytes(at)).hexdigest() for at in range(12_000)])
    why = why.with_columns(row=pl.lit(ids).gather(pl.col("row")), fifth=pl.col("row") % 5)
    path = wf.report(why, tmp_path / "report.html", by="fifth", ids=True)
    assert path.stat().st_size < 5_000_000
    open_report(page, path)
    assert "left out: 1" in page.inner_text("body")


@pytest.mark.browser
def test_tables_of_extras_fit_a_printed_page(browser, tmp_path):
    name = "customer_<b>average</b>_monthly_balance_over_last_12_months"
    data = pl.DataFrame({name: np.linspace(1e4, 1e5, 20), "grade": ["low", "high"] * 10})
    explainer = wf.Explainer(pl.col(name) * 2, data)
    extras = [
        explainer.shift(data[:10], data[10:], by="grade"),
        explainer.counterfactual(data[:2], at_least=1e5),
    ]
    path = wf.report(explainer.shap(data), tmp_path / "report.html", extras=extras)
    page = browser.new_page(viewport={"width": 673, "height": 900})  # A4, within its margins.
    page.emulate_media(media="print")
    page.goto(path.as_uri())
    tables = page.locator("#extras table").all()
    assert len(tables) == 2
    for table in tables:
        assert table.bounding_box()["width"] <= 673
        assert name in table.inner_text()
    page.close()
