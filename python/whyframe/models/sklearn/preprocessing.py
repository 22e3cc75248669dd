"""Applies a Pipeline's fitted, column-wise steps to Polars rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.compose import ColumnTransformer

from whyframe.columns.feature import Feature, Features
from whyframe.columns.series import distinct_values, take
from whyframe.columns.sparse import dense_columns
from whyframe.columns.storage import Form
from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError, listing
from whyframe.models.estimator_input import EstimatorInput
from whyframe.models.parts import fitted_width
from whyframe.models.sklearn import private
from whyframe.models.sklearn.mixing import ENOUGH_ROWS, check_columns_apart
from whyframe.models.sklearn.private import Unreadable
from whyframe.models.sklearn.steps import Origin, Tracer, branches, is_passthrough, split_pipeline
from whyframe.models.snapshots import deep_snapshot

#: The size of one call to a step.
_MOST_CELLS, _MOST_ROWS = 1 << 22, 1 << 16
#: With fewer rows, transforming all of them is quicker than finding their distinct values.
_MANY_ROWS = 2048


@dataclass(frozen=True)
class Branch:
    """Steps that turn some raw columns into a run of transformed ones."""

    steps: Sequence[Any]
    features: Sequence[int]
    outputs: range
    #: The first step takes one column as a vector, not as a table.
    vector: bool = False
    #: Whether a ColumnTransformer stacks the result as a sparse matrix; None if none stacks it.
    stacked_sparse: bool | None = None

    def transform(self, table: Any) -> Any:
        if self.vector:
            table = private.first_column(table)
        for step in self.steps:
            table = step.transform(table)
        if self.stacked_sparse and not sparse.issparse(table):
            return sparse.csr_array(np.asarray(table, np.float64))
        return table


@dataclass(frozen=True)
class Preprocessing:
    """The steps themselves do the arithmetic, so every value is the one that the model gets."""

    input: EstimatorInput
    #: All the steps as one branch, and the same in independent branches where that is possible.
    whole: Branch
    branches: Sequence[Branch]
    #: One for each transformed column.
    origins: Sequence[Origin]
    tracer: Tracer
    #: The transformed columns that `encode` gives, in ascending order.
    wanted: Sequence[int]
    #: What the last step makes of an entry that a sparse matrix omits.
    absent: float = 0.0
    #: Holds True once mixed rows have confirmed what the trusted steps say.
    _confirmed: list[bool] = field(default_factory=list, init=False, compare=False)

    @staticmethod
    def of(pipeline: Any, width: int) -> "Preprocessing":
        """`width` is the number of columns that the steps make. Raises `Unreadable`."""
        steps, final = split_pipeline(pipeline)
        steps, count = list(map(deep_snapshot, steps)), fitted_width(pipeline)
        if count is None:
            raise Unreadable(
                f"The Pipeline's {type(steps[0]).__name__} does not say which columns it takes, so "
                "the Pipeline is a black box. Put that step in a ColumnTransformer, or explain the "
                "last step on the transformed columns."
            )
        tracer, input = Tracer(), EstimatorInput.of(pipeline, skipped=final)
        raw = [Origin(at, intact=True) for at in range(count)]
        origins = tracer.chain(steps, raw, width, input.names)
        whole = Branch(steps, range(count), range(width))
        return Preprocessing(input, whole, _split(whole), origins, tracer, range(width))

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        features = (self.origins[at].feature for at in self.wanted)
        return [() if feature is None else (feature,) for feature in features]

    def features(self) -> list[Feature]:
        return self.tracer.features(self.whole.steps[0], len(self.whole.features))

    def given(self, features: Features, form: Form | None) -> "Preprocessing":
        return replace(self, input=self.input.given(features, form))

    def transform(self, rows: pl.DataFrame) -> Any:
        """The table that the last step gets, made just as the Pipeline makes it."""
        with _naming(rows):
            return self.input.call(self._transform_all, rows)

    def encode(self, rows: pl.DataFrame) -> list[pl.Series]:
        columns, wanted = self._columns(rows), np.asarray(self.wanted, int)
        found = []
        for branch in self.branches:
            start, stop = np.searchsorted(wanted, [branch.outputs.start, branch.outputs.stop])
            found += self._encode(branch, columns, wanted[start:stop].tolist())
        return found

    def matrices(self, rows: pl.DataFrame) -> Iterator[tuple[int, int, Any]]:
        """Blocks of all transformed columns, dense or sparse, after their first row and column."""
        columns = self._columns(rows)
        for branch in self.branches:
            inputs = pl.DataFrame([columns[at] for at in branch.features])
            for start, block in self._blocks(branch, inputs):
                matrix = block if sparse.issparse(block) else np.asarray(block, np.float64)
                yield start, branch.outputs.start, matrix

    def _transform_all(self, table: Any) -> Any:
        block = self.whole.transform(table)
        if (width := np.shape(block)[1:]) != (len(self.whole.outputs),):
            raise ValueError(f"its steps give {width} columns, not {len(self.whole.outputs)}")
        return block

    def _columns(self, rows: pl.DataFrame) -> list[pl.Series]:
        if rows.height:  # Only all the steps together show which kind of table they take.
            with _naming(rows):
                self.input.settle(self._transform_all, rows)
        if self.tracer.trusted and not self._confirmed and rows.height > 1:
            self._confirm(rows)
        return rows.get_columns()

    def _confirm(self, rows: pl.DataFrame) -> None:
        def transform(mixed: pl.DataFrame) -> list[pl.Series]:
            return block_columns(self.transform(mixed), list(self.wanted), self.absent)

        check_columns_apart(transform, rows, self.sources, self.tracer.trusted)
        if rows.height >= ENOUGH_ROWS:
            self._confirmed.append(True)

    def _encode(
        self, branch: Branch, columns: Sequence[pl.Series], wanted: list[int]
    ) -> list[pl.Series]:
        places = [at - branch.outputs.start for at in wanted]
        inputs = [columns[at] for at in branch.features]
        form = self.input.form
        is_sparse = form is not None and form.container == "sparse"
        if not branch.steps and not is_sparse and not (branch.stacked_sparse and self.absent):
            return [self.input.plain(branch.features[place], inputs[place]) for place in places]
        height = len(inputs[0])
        if (
            height < _MANY_ROWS
            or self.tracer.labelled.keys().isdisjoint(branch.features)
            or any(column.dtype == pl.Object or 4 * column.n_unique() > height for column in inputs)
        ):
            return self._transform(branch, inputs, places)

        # Each output depends on one column, so it is enough to transform each value once.
        distinct, positions = zip(*map(distinct_values, inputs), strict=True)
        lines = np.arange(max(map(len, distinct)))
        pairs = zip(distinct, inputs, strict=True)
        padded = [take(values, lines % len(values)).alias(raw.name) for values, raw in pairs]
        tables = self._transform(branch, padded, places)
        lookup = dict(zip(branch.features, positions, strict=True))
        features = (self.origins[at].feature for at in wanted)
        return [
            take(_narrowed(table), positions[0] if feature is None else lookup[feature])
            for table, feature in zip(tables, features, strict=True)
        ]

    def _transform(
        self, branch: Branch, columns: Sequence[pl.Series], places: list[int]
    ) -> list[pl.Series]:
        absent = 0.0 if branch.stacked_sparse is False else self.absent
        blocks = self._blocks(branch, pl.DataFrame(columns))
        parts = [block_columns(block, places, absent) for _, block in blocks]
        if len(parts) < 2:
            return parts[0] if parts else [pl.Series(dtype=pl.Float64) for _ in places]
        return [_joined(pieces) for pieces in zip(*parts, strict=True)]

    def _blocks(self, branch: Branch, rows: pl.DataFrame) -> Iterator[tuple[int, Any]]:
        start, size = 0, min(_MOST_CELLS // self.tracer.widest + 1, _MOST_ROWS)
        while start < rows.height:
            with _naming(rows):
                block = branch.transform(self.input.table(rows.slice(start, size), branch.features))
            yield start, block
            start += size
            if sparse.issparse(block):
                size = _MOST_ROWS


@contextmanager
def _naming(rows: pl.DataFrame) -> Iterator[None]:
    try:
        yield
    except WhyframeError:
        raise
    except Exception as error:  # The user's own steps can raise anything.
        raise WhyframeError(
            f"The Pipeline cannot transform the columns {listing(rows.columns)}: "
            f"{str(error).strip().rstrip('.')[:400]}. Give it values and types like those that it "
            "was fitted on."
        ) from error


def _split(whole: Branch) -> list[Branch]:
    """A lone ColumnTransformer runs branch by branch, which spares passthrough columns a copy."""
    step, *rest = whole.steps
    if rest or type(step) is not ColumnTransformer or step.transformer_weights:
        return [whole]
    return [
        Branch(
            [] if is_passthrough(transformer) else [transformer],
            positions,
            whole.outputs[step.output_indices_[name]],
            vector,
            bool(step.sparse_output_),
        )
        for name, transformer, positions, vector in branches(step)
    ]


def block_columns(block: Any, places: list[int], absent: float) -> list[pl.Series]:
    if not places:
        return []
    if sparse.issparse(block):
        return dense_columns(block.tocsr()[:, places], absent)
    if not hasattr(block, "iloc"):
        return as_frame(block[:, places]).get_columns()
    chosen = block.iloc[:, places]
    for at, dtype in enumerate(chosen.dtypes):
        # An imputer may have added an unused "Missing" to a category of numbers.
        if dtype.name == "category" and dtype.categories.inferred_type.startswith("mixed"):
            chosen = chosen.copy(deep=False)
            chosen.isetitem(at, chosen.iloc[:, at].cat.remove_unused_categories())
    return as_frame(chosen).get_columns()


def _joined(pieces: Sequence[pl.Series]) -> pl.Series:
    """Blocks can differ in type: one with a gap has floats where another has integers."""
    frames = [piece.to_frame("") for piece in pieces]
    return pl.concat(frames, how="vertical_relaxed", rechunk=False).to_series()


def _narrowed(column: pl.Series) -> pl.Series:
    """Bytes in place of floats, where they hold the same numbers, as one-hot columns do."""
    if column.dtype.is_float():
        values = column.to_numpy()
        if np.isin(values, (0, 1)).all():
            return pl.Series(values.astype(np.uint8))
    return column
