"""What every view accepts, and what each refuses."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whyframe as wf
from views.made import AWKWARD, awkward, crowd, long, people, shuffled

VIEWS = {
    "importance": wf.importance,
    "beeswarm": wf.beeswarm,
    "dependence": lambda why, **options: wf.dependence(why, "age", **options),
    "waterfall": lambda why: wf.waterfall(why, 0),
    "compare": lambda why: wf.compare(why, [0, 1]),
}
SUMMARIES = ["importance", "beeswarm", "dependence"]
every_view = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
summaries = pytest.mark.parametrize("view", [VIEWS[name] for name in SUMMARIES], ids=SUMMARIES)


def named(why, ids):
    return why.with_columns(row=pl.Series(ids).gather(why["row"]))


def test_views_have_their_documented_columns():
    why = people()
    assert {name: " ".join(view(why).columns) for name, view in VIEWS.items()} == {
        "importance": "output feature importance rows",
        "beeswarm": "output feature contribution offset shade level rows",
        "dependence": "row output value level contribution color color_value color_level",
        "waterfall": "output feature value level contribution std_error start end",
        "compare": "row output feature value level contribution difference",
    }


@every_view
def test_a_view_does_not_depend_on_how_the_frame_is_held(view, tmp_path):
    why = people()
    why.write_parquet(tmp_path / "why.parquet")
    why.write_csv(tmp_path / "why.csv")
    for held in (
        why.lazy(),
        shuffled(why),
        pl.scan_parquet(tmp_path / "why.parquet"),
        pl.read_csv(tmp_path / "why.csv", schema_overrides={"row": pl.UInt32}),
        why.cast({"contribution": pl.Float32}),
    ):
        assert_frame_equal(view(held), view(why))


@every_view
def test_an_empty_frame_gives_an_empty_view(view):
    assert_frame_equal(view(people().clear()), view(people()).clear())


@every_view
def test_outputs_are_never_summed(view):
    doubled = people(output="b").with_columns(pl.col("base", "prediction", "contribution") * 2)
    both = view(pl.concat([people(output="a"), doubled]))
    assert_frame_equal(both.filter(output="a"), view(people(output="a")))
    assert_frame_equal(both.filter(output="b"), view(doubled))


@every_view
@pytest.mark.parametrize(
    ("why", "message"),
    [
        ([1, 2], "needs a Polars frame, not list.*explainer.shap"),
        (pl.DataFrame({"age": [1]}), "lacks the columns 'row'.*It has 'age'.*explainer.shap"),
        (people().cast({"contribution": pl.String}), "Cast it"),
        (people().with_columns(pl.col("contribution").replace(3, None)), "'age' are null"),
        (people().with_columns(pl.col("contribution").replace(3, float("nan"))), "NaN"),
        (pl.concat([people(), people(scale="log")]), "scales 'log', 'prediction'.*by='scale'"),
        (pl.concat([people(), people(method="exact")]), "methods 'exact', 'tree'.*by='method'"),
    ],
)
def test_a_frame_that_would_mislead_is_refused(view, why, message):
    with pytest.raises(wf.WhyframeError, match=message):
        view(why)


@summaries
def test_by_separates_scales(view):
    both = view(pl.concat([people(), people(scale="log")]), by="scale")
    assert_frame_equal(both.filter(scale="log").drop("scale"), view(people()))


@summaries
def test_a_cohort_that_does_not_separate_scales_is_refused(view):
    with pytest.raises(wf.WhyframeError, match="mixes the scales"):
        view(pl.concat([people(), people(scale="log")]), by="sex")


@pytest.mark.parametrize("name", [*SUMMARIES, "compare"])
def test_a_top_frame_tells_only_one_rows_story(name):
    why = long({"age": [1, 2], "(other)": [None, None]}, {"age": [1, 2], "(other)": [3, 4]})
    with pytest.raises(wf.WhyframeError, match="without top="):
        VIEWS[name](why)


@pytest.mark.parametrize("name", ["dependence", "waterfall", "compare"])
def test_repeated_keys_are_refused_where_lines_are_paired(name):
    with pytest.raises(wf.WhyframeError, match=r"several lines.*id="):
        VIEWS[name](pl.concat([people(), people()]))


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        (["x", "x", "y", "y"], "id '[xy]' is repeated.*id= column of a lazy query"),
        ([None, None, "y", "z"], "has nulls.*id= column of a lazy query"),
    ],
)
def test_repeated_or_null_ids_are_named_as_the_cause(ids, message, tmp_path):
    why = named(people(), ids)
    local = people(method="neighbourhood").with_columns(bandwidth=pl.col("row") + 1.0)
    # No two rows of one name chose the same feature.
    chosen = people(method="lime").filter((pl.col("feature") == "age") == (pl.col("row") % 2 == 0))
    for view in (
        lambda: wf.dependence(why, "age"),
        lambda: wf.waterfall(why, ids[0]),
        lambda: wf.waterfall(why.filter(pl.col("row").eq_missing(ids[0]))),
        lambda: wf.compare(why, [ids[0], "y"]),
        lambda: wf.report(why, tmp_path / "report.html"),
        lambda: wf.importance(named(local, ids)),
        lambda: wf.importance(named(chosen, ids)),
    ):
        with pytest.raises(wf.WhyframeError, match=message):
            view()
    assert_frame_equal(wf.importance(why), wf.importance(people()))


@every_view
def test_orders_are_averaged_first(view):
    why = people(method="break_down")
    swing = pl.col("feature").cast(pl.String).replace_strict({"age": 9, "job": -9, "pay": 0})
    orders = pl.concat(
        why.with_columns(pl.col("contribution") + sign * swing, order=sign) for sign in (1, -1)
    )
    assert_frame_equal(
        view(orders).drop("std_error", strict=False), view(why).drop("std_error", strict=False)
    )


def test_the_mean_of_orders_has_a_standard_error():
    why = pl.concat(
        long({"a": [0], "b": [0]}, {"a": [a], "b": [5 - a]}, method="break_down").with_columns(
            order=order
        )
        for order, a in enumerate([3, 5])
    )
    assert wf.waterfall(why, 0)["contribution", "std_error"].rows() == [(4, 1), (1, 1)]
    assert wf.importance(why, by="order")["importance"].to_list() == [3, 2, 5, 0]
    with pytest.raises(wf.WhyframeError, match="several lines"):
        wf.importance(pl.concat([why, why]))


@every_view
def test_a_sweep_of_bandwidths_is_refused_but_one_for_each_row_is_not(view):
    why = people(method="neighbourhood")
    assert_frame_equal(view(why.with_columns(bandwidth=pl.col("row") + 1.0)), view(why))
    sweep = pl.concat(why.with_columns(bandwidth=width) for width in (1.0, 2.0))
    with pytest.raises(wf.WhyframeError, match=r"bandwidths 1.0, 2.0.*by='bandwidth'"):
        view(sweep)


@summaries
def test_by_separates_bandwidths(view):
    why = people(method="neighbourhood")
    sweep = pl.concat(why.with_columns(bandwidth=width) for width in (1.0, 2.0))
    apart = view(sweep, by="bandwidth")
    assert_frame_equal(apart.filter(bandwidth=2.0).drop("bandwidth"), view(why))


@summaries
def test_null_is_a_cohort(view):
    assert set(view(people(), by="sex")["sex"]) == {"f", "m", None}


@summaries
@pytest.mark.parametrize(
    ("by", "message"),
    [("town", "'town'.*cohort columns are: 'sex'.*keep="), (3, "by= names 3")],
)
def test_an_unknown_cohort_is_refused(view, by, message):
    with pytest.raises(wf.WhyframeError, match=message):
        view(people(), by=by)


def test_a_cohort_may_not_take_the_name_of_a_views_column():
    with pytest.raises(wf.WhyframeError, match="another name"):
        wf.importance(people().rename({"sex": "rows"}), by="rows")


@pytest.mark.parametrize("top", [0, -1, 2.5, "3", True])
def test_top_must_be_a_count(top):
    for view in (wf.importance, wf.beeswarm, lambda why, top: wf.waterfall(why, 0, top=top)):
        with pytest.raises(wf.WhyframeError, match="top= must be"):
            view(people(), top=top)


def test_names_are_never_patterns():
    why = awkward()
    for view in (wf.importance(why, by="^.*$"), wf.beeswarm(why, by="^.*$")):
        assert view.columns[0] == "^.*$"
        assert set(view["feature"]) == set(AWKWARD)
    followed = wf.dependence(why, "*", color="^a$", by="^.*$")
    assert followed["level"].to_list() == followed["color_level"].to_list() == AWKWARD


def test_any_number_of_cohorts():
    why = crowd(600).with_columns(cohort=pl.col("row") % 300)
    assert wf.importance(why, by=["cohort", "half"]).height == 300 * 5
    assert wf.beeswarm(why, by="cohort")["rows"].sum() == why.height
    assert wf.dependence(why, "x", by="cohort")["cohort"].n_unique() == 300
