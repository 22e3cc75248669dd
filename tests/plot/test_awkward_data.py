"""Heavy tails, times, ordered categories, long names, many classes and pandas frames."""

import io
import struct
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import vl_convert
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from polars.testing import assert_frame_equal

import whyframe as wf
from plot.drawn import layers, marks, texts
from views.made import crowd, long, people, repeated, weighed
from whyframe.frames import orders
from whyframe.frames.cells import cell_text
from whyframe.plot.ruler import Ruler
from whyframe.plot.shortening import shortened
from whyframe.views.times import on_a_line

RNG = np.random.default_rng(0)
HOMES = pl.DataFrame(
    {"people": [*RNG.lognormal(1, 0.25, 599), 1243.0], "income": RNG.uniform(1, 9, 600)}
)
SIGNUPS = pl.DataFrame(
    {"signup": pl.Series(RNG.integers(19_000, 19_730, 600), dtype=pl.Int32).cast(pl.Date)}
)
SIZES = ["small", "medium", "large", "huge"]


def middle_share(items, axis="x"):
    """How much of the drawn length the middle 80% of the items take."""
    places = [item[axis] for item in items]
    return np.ptp(np.quantile(places, [0.1, 0.9])) / np.ptp(places)


def stored(frame):
    file = io.BytesIO()
    frame.lazy().collect().write_parquet(file)
    return pl.read_parquet(file.getvalue())


@pytest.mark.parametrize(
    ("effect", "sign"),
    [(pl.col("people").clip(1.5, 4), 1), (pl.col("people"), -1)],
    ids=["trees", "line"],
)
def test_an_outlier_flattens_nothing_and_stays_in_view(effect, sign):
    homes = HOMES.with_columns(pl.col("people") * sign)
    score = pl.col("income") / 9 - effect
    explainer = wf.Explainer(score, homes.head(5))
    for chart, mark in (
        (wf.plot.dependence(explainer.shap(homes), "people", color=None), "symbol"),
        (wf.plot.partial_dependence(explainer.partial_dependence(homes, "people")), "line"),
        (wf.plot.ale(explainer.ale(homes, "people")), "line"),
    ):
        items = marks(chart, mark)
        assert min(middle_share(items), middle_share(items, "y")) > 0.2
        assert all(
            0 <= item["x"] <= chart.width and 0 <= item["y"] <= chart.height for item in items
        )
    shown = [text.lstrip("\N{MINUS SIGN}") for text in texts(chart)]
    assert "1243" in shown
    assert any("outliers" in text for text in shown)


def test_an_outlier_does_not_flatten_the_map_of_a_pair():
    explainer = wf.Explainer(pl.col("income") - pl.col("people"), HOMES.head(5))
    profile = explainer.partial_dependence(HOMES, [("people", "income")], grid=12)
    cells = marks(wf.plot.partial_dependence(profile), "rect")[: profile.height]
    assert middle_share(cells) > 0.3
    assert len({cell["fill"] for cell in cells}) > 50


def test_dots_of_outliers_tell_their_own_values():
    why = long({"a": HOMES["people"]}, {"a": 2 * HOMES["people"]})
    [dots] = layers(wf.plot.dependence(why, "a"), "circle")
    assert dots["value", "amount"].row(-1) == ("1243", pytest.approx(2486))


def test_ordinary_shapes_are_drawn_to_scale():
    for values in (
        RNG.normal(size=10**5),
        np.repeat([0.0, 1, 2, 1000], 25),
        np.append(np.zeros(950), RNG.uniform(1, 9, 50)),
    ):
        assert not Ruler.of(pl.Series(values)).is_cut


@pytest.mark.parametrize(
    ("values", "seconds"),
    [
        ([date(1969, 12, 31), None, date(1970, 1, 3)], [-86_400, None, 172_800]),
        ([datetime(1970, 1, 1, 0, 1, 2, 500_000)], [62.5]),
        (pl.Series([datetime(1970, 1, 1, 3)]).dt.replace_time_zone("Asia/Tokyo"), [10_800]),
        ([time(1, 0, 5)], [3605]),
        (
            [timedelta(days=1, minutes=2, milliseconds=3), timedelta(hours=-2, seconds=-1)],
            [86_520.003, -7201],
        ),
        (["2020-01-01", "never"], [None, None]),
        (["2020-13-45"], [None]),
        (["3m", "12m"], [None, None]),
    ],
)
def test_times_are_read_back_from_levels(values, seconds):
    levels = cell_text(pl.Series(values)).cast(pl.Categorical)
    found, _, _ = on_a_line(pl.Series([None] * len(levels), dtype=pl.Float64), levels)
    assert found.to_list() == pytest.approx(seconds)


