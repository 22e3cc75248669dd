"""Other results, charts and texts that a report's author adds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import altair as alt
import polars as pl

from whyframe import plot, views
from whyframe.errors import WhyframeError
from whyframe.frames.schema import PAIR
from whyframe.libraries import is_from
from whyframe.methods.counterfactual.frame import PLAN_COLUMNS
from whyframe.plot.charts import Spec, parts, small_spec
from whyframe.plot.concealment import WITHHELD, Concealment
from whyframe.plot.lime_text import Highlights
from whyframe.reporting.content import Study
from whyframe.reporting.examples import Naming
from whyframe.reporting.tables import MOST_LINES, Table
from whyframe.reporting.withheld import has_values
from whyframe.views.long_frame import as_polars


@dataclass(frozen=True)
class Extra:
    heading: str | None = None
    paragraphs: tuple[str, ...] = ()
    chart: Spec | None = None
    table: Table | None = None
    #: Made by `plot.lime_text`, which has escaped its texts.
    html: str | None = None


def read_extras(extras: Any, naming: Naming, study: Study) -> list[Extra]:
    concealment = Concealment(
        naming.rename, study.shown, frozenset(study.withheld), partial(has_values, study.lines)
    )
    read = partial(_extra, concealment=None if naming.every else concealment)
    if isinstance(extras, Mapping):
        return [replace(read(item), heading=str(name)) for name, item in extras.items()]
    items = extras if isinstance(extras, list | tuple) else [] if extras is None else [extras]
    return [read(item) for item in items]


def _extra(item: Any, concealment: Concealment | None) -> Extra:
    if isinstance(item, str):
        return Extra(paragraphs=tuple(item.split("\n\n")))
    if isinstance(item, Highlights):
        if concealment is not None:
            item = Highlights([concealment.renamed(lines) for lines in item.stories])
        return Extra(html=item.html)
    if isinstance(item, alt.TopLevelMixin):
        return Extra(chart=_embedded(item, concealment))
    frame = as_polars(_with_index(item))
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        raise WhyframeError(
            f"extras= takes frames, Altair charts and texts, not {type(item).__name__}. To give "
            "them headings, pass a dict."
        )
    frame = frame.lazy().collect()
    heading, chart, table = _result(frame) if frame.height else (None, None, frame)
    if table is None:
        return Extra(heading, chart=_embedded(chart, concealment))
    if concealment is not None:
        table = concealment.of(table if heading else _without_columns(table, concealment))
    return Extra(
        heading,
        paragraphs=() if frame.height else ("This result has no lines.",),
        chart=None if chart is None else _embedded(chart, concealment),
        table=Table.of(table) if frame.height else None,
    )


def _with_index(item: Any) -> Any:
    """A pandas table, such as one from `groupby` or `describe`, has its labels in its index."""
    if not (is_from(item, "pandas") and hasattr(item, "columns")) or "row" in item.columns:
        return item
    index = item.index
    is_numbering = index.dtype.kind in "iu" and index.name is None
    return item if is_numbering or set(index.names) & set(item.columns) else item.reset_index()


def _result(frame: pl.DataFrame) -> tuple[str | None, Any, pl.DataFrame | None]:
    """A result's heading, chart and table. Its columns say which method made it."""

    def has(*names: str) -> bool:
        return set(names) <= set(frame.columns)

    if has("plan", "new_prediction"):
        return "What would change the prediction", None, _plans(frame)
    if has("mean_before", "contribution"):
        return "Why the mean moved", _waterfalls(frame), frame.drop("row", "method")
    if has("importance", "kind"):
        return "Permutation importance", plot.permutation_importance(frame), frame
    if has("strength", "h2"):
        return "Strength of interactions", plot.interactions(frame), frame
    if has("effect", "feature", "scale"):
        return "Accumulated local effects", plot.ale(frame), frame
    if has("contribution", "base", "method"):
        return _contributions(frame)
    if has("prediction", "feature", "value", "scale"):
        # The curves of single rows would fill a table with their ids and kept columns.
        return "Partial dependence", plot.partial_dependence(frame), None if has("row") else frame
    if frame.columns[0] == "row" and has("output", "base", "prediction") and not has("feature"):
        # From `wide`, whose kept columns come before `output`.
        return None, None, frame[:, [0, *range(frame.columns.index("output"), frame.width)]]
    return None, None, frame


def _plans(plans: pl.DataFrame) -> pl.DataFrame:
    return plans[[name for name in PLAN_COLUMNS if name in plans.columns]]


def _waterfalls(why: pl.DataFrame) -> Any:
    """One below the other: side by side, the page would shrink them past reading."""
    chart = plot.waterfall(why)
    return chart.properties(columns=1) if isinstance(chart, alt.ConcatChart) else chart


def _contributions(why: pl.DataFrame) -> tuple[str, Any, pl.DataFrame]:
    method = why["method"][0]
    if why["row"].n_unique() == 1 and method not in ("lime", "tangent"):
        return f"One prediction, by {method}", _waterfalls(why), views.waterfall(why)
    if why["scale"][0] == "loss":
        return "What makes the errors", plot.mean_contribution(why), views.mean_contribution(why)
    draw = plot.interactions if PAIR[0] in why.columns else plot.importance
    return f"Importance, by {method}", draw(why), views.importance(why)


def _without_columns(table: pl.DataFrame, concealment: Concealment) -> pl.DataFrame:
    hidden = concealment.whole_columns(table.head(MOST_LINES).to_dict(as_series=False))
    return table.with_columns(pl.lit(WITHHELD).alias(name) for name in hidden)


def _embedded(chart: Any, concealment: Concealment | None) -> Spec:
    try:
        spec = small_spec(chart, concealment)
    except alt.MaxRowsError as error:
        raise WhyframeError(
            "A chart in extras= has over 5,000 rows of data. Summarise them before drawing."
        ) from error
    if any("url" in (part.get("data") or {}) for part in parts(spec)):
        raise WhyframeError(
            "A chart in extras= reads its data from a URL, and the page has no network. "
            "Give the chart a frame."
        )
    return spec
