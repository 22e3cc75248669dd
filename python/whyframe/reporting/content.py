"""What a report shows: a chapter of charts and tables for each cohort and output."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from whyframe.plot.beeswarm import draw_beeswarm
from whyframe.plot.dependence import draw_dependence
from whyframe.plot.figure import MOST_LINES, Figure, check_drawable
from whyframe.plot.importance import draw_importance, in_one_unit
from whyframe.plot.interactions import draw_interactions
from whyframe.plot.labels import cohort_label, cohort_texts, quantity, term_name
from whyframe.reporting.examples import Examples, Naming, choose, landmarks
from whyframe.reporting.tables import Table
from whyframe.reporting.withheld import identifying, without_values
from whyframe.subject import Subject
from whyframe.views.beeswarm import Grain, rank_extents
from whyframe.views.dependence import follow
from whyframe.views.long_frame import By, LongFrame, Why, ambiguous_id, read

# Together these bound the page's size.
MOST_OUTPUTS, MOST_COHORTS, _MOST_CHAPTERS = 10, 20, 60
_MOST_DEPENDENCE_PLOTS, _MOST_DOTS, _MOST_WATERFALLS = 160, 90_000, 3_000
_BARS, _SWARMS = 20, 15
#: Colours take a regression for each pair of features, so a large frame's come from a sample.
_COLORING_ROWS = 50_000


@dataclass(frozen=True)
class Study:
    """A frame's lines, held and checked, with all cohorts together."""

    lines: LongFrame
    by: dict[str, str]
    ranked: pl.DataFrame
    #: `output`, `row`, `prediction`, `weight` and the cohort columns, by rising prediction.
    predictions: pl.DataFrame
    rows: int
    total: float
    #: The features whose values the page does not hold.
    withheld: list[str]
    #: The others, and the members of those that are groups.
    shown: frozenset[str]


@dataclass(frozen=True)
class Term:
    """A line of the table of importance."""

    name: str
    feature: str
    importance: float
    share: float
    least: float
    most: float


@dataclass(frozen=True)
class Chapter:
    """The charts of one cohort and output. Those two are positions in the lists of `Content`."""

    cohort: int
    output: int
    quantity: str
    rows: int
    terms: list[Term]
    terms_left_out: int
    importance: Figure
    by_cohort: Figure | None
    cohorts: Table | None
    interactions: Figure | None
    beeswarm: Figure
    dependence: dict[str, Figure]
    #: Examples by caption, and all those of this chapter by falling prediction.
    landmarks: dict[str, int]
    examples: list[int]


@dataclass(frozen=True)
class Content:
    scale: str
    cohorts: list[str]
    outputs: list[str]
    cohorts_left_out: int
    outputs_left_out: int
    #: One ranking over all outputs, if there are several.
    overall: Figure | None
    chapters: list[Chapter]
    examples: Examples


def study(why: Why, by: By, weight: str | None, ids: bool, subject: Subject | None) -> Study:
    given = read(why, by, weight)
    # Every chart reads the lines again, and a lazy explanation would be computed again for each.
    held = replace(given.held(), by={})
    withheld = [] if ids else identifying(held, subject)
    lines, ranked = rank_extents(without_values(held, withheld))
    check_drawable(ranked)
    each = lines.frame
    if ranked.n_unique(["output", "lines"]) == ranked["output"].n_unique() and not lines.ragged:
        # Every row has every term, so one term's lines are a line for each row.
        firsts = ranked.unique("output", keep="first").select("output", *lines.term)
        each = each.join(firsts.lazy(), on=firsts.columns, how="semi")
    else:
        each = each.unique(["output", "row"])
    predictions = (
        each.select("output", "row", "prediction", *given.by, weight=lines.weigh(pl.lit(1.0)))
        .sort("output", "prediction", "row")
        .collect()
    )
    repeated = predictions.select("output", "row").is_duplicated() | predictions["row"].is_null()
    if repeated.any():
        raise ambiguous_id(predictions["row"].filter(repeated)[0])
    rows = predictions.unique("row")
    total = float(rows["weight"].sum())
    shown = frozenset(name for side in lines.term for name in ranked[side]) - set(withheld)
    if subject is not None:
        shown = shown.union(*(subject.groups.get(name, ()) for name in shown))
    return Study(lines, given.by, ranked, predictions, rows.height, total, withheld, shown)