def test_stored_dates_are_drawn_along_time():
    explainer = wf.Explainer(pl.col("signup").cast(pl.Int32), SIGNUPS.head(5))
    why = stored(explainer.shap(SIGNUPS))
    chart = wf.plot.dependence(why, "signup", color=None)
    dots = marks(chart, "symbol")
    # The contribution is a straight line in time.
    assert np.corrcoef([dot["x"] for dot in dots], [dot["y"] for dot in dots])[0, 1] < -0.9999
    assert "2023-01" in texts(chart)
    swarm = wf.beeswarm(why)
    assert np.corrcoef(swarm["shade"], swarm["contribution"])[0, 1] > 0.98
    curve = wf.plot.partial_dependence(
        explainer.partial_dependence(SIGNUPS, "signup"), data=SIGNUPS
    )
    assert layers(curve, "rect")[0]["rows"].sum() == SIGNUPS.height
    assert "2023-01" in texts(curve)


def sizes_shown(chart):
    return [text for text in texts(chart) if text in SIZES]


@pytest.mark.parametrize("kind", ["trees", "lazy"])
def test_ordered_categories_keep_their_order(kind, monkeypatch):
    monkeypatch.setattr(orders, "_orders", {})
    sizes = pd.Categorical([*SIZES[::-1], None] * 30, SIZES, ordered=True)
    data = pd.DataFrame({"size": sizes, "n": np.arange(150.0)})
    if kind == "trees":
        model = LGBMRegressor(n_estimators=3, min_data_per_group=1, verbose=-1)
        explainer = wf.Explainer(model.fit(data, sizes.codes % 2))
    else:
        data = pl.from_pandas(data).cast({"size": pl.Enum(SIZES)})
        letters = pl.col("size").cast(pl.String).str.len_chars().fill_null(0)
        explainer = wf.Explainer(letters + pl.col("n"), data.head(5))
    why = stored(explainer.shap(data.lazy() if kind == "lazy" else data, keep="size"))
    assert why.filter(feature="size")["value"].count() == 0
    bare = why.drop("size")
    assert sizes_shown(wf.plot.dependence(bare, "size", color=None)) == SIZES
    assert sizes_shown(wf.plot.dependence(bare, "n", color="size")) == SIZES
    assert sizes_shown(wf.plot.beeswarm(bare)) == SIZES
    assert sizes_shown(wf.plot.ale(explainer.ale(data, "size"))) == SIZES
    # Another process remembers nothing, and goes by the kept column.
    monkeypatch.setattr(orders, "_orders", {})
    assert sizes_shown(wf.plot.dependence(why, "size", color=None)) == SIZES
    assert sizes_shown(wf.plot.dependence(bare, "size", color=None)) != SIZES


def test_long_names_stay_apart_and_keep_their_values():
    stem = "Q17. Thinking about the last twelve months, how satisfied have you been with "
    names = [f"{stem}{place} and all that you were told there?" for place in ("branch", "centre")]
    why = long(dict(zip(names, ([731, 2], [864, 5]), strict=True)), dict.fromkeys(names, (1, 2)))
    for chart, parts in (
        (wf.plot.waterfall(why, 0), ["731", "864"]),
        (wf.plot.force(why, 0), ["731", "864"]),
        (wf.plot.compare(why, [0, 1]), ["731"]),
        (wf.plot.importance(why), []),
        (wf.plot.beeswarm(why), []),
    ):
        shown = texts(chart)
        assert max(map(len, shown)) < 75
        assert [part for part in (*parts, "branch", "centre") if part not in " ".join(shown)] == []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.lists(st.sampled_from(["a" * 30, "b", " ", "c"]), max_size=9).map("".join)))
def test_shortened_names_never_meet(names):
    short = shortened(names)
    assert len({short.get(name, name) for name in names}) == len(names)


def test_many_classes_share_one_ranking_and_fit_a_screen():
    values = {f"x{at}": RNG.normal(size=30) for at in range(20)}
    why = pl.concat(
        long(
            values,
            {name: value * RNG.normal() for name, value in values.items()},
            output=str(at),
            scale="score",
        )
        for at in range(10)
    )
    means = (
        why.group_by("feature")
        .agg(pl.col("contribution").abs().mean())
        .sort("contribution", descending=True)
    )
    chart = wf.plot.importance(why)
    [bars], [cells] = layers(chart, "bar"), layers(chart, "rect")
    assert dict(bars["feature", "importance"].rows()) == pytest.approx(dict(means.rows()))
    assert cells.height == 200
    swarms, picture = wf.plot.beeswarm(why), io.BytesIO()
    shown = texts(swarms)
    assert [text for text in shown if text in values] == means["feature"][:15].to_list() * 2
    assert any("5 smaller features not shown" in text for text in shown)
    swarms.save(picture, format="png")
    assert max(struct.unpack(">II", picture.getvalue()[16:24])) < 1_300


def test_a_waterfall_gives_probabilities_and_factors():
    assert {"1.00 (probability 0.731)", "2.50 (probability 0.924)"} <= set(
        texts(wf.plot.waterfall(people(scale="log-odds"), 0))
    )
    shown = texts(wf.plot.waterfall(people(scale="log"), 0, factors=True))
    assert {"2.718", "\N{MULTIPLICATION SIGN}20.1", "\N{MULTIPLICATION SIGN}0.135", "12.18"} <= set(
        shown
    )
    with pytest.raises(wf.WhyframeError, match="needs the scale 'log'"):
        wf.plot.waterfall(people(), 0, factors=True)


