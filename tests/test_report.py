import base64
import gzip
import json
import re
import shutil

import numpy as np
import polars as pl
import pytest

import whyframe as wf
from views.made import AWKWARD, awkward, crowd, long, pairs, people


def charts(path):
    packed = re.findall(r'data-chart="(.*?)"', path.read_text("utf-8"))
    return [json.loads(gzip.decompress(base64.b64decode(text))) for text in packed]


def test_a_report_has_every_section_and_the_right_rows(tmp_path):
    path = wf.report(people().lazy(), tmp_path / "report.html", title="Pay <review>")
    page = path.read_text("utf-8")
    assert re.findall("<figcaption>(.*?)<", page) == [
        "age",
        "job",
        "pay",
        "The highest prediction: row 3",
        "A typical prediction: row 0",
        "The lowest prediction: row 2",
    ]
    assert len(charts(path)) == 8
    for words in ("<h1>Pay &lt;review&gt;", "not causes", "Correlated features"):
        assert words in page
    assert list(tmp_path.iterdir()) == [path]


def test_kept_columns_stay_out_of_the_page(tmp_path):
    path = wf.report(people().with_columns(note=pl.lit("a secret")), tmp_path / "report.html")
    assert "a secret" not in path.read_text("utf-8") + json.dumps(charts(path))


def test_values_that_do_not_sum_get_no_waterfalls(tmp_path):
    path = wf.report(people(method="lime").with_columns(base=0.0), tmp_path / "report.html")
    assert len(charts(path)) == 5
    assert "no steps to show" in path.read_text("utf-8")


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


def open_report(page, path):
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-drawn]", timeout=180_000)
    marks = page.eval_on_selector_all(
        ".chart", "charts => charts.map(chart => chart.querySelectorAll('.role-mark path').length)"
    )
    assert len(marks) == len(charts(path))
    assert min(marks) > 0


#: Pairs of labels that touch, and labels outside their drawing. Slanted ones are left out of the
#: pairs, because their boxes overlap when they don't.
UNREADABLE = """() => [...document.querySelectorAll('.chart svg')].flatMap(svg => {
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
    path = wf.report(why, tmp_path / "report.html")
    assert path.stat().st_size < 5_000_000
    open_report(page, path)
    assert "left out: 1" in page.inner_text("body")
