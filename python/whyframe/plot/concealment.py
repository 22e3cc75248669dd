"""Keep rows' ids, and the values of some features, out of frames and of finished charts."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from whyframe.errors import WhyframeError
from whyframe.frames.schema import LABEL
from whyframe.views.long_frame import SHIFT

WITHHELD = "(withheld)"
#: For each column that can name a feature, those that then tell its values, in any result or view.
_TELLING = {
    "feature": (
        *("value", "level", "condition", "shade", *SHIFT),
        *("new_value", "new_level", "works_from", "works_to"),
    ),
    "other": ("other_value", "other_level"),
    "color": ("color_value", "color_level"),
}
#: A table with none of these is the user's own, whose `value` may mean anything.
_OURS = ("level", "contribution")


@dataclass(frozen=True)
class Concealment:
    """What a page keeps from its readers."""

    #: From a value of the `row` column to what the page may call that row.
    rename: Callable[[object], str]
    #: The features whose values it withholds.
    features: Sequence[str]

    def renamed(self, lines: pl.DataFrame) -> pl.DataFrame:
        if "row" not in lines.columns:
            return lines
        return lines.with_columns(row=pl.Series(map(self.rename, lines["row"]), dtype=pl.String))

    def of(self, lines: pl.DataFrame) -> pl.DataFrame:
        return withhold(self.renamed(lines).lazy(), self.features).collect()


def _telling(columns: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each column that tells a feature's values, after the one that names the feature."""
    if any(name in columns for name in _OURS):
        for name, told in _TELLING.items():
            yield from ((name, column) for column in told if name in columns and column in columns)


def withhold(frame: pl.LazyFrame, features: Sequence[str]) -> pl.LazyFrame:
    """The same lines, with one level in place of these features' values."""
    schema = frame.collect_schema()
    plain = [name for name, dtype in schema.items() if not (dtype.is_nested() or dtype.is_object())]

    def concealed(name: str, column: str) -> pl.Expr:
        feature = pl.col(name).cast(pl.String)
        shown = ~feature.is_in(features, nulls_equal=True)
        if not column.endswith(("level", "condition")):
            return pl.when(shown).then(column)
        # LIME spells the value beside the name.
        mark = feature + f" = {WITHHELD}" if column == "condition" else pl.lit(WITHHELD)
        text = pl.when(shown).then(pl.col(column).cast(pl.String)).otherwise(mark)
        return text if schema[column] == pl.String else text.cast(LABEL)

    return frame.with_columns(concealed(*pair) for pair in _telling(plain) if features)


def conceal_in_tables(spec: dict[str, Any], concealment: Concealment) -> dict[str, Any]:
    """Conceal in any chart's data. Altair embeds even the columns that aren't drawn."""
    hidden = computes = False

    def of_line(line: Any) -> Any:
        nonlocal hidden
        if not isinstance(line, dict):
            return line
        line = line | {
            column: WITHHELD if isinstance(line[column], str) else None
            for name, column in _telling(line)
            if line[name] in concealment.features
        }
        if "row" not in line or (name := concealment.rename(line["row"])) == str(line["row"]):
            return line
        hidden = True
        return {**line, "row": name}

    def visit(part: Any, key: str = "") -> Any:
        nonlocal computes
        if isinstance(part, list):
            return list(map(of_line if key == "values" else visit, part))
        if not isinstance(part, dict):
            return part
        if key == "datasets":
            return {name: visit(table, "values") for name, table in part.items()}
        computes |= _computes_with_ids(part)
        return {name: visit(value, name) for name, value in part.items()}

    result: dict[str, Any] = visit(spec)
    if hidden and computes:
        raise WhyframeError(
            "A chart in extras= computes with the ids in its column `row`, which the page leaves "
            "out. Pass ids=True, or give the column another name."
        )
    return result


def _computes_with_ids(part: dict[str, Any]) -> bool:
    """Whether a part of a specification would go wrong, or name an id, were its rows renamed."""
    if part.get("field") == "row":
        lists_them = isinstance(part.get("sort"), list) or "domain" in (part.get("scale") or {})
        return lists_them or part.get("type") not in ("nominal", "ordinal")
    rules = [part.get(key) for key in ("transform", "params", "test")]
    return bool(re.search(r"\brow\b", json.dumps(rules, default=str)))