def test_a_shift_has_labels_of_its_own_and_a_panel_for_each_cohort():
    before = pl.DataFrame({"x": [1.0, 3, 1, 3], "town": list("aabb"), "job": list("pqpq")})
    after = before.with_columns(pl.col("x") + 2)
    explainer = wf.Explainer(pl.col("x") + (pl.col("job") == "p"), before["x", "job"])
    shown = texts(wf.plot.waterfall(explainer.shift(before, after, by="town")))
    arrow = "\N{RIGHTWARDS ARROW}"
    assert {
        "town = b",
        "mean before",
        "mean after",
        f"x: 2 {arrow} 4",
        "job",
        "mean prediction",
    } <= set(shown)


def test_strengths_are_drawn_once_and_unmeasured_pairs_stay_blank():
    pairs = pl.DataFrame(
        {"feature": ["a", "a"], "other": ["b", "c"], "strength": [2.0, 1], "h2": [0.5, 0.1]}
    ).with_columns(output=pl.lit("prediction"), scale=pl.lit("prediction"))
    [cells] = layers(wf.plot.interactions(pairs), "rect")
    assert cells["feature", "other", "importance", "h2"].rows() == [
        ("b", "a", 2, 0.5),
        ("c", "a", 1, 0.1),
    ]
    with pytest.raises(wf.WhyframeError, match="more than once"):
        wf.plot.interactions(pl.concat([pairs, pairs]))


def test_a_weighted_dependence_plot_has_the_means_of_repeated_rows():
    why = weighed(crowd(300), RNG.integers(0, 4, 300))
    found, wanted = wf.plot.dependence(why, "side", weight="w"), repeated(why)
    assert_frame_equal(
        layers(found, "tick")[0], layers(wf.plot.dependence(wanted, "side"), "tick")[0]
    )
    trend = layers(wf.plot.dependence(why, "x", weight="w"), "line")[0]
    copies = wanted.filter(feature="x").drop_nulls("value").sort("value")["contribution"]
    bins = np.split(copies.to_numpy(), trend["rows"].cum_sum().cast(int)[:-1])
    np.testing.assert_allclose(trend["contribution"], list(map(np.mean, bins)))


@pytest.mark.parametrize("why", [people(), people().filter(feature="age")], ids=["levels", "none"])
def test_a_long_frame_may_be_in_pandas(why):
    for view, *arguments in ([wf.importance], [wf.beeswarm], [wf.dependence, "age"]):
        assert_frame_equal(
            view(why.to_pandas(), *arguments, by="sex"),
            view(why, *arguments, by="sex"),
            check_dtypes=False,
        )
    assert "age" in texts(wf.plot.beeswarm(why.to_pandas()))
    assert "age = 54" in texts(wf.plot.waterfall(people().to_pandas(), 0))


def test_a_long_name_gives_way_to_the_numbers_beside_it():
    names = [f"customer_average_monthly_balance_over_last_{months}_months" for months in (3, 12)]
    rows = pl.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), schema=names)
    explainer = wf.Explainer(1.25 * pl.col(names[0]) + 2.5 * pl.col(names[1]), rows)
    row = pl.DataFrame([[0.1234], [0.5678]], schema=names)
    shown = texts(wf.plot.tangent(explainer.tangent(row)))
    for ending in ("3_months = 0.1234 (slope 1.25)", "12_months = 0.5678 (slope 2.5)"):
        assert any(text.endswith(ending) for text in shown)


@pytest.mark.parametrize("draw", [wf.plot.waterfall, wf.plot.force])
def test_words_are_labelled_without_a_value(draw):
    why = wf.lime_text(lambda batch: [len(text) for text in batch], ["not not"], method="shap")
    shown = texts(draw(why))
    assert any("not (2)" in text for text in shown)
    assert not any("= 1" in text for text in shown)


def test_wide_ticks_give_way_to_the_label_of_a_strip():
    rows = pl.DataFrame({"income": np.append(np.linspace(0, 530_000, 99), 123_456_789)})
    explainer, file = wf.Explainer(pl.col("income").log1p(), rows), io.StringIO()
    wf.plot.partial_dependence(explainer.partial_dependence(rows, "income")).save(file, "svg")
    # Vega hides a label by its opacity.
    assert 'opacity="1">123,456,789<' in file.getvalue()


def test_the_place_for_missing_values_is_labelled_whatever_its_last_digit():
    # The place is 96.24799999999999, which vl-convert reads from JSON as 96.248.
    why = long({"a": [*np.linspace(-8.5, 81.8, 41), None]}, {"a": np.arange(42.0)})
    assert ">missing<" in vl_convert.vegalite_to_svg(wf.plot.dependence(why, "a").to_json())
