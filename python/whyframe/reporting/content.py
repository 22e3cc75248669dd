"""What a report shows: its charts, and the facts that its sentences mention."""

from dataclasses import dataclass, replace

import polars as pl

from whyframe.plot.beeswarm import draw_beeswarm
from whyframe.plot.dependence import draw_dependence
from whyframe.plot.figure import Figure, check_drawable
from whyframe.plot.importance import draw_importance
from whyframe.plot.interactions import draw_interactions
from whyframe.plot.labels import quantity, row_name
from whyframe.plot.waterfall import draw_waterfall
from whyframe.views.beeswarm import rank_extents
from whyframe.views.dependence import follow
from whyframe.views.long_frame import LongFrame, Why, read
from whyframe.views.waterfall import SumError, walk

# Together these bound the page's size.
MOST_OUTPUTS = 10
_MOST_DEPENDENCE_PLOTS = 20
_LEADING_FEATURES = 6


@dataclass(frozen=True)
class Chapter:
    """The charts of one output."""

    output: str
    quantity: str
    rows: int
    leaders: list[str]
    importance: Figure
    interactions: Figure | None
    beeswarm: Figure
    dependence: dict[str, Figure]
    #: By caption. Empty where contributions don't sum to the prediction.
    waterfalls: dict[str, Figure]


@dataclass(frozen=True)
class Content:
    rows: int
    features: int
    scale: str
    method: str
    chapters: list[Chapter]
    outputs_left_out: int


def gather(why: Why, weight: str | None) -> Content:
    lines = read(why, (), weight)
    # Every chart reads the lines again, and a lazy explanation would be computed again for each.
    lines, ranked = rank_extents(replace(lines, frame=lines.frame.collect().lazy()))
    check_drawable(ranked)
    sizes = ranked.group_by("output").agg(pl.col("size").sum())
    outputs = sizes.sort(-pl.col("size"), "output")["output"][:MOST_OUTPUTS].sort()
    leading = min(_LEADING_FEATURES, _MOST_DEPENDENCE_PLOTS // outputs.len())
    chapters = [
        _chapter(lines.where(of_output), ranked.filter(of_output), leading)
        for of_output in (pl.col("output") == output for output in outputs)
    ]
    return Content(
        rows=lines.frame.select(pl.col("row").n_unique()).collect().item(),
        features=pl.concat([ranked[name] for name in lines.term]).n_unique(),
        scale=ranked["scale"][0],
        method=ranked["method"][0],
        chapters=chapters,
        outputs_left_out=sizes.height - outputs.len(),
    )


def _chapter(lines: LongFrame, ranked: pl.DataFrame, leading: int) -> Chapter:
    first = ranked.row(0, named=True)
    leaders = ranked["feature"].unique(maintain_order=True)[:leading].to_list()
    # The matrix shows the pairs, so these plots show each feature alone.
    color = None if lines.paired else "auto"
    return Chapter(
        output=first["output"],
        quantity=quantity(first["scale"], first["output"]),
        rows=max(ranked["lines"]),
        leaders=leaders,
        importance=draw_importance(lines, ranked, 20),
        interactions=draw_interactions(lines, ranked, 12) if lines.paired else None,
        beeswarm=draw_beeswarm(lines, ranked, 15),
        dependence={
            name: draw_dependence(lines, follow(lines, ranked, name, color), name)
            for name in leaders
        },
        waterfalls=_waterfalls(lines, first["feature"]),
    )


def _waterfalls(lines: LongFrame, feature: str) -> dict[str, Figure]:
    one_line_a_row = lines.where(pl.col("feature") == feature).frame
    rows = one_line_a_row.select("prediction", "row").sort("prediction", "row").collect()["row"]
    picks = {
        "The highest prediction": rows[-1],
        "A typical prediction": rows[rows.len() // 2],
        "The lowest prediction": rows[0],
    }
    try:
        return {
            f"{caption}: {row_name(row)}": draw_waterfall(walk(lines, row, 10))
            for caption, row in picks.items()
        }
    except SumError:
        return {}
