"""CatBoost models and their files. Only a model object needs the library."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.errors import WhyframeError, listing
from whyframe.models import black_box
from whyframe.models.boosters import Traits, check_overrides, not_fitted, require
from whyframe.models.catboost import cbm, exported
from whyframe.models.catboost.assembly import Layout, assemble
from whyframe.models.catboost.encoding import Hashes, StatisticsEncoder
from whyframe.models.catboost.losses import objective_of
from whyframe.models.catboost.saved import TextFeatures
from whyframe.models.check import Reference
from whyframe.models.model import Model, ReadOptions
from whyframe.models.subclasses import follow_overrides, overriding
from whyframe.models.trees import TreeModel


def read(source: Any, options: ReadOptions) -> Model:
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
        model, layout = _read(content, options)
    except TextFeatures as found:
        if options.columns is None:
            raise _refusal(found, "pass a background") from None
        return black_box.read(source, options, reason=_reason(found))
    model.reference = _Reference(overriding(source, "catboost"), content, layout)
    return follow_overrides(source, "catboost", model, options)


def traits(source: Any) -> Traits:
    return Traits(objective_of(str(source.get_all_params().get("loss_function"))))


def read_file(content: bytes, options: ReadOptions) -> Model:
    try:
        return _read(content, options)[0]
    except TextFeatures as found:
        raise _refusal(found, "load it with catboost, and pass it with a background") from None


def _read(content: bytes, options: ReadOptions) -> tuple[TreeModel, Layout]:
    # The ensemble refuses what a damaged file makes infinite, so NumPy need not warn of it.
    with np.errstate(all="ignore"):
        layout = Layout((cbm if content.startswith(cbm.MAGIC) else exported).parse(content))
        return assemble(layout, options), layout


def _reason(found: TextFeatures) -> str:
    return f"The CatBoost model has the text or embedding features {listing(found.args)}."


def _refusal(found: TextFeatures, remedy: str) -> WhyframeError:
    return WhyframeError(
        f"{_reason(found)} It cannot be read as trees. Fit it without text_features and "
        f"embedding_features or, to explain it as a black box, {remedy}."
    )


@dataclass(frozen=True)
class _Reference(Reference):
    """From the model as it was when read, since the user's object may be fitted again."""

    #: The user's object, if it has methods of its own.
    source: object
    content: bytes
    layout: Layout

    def of_table(self, table: Any, encoder: StatisticsEncoder) -> Floats:
        places = self.layout.places
        require(all(position == place for position, place in places.items()), "some were dropped")
        return self._scores(table)

    def of_rows(self, rows: pl.DataFrame, encoder: StatisticsEncoder) -> Floats:
        layout = self.layout
        table = np.zeros((rows.height, max(layout.places) + 1), object)
        for position in layout.columns:
            place = layout.places[position]
            column, coding = rows.to_series(place), encoder.codings[place]
            if isinstance(coding, Hashes):
                table[:, position] = coding.text(column).to_list()
            else:
                table[:, position] = coding.encode(column).cast(pl.Float64).to_numpy()
        return self._scores(table)

    def _scores(self, table: Any) -> Floats:
        import catboost

        saved = self.layout.saved
        categorical = [feature.position for feature in saved.categoricals.values()]
        model = catboost.CatBoost().load_model(blob=self.content)
        pool = catboost.Pool(table, cat_features=categorical, thread_count=1)
        scores: Floats = model.predict(pool, prediction_type="RawFormulaVal", thread_count=1)
        check_overrides(self.source, "catboost", lambda: pool)
        if scores.ndim == 2 and scores.shape[1] > len(saved.bias):
            # CatBoost pads the outputs with the classes that were declared but never seen.
            return scores[:, np.isfinite(scores[0])]
        return scores
