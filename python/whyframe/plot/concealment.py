"""What a page keeps from its readers: rows' ids, and the values of some features."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from whyframe.frames.schema import BASE, LABEL, LEADING, OTHER, TARGET, TRAILING
from whyframe.views.long_frame import SHIFT

WITHHELD = "(withheld)"
#: A small table, from a frame or from a chart's data.
Columns = Mapping[str, list[Any]]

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
#: Lines that stand for no feature.
_NO_FEATURES = (OTHER, BASE, TARGET)


@dataclass(frozen=True)
class Concealment:
    #: From a value of the `row` column to what the page may call that row.
    rename: Callable[[object], str]
    #: The features of the page's own frame. Any other may be an id, so it is not shown either.
    shown: frozenset[str]
    withheld: frozenset[str]
    #: Whether a table's rows have the values of a feature that is shown.
    has_values: Callable[[Columns], bool]

    def hides(self, feature: object) -> bool:
        return (
            isinstance(feature, str) and feature not in self.shown and feature not in _NO_FEATURES
        )

    def hiding(self, feature: pl.Expr) -> pl.Expr:
        return ~feature.cast(pl.String).is_in([*self.shown, *_NO_FEATURES])

    def renamed(self, lines: pl.DataFrame) -> pl.DataFrame:
        if "row" not in lines.columns:
            return lines
        return lines.with_columns(row=pl.Series(map(self.rename, lines["row"]), dtype=pl.String))

    def of(self, lines: pl.DataFrame) -> pl.DataFrame:
        return withhold(self.renamed(lines).lazy(), self.hiding).collect()

    def whole_columns(self, table: Columns) -> list[str]:
        """Those to withhold on every line of a table."""
        hidden = [name for name, cells in table.items() if self._is_within(cells)]
        if "row" not in table:
            return hidden
        others = [name for name in table if name not in (*LEADING, *TRAILING, "plan", *hidden)]
        if "plan" in table and "new_prediction" not in table:  # From `changed_rows`.
            return hidden + [name for name in others if self.hides(name)]
        # In a frame from `wide`, a feature's name is that of its contributions.
        is_wide = "feature" not in table and {"output", "base", "prediction"} <= table.keys()
        ids = table["row"]
        for name in others:
            repeats_ids = table[name] == ids or list(map(str, table[name])) == list(map(str, ids))
            if repeats_ids or (name in self.withheld and not is_wide):
                hidden.append(name)
        # The view from `dependence` does not name its feature.
        is_dependence = "feature" not in table and {"value", *_OURS} <= table.keys()
        return hidden + ["value", "level"] * (is_dependence and not self.has_values(table))

    def _is_within(self, cell: object) -> bool:
        """Whether a nested cell tells a withheld value, as one from `expr.reasons` may."""
        if isinstance(cell, dict):
            told = any(self.hides(cell[name]) for name, _ in telling(cell))
            return told or self._is_within(list(cell.values()))
        return isinstance(cell, list) and any(map(self._is_within, cell))


def telling(columns: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each column that tells a feature's values, after the one that names the feature."""
    if any(name in columns for name in _OURS):
        for name, told in _TELLING.items():
            yield from ((name, column) for column in told if name in columns and column in columns)


def withhold(frame: pl.LazyFrame, hides: Callable[[pl.Expr], pl.Expr]) -> pl.LazyFrame:
    """The same lines, with one level in place of the values of each feature that it `hides`."""
    schema = frame.collect_schema()
    plain = [name for name, dtype in schema.items() if not (dtype.is_nested() or dtype.is_object())]

    def concealed(name: str, column: str) -> pl.Expr:
        feature, text = (pl.col(of).cast(pl.String) for of in (name, column))
        shown, mark = ~hides(feature).fill_null(False), pl.lit(WITHHELD)
        if column == "condition":  # LIME spells the value beside the name, and a word alone.
            shown, mark = shown | (text == feature), feature + f" = {WITHHELD}"
        elif not column.endswith("level"):
            return pl.when(shown).then(column)
        text = pl.when(shown).then(text).otherwise(mark)
        return text if schema[column] == pl.String else text.cast(LABEL)

    return frame.with_columns(concealed(*pair) for pair in telling(plain))
