"""A tree model behind column-wise steps, seen from the raw columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from numpy.typing import ArrayLike
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin

from whyframe.caching import cached_property
from whyframe.columns.coding import Codes, Levels
from whyframe.models.sklearn.preprocessing import Preprocessing
from whyframe.models.sklearn.steps import SCALERS, branches
from whyframe.models.trees import ColumnEncoder, Encoder, Reference, TreeModel


@dataclass(frozen=True)
class PipelineEncoder(Encoder):
    """The steps, then the last step's own reading of their output."""

    preprocessing: Preprocessing
    last: Encoder
    #: The last step's names for its columns, if it has any.
    names: Sequence[str] | None

    @cached_property
    def sources(self) -> Sequence[tuple[int, ...]]:
        return self._traced(self.last.sources)

    @property
    def credited(self) -> Sequence[tuple[int, ...]]:
        return self._traced(self.last.credited)

    def _traced(self, sources: Sequence[tuple[int, ...]]) -> list[tuple[int, ...]]:
        raw = self.preprocessing.sources
        return [tuple(sorted({feature for at in own for feature in raw[at]})) for own in sources]

    def transformed(self, rows: pl.DataFrame) -> pl.DataFrame:
        columns = self.preprocessing.encode(rows)
        names = self.names or [str(at) for at in range(len(columns))]
        return pl.DataFrame(dict(zip(names, columns, strict=True)))

    def encode(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        if not isinstance(self.last, ColumnEncoder):
            return self.last.encode(self.transformed(rows))
        # Under the raw column's name, which is the one to give in an error.
        names, columns = rows.columns, self.preprocessing.encode(rows)
        return [
            coding.encode(column.alias(names[own[0]]) if own else column)
            for coding, column, own in zip(self.last.codings, columns, self.sources, strict=True)
        ]

    def shown(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return self.preprocessing.shown(rows)

    def text_features(self) -> frozenset[int]:
        return self.preprocessing.text_features()


def read(pipeline: Any, steps: Sequence[Any], last: TreeModel) -> TreeModel:
    """`last` is the model of the final step, on the transformed columns."""
    preprocessing = Preprocessing.of(pipeline, steps, last.feature_count)
    preprocessing = replace(preprocessing, absent=last.absent or 0.0)
    _note_labels(preprocessing, last)
    encoder, inputs = PipelineEncoder(preprocessing, last.encoder, last.features), last.inputs
    reference = _reference(replace(encoder, preprocessing=preprocessing.unsplit()), last.reference)

    if isinstance(last.encoder, ColumnEncoder):
        # Of thousands of indicators or words, trees tend to use a few. Only those are made.
        used = {0}.union(*(tree.input[tree.left >= 0].tolist() for tree in last.trees))
        wanted = sorted({inputs[at].column for at in used if at < len(inputs)} or {0})
        places = {column: place for place, column in enumerate(wanted)}
        inputs = [replace(own, column=places.get(own.column, 0)) for own in inputs]
        codings = ColumnEncoder([last.encoder.codings[column] for column in wanted])
        encoder = PipelineEncoder(replace(preprocessing, wanted=wanted), codings, None)

    keeps_gaps = all(isinstance(step, (*SCALERS, SelectorMixin)) for step in steps)
    return replace(
        last,
        features=preprocessing.form.names,
        feature_count=len(preprocessing.whole.features),
        underscores=False,
        optional=dropped_columns(steps[0], preprocessing.form.names or ()),
        absent=last.absent if keeps_gaps or last.absent == 0 else None,
        inputs=inputs,
        encoder=encoder,
        reference=reference,
    )


def dropped_columns(first: Any, names: Sequence[str]) -> frozenset[str]:
    """The columns that a leading ColumnTransformer does without, such as an id or the target."""
    if type(first) is not ColumnTransformer:
        return frozenset()
    read = {at for _, _, positions, _ in branches(first) for at in positions}
    return frozenset(name for at, name in enumerate(names) if at not in read)


def _note_labels(preprocessing: Preprocessing, last: TreeModel) -> None:
    """Raw columns may pass through to a last step that reads them as categories."""
    tracer, textual = preprocessing.tracer, last.text_features()
    codings = last.encoder.codings if isinstance(last.encoder, ColumnEncoder) else ()
    labelled = {at for at, coding in enumerate(codings) if isinstance(coding, Levels | Codes)}
    for at in labelled | textual:
        origin = preprocessing.origins[at]
        if origin.intact and origin.feature is not None:
            tracer.categorical.add(origin.feature)
            if at in textual:
                tracer.textual.add(origin.feature)


def _reference(unsplit: PipelineEncoder, last: Reference | None) -> Reference | None:
    if last is None:
        return None

    def predict(rows: pl.DataFrame, _: Sequence[pl.Series]) -> ArrayLike:
        transformed = unsplit.transformed(rows)
        return last.predict(transformed, unsplit.last.encode(transformed))

    return replace(last, predict=predict)
