"""CatBoost models and their files. Only a model object needs the library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.errors import WhyframeError, listing
from whyframe.models import black_box
from whyframe.models.boosters import check_overrides, not_fitted
from whyframe.models.catboost import cbm, exported
from whyframe.models.catboost.assembly import Layout, assemble
from whyframe.models.catboost.encoding import Hashes, StatisticsEncoder
from whyframe.models.catboost.saved import TextFeatures
from whyframe.models.model import Model, ReadOptions
from whyframe.models.trees import Reference, TreeModel


def read(source: Any, hints: ReadOptions) -> Model:
    if not hasattr(source, "is_fitted"):
        raise WhyframeError(
            f"A {type(source).__name__} is not a CatBoost model. Pass a fitted one, or the path "
            "of a saved one."
        )
    if not source.is_fitted():
        raise not_fitted(source)
    # These are the bytes of a .cbm file, which CatBoost's pickles hold too.
    content = bytes(source._serialize_model())
    try:
        model, layout = _read(content, hints)
    except TextFeatures as found:
        if hints.background is None:
            raise _refusal(found, "pass a background") from None
        return black_box.read(source, hints, reason=_reason(found))
    if isinstance(model.encoder, StatisticsEncoder):
        model.reference = Reference(_OwnPrediction(source, content, layout, model.encoder))
    return model


def read_file(content: bytes, hints: ReadOptions) -> Model:
    try:
        return _read(content, hints)[0]
    except TextFeatures as found:
        raise _refusal(found, "load it with catboost, and pass it with a background") from None


def _read(content: bytes, hints: ReadOptions) -> tuple[TreeModel, Layout]:
    # The ensemble refuses what a damaged file makes infinite, so NumPy need not warn of it.
    with np.errstate(all="ignore"):
        layout = Layout((cbm if content.startswith(cbm.MAGIC) else exported).parse(content))
        return assemble(layout, hints), layout


def _reason(found: TextFeatures) -> str:
    return f"The CatBoost model has the text or embedding features {listing(found.args)}."


def _refusal(found: TextFeatures, remedy: str) -> WhyframeError:
    return WhyframeError(
        f"{_reason(found)} It cannot be read as trees. Fit it without text_features and "
        f"embedding_features or, to explain it as a black box, {remedy}."
    )


@dataclass(frozen=True)
class _OwnPrediction:
    """From the model as it was when read, since the user's object may be fitted again."""

    source: object
    content: bytes
    layout: Layout
    encoder: StatisticsEncoder

    def __call__(self, rows: pl.DataFrame, columns: Sequence[pl.Series]) -> Floats:
        import catboost

        layout, saved = self.layout, self.layout.saved
        categorical = [own.position for own in saved.categoricals.values()]
        table = np.zeros((rows.height, max(layout.places) + 1), object)
        for position, column in layout.columns.items():
            place = layout.places[position]
            if isinstance(coding := self.encoder.codings[place], Hashes):
                table[:, position] = coding.text(rows.to_series(place)).to_list()
            else:
                table[:, position] = columns[column].cast(pl.Float64).to_numpy()
        model = catboost.CatBoost().load_model(blob=self.content)
        pool = catboost.Pool(table, cat_features=categorical, thread_count=1)
        check_overrides(self.source, "catboost", lambda: pool)
        scores: Floats = model.predict(pool, prediction_type="RawFormulaVal", thread_count=1)
        if scores.ndim == 2 and scores.shape[1] > len(saved.bias):
            # CatBoost pads the outputs with the classes that were declared but never seen.
            return scores[:, np.isfinite(scores[0])]
        return scores