def gather(study: Study, naming: Naming, detail: float) -> Content:
    """`detail` is the share of the usual numbers of dots, plots and rows."""
    sizes = study.ranked.group_by("output").agg(pl.col("size").sum())
    outputs = sizes.sort(-pl.col("size"), "output")["output"][:MOST_OUTPUTS].sort().to_list()
    cohorts, cohorts_left_out = _cohorts(
        study, min(MOST_COHORTS, _MOST_CHAPTERS // len(outputs) - 1)
    )
    parts = {
        (at, place): (wanted, rows)
        for at, (_, in_cohort) in enumerate(cohorts)
        for place, output in enumerate(outputs)
        if (
            rows := study.predictions.filter(wanted := in_cohort & (pl.col("output") == output))
        ).height
    }
    leading = min(max(int(detail * _MOST_DEPENDENCE_PLOTS) // len(parts), 3), _BARS)
    examples = _examples(study, outputs, [rows for _, rows in parts.values()], naming, detail)
    dots = int(detail * _MOST_DOTS) // len(parts)
    chapters = [
        _chapter(study, places, wanted, rows, examples, leading, dots)
        for places, (wanted, rows) in parts.items()
    ]
    return Content(
        scale=study.ranked["scale"][0],
        cohorts=[name for name, _ in cohorts],
        outputs=outputs,
        cohorts_left_out=cohorts_left_out,
        outputs_left_out=sizes.height - len(outputs),
        overall=_overall(study) if sizes.height > 1 else None,
        chapters=chapters,
        examples=examples,
    )


def _overall(study: Study) -> Figure | None:
    """Targets in different units have no ranking in common."""
    if not in_one_unit(study.ranked):
        return None
    return draw_importance(study.lines, study.ranked, _BARS)


def _cohorts(study: Study, most: int) -> tuple[list[tuple[str, pl.Expr]], int]:
    """All rows and then the largest cohorts, each with its filter, and how many are left out."""
    cohorts = [("All rows", pl.lit(True))]
    if not study.by:
        return cohorts, 0
    keys = list(study.by)
    sizes = study.predictions.group_by(keys).agg(pl.col("weight").sum())
    largest = sizes.sort(-pl.col("weight"), *keys)[:most].sort(keys, nulls_last=True).select(keys)
    for key in largest.iter_slices(1):
        wanted = pl.all_horizontal(
            pl.col(name).eq_missing(pl.lit(key[name]).first()) for name in keys
        )
        cohorts.append((cohort_label(study.by.values(), key.row(0)), wanted))
    return cohorts, sizes.height - largest.height


def _examples(
    study: Study, outputs: list[str], parts: list[pl.DataFrame], naming: Naming, detail: float
) -> Examples:
    lines = study.lines.where(pl.col("output").is_in(outputs))
    shown = study.predictions.filter(pl.col("output").is_in(outputs))
    ordered = shown["row"].unique(maintain_order=True)
    most = int(detail * _MOST_WATERFALLS) * len(ordered) // shown.height
    wanted: list[Any] = [row for rows in parts for row in landmarks(rows).values()]
    if len(ordered) > most:
        # The dots that a reader is most likely to click on are those at the ends of a swarm.
        ends = study.ranked.filter(pl.col("output").is_in(outputs)).top_k(
            most // 6, by="importance"
        )
        for end in ("least", "most"):
            keys = ["output", *lines.term, "contribution"]
            extremes = ends.select(*keys[:-1], contribution=end).lazy()
            found = lines.frame.join(extremes, on=keys, how="semi").group_by(keys)
            wanted += found.agg(pl.col("row").min()).collect()["row"].to_list()
    return choose(lines, ordered, wanted, most, naming)


def _chapter(
    study: Study,
    places: tuple[int, int],
    wanted: pl.Expr,
    rows: pl.DataFrame,
    examples: Examples,
    leading: int,
    dots: int,
) -> Chapter:
    """`leading` features get a dependence plot. Those plots share `dots`, as do the swarms."""
    numbers = examples.numbers
    example = pl.col("row").replace_strict(
        numbers["row"], numbers["example"], default=None, return_dtype=pl.UInt32
    )
    held = study.lines.frame.filter(wanted).with_columns(example=example).collect().lazy()
    lines, ranked = rank_extents(replace(study.lines, frame=held, linked=True))
    first, total = ranked.row(0, named=True), ranked["importance"].sum() or 1
    leaders = ranked["feature"].unique(maintain_order=True)[:leading].to_list()
    colors = _colors(lines, ranked, leaders, rows["row"])
    a_plot, a_swarm = min(max(dots // len(leaders), 300), MOST_LINES), max(dots // _SWARMS, 60)
    compared = bool(study.by) and places[0] == 0
    numbered = rows.join(numbers, on="row", maintain_order="left")
    number_of = dict(numbered.select("row", "example").rows())
    return Chapter(
        *places,
        quantity=quantity(first["scale"], first["output"]),
        rows=rows.height,
        terms=[
            Term(
                term_name(line),
                line["feature"],
                line["importance"],
                line["importance"] / total,
                line["least"],
                line["most"],
            )
            for line in ranked[:_BARS].iter_rows(named=True)
        ],
        terms_left_out=max(ranked.height - _BARS, 0),
        importance=draw_importance(lines, ranked, _BARS),
        by_cohort=_by_cohort(study, lines, rows) if compared else None,
        cohorts=_cohort_table(study, rows) if compared else None,
        interactions=draw_interactions(lines, ranked, 12) if lines.paired else None,
        beeswarm=draw_beeswarm(
            lines, ranked, _SWARMS, Grain(a_swarm // 2, a_swarm) if a_swarm < 320 else None
        ),
        dependence={
            name: draw_dependence(lines, follow(lines, ranked, name, color), name, a_plot)
            for name, color in colors.items()
        },
        landmarks={
            caption: number_of[row] for caption, row in landmarks(rows).items() if number_of
        },
        examples=numbered["example"].reverse().to_list(),
    )


def _colors(
    lines: LongFrame, ranked: pl.DataFrame, features: list[str], rows: pl.Series
) -> dict[str, str | None]:
    """The `color=` of each feature's dependence plot."""
    if lines.paired:
        # The matrix shows the pairs, so these plots show each feature alone.
        return dict.fromkeys(features)
    if len(rows) <= 2 * _COLORING_ROWS:
        return dict.fromkeys(features, "auto")
    chosen = rows.sample(_COLORING_ROWS, seed=0).implode()
    sample = replace(lines, frame=lines.frame.filter(pl.col("row").is_in(chosen)).collect().lazy())
    views = {name: follow(sample, ranked, name, "auto") for name in features}
    return {name: view["color"][0] if view.height else None for name, view in views.items()}


def _by_cohort(study: Study, lines: LongFrame, rows: pl.DataFrame) -> Figure | None:
    if rows.n_unique(list(study.by)) > 2 * MOST_COHORTS:
        return None
    return draw_importance(*rank_extents(replace(lines, by=study.by)), 12)


def _cohort_table(study: Study, rows: pl.DataFrame) -> Table:
    weight, keys = pl.col("weight"), list(study.by)
    measures = {"rows": pl.len(), "weight": weight.sum()}
    if study.lines.weight is None:
        del measures["weight"]
    means = rows.group_by(keys).agg(
        **measures, mean=pl.col("prediction").dot(weight) / weight.sum()
    )
    means = means.sort(keys, nulls_last=True)
    table = Table.of(means.drop(keys).insert_column(0, cohort_texts(means[keys]).alias("cohort")))
    mean = f"mean {quantity(study.ranked['scale'][0], rows['output'][0])}"
    return replace(table, heads=[", ".join(study.by.values()), *measures, mean])
