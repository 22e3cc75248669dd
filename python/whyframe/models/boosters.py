"""What the LightGBM and XGBoost readers share."""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.errors import WhyframeError, listing
from whyframe.models.coding import Levels, label_text
from whyframe.models.model import Hints, Model

Labels = tuple[Any, ...]


def require(condition: object, fault: str) -> None:
    """Stop reading a model that contradicts itself. `read_model` words the error."""
    if not condition:
        raise ValueError(fault)


def not_a_model(source: object, library: str) -> WhyframeError:
    return WhyframeError(
        f"A {type(source).__name__} is not a fitted {library} model. Pass a Booster, a fitted "
        "estimator, or the path of a saved model."
    )


def not_fitted(source: object) -> WhyframeError:
    return WhyframeError(f"This {type(source).__name__} is not fitted. Fit it first.")


def as_black_box(source: object, hints: Hints, reason: str) -> Model:
    """A model that is no sum of constant leaves can still be explained through its predictions."""
    model: Model = import_module("whyframe.models.black_box").read(source, hints, reason=reason)
    return model


def class_labels(estimator: Any, width: int) -> tuple[str, ...] | None:
    classes = getattr(estimator, "classes_", ())
    return tuple(map(label_text, classes)) if len(classes) == max(width, 2) else None


def given_labels(
    hints: Hints, names: Sequence[str] | None, underscores: bool = False
) -> dict[int, Labels]:
    """`categories=` by the position of each feature."""

    def spelled(name: str) -> str:
        return name.replace(" ", "_") if underscores and hints.features is None else name

    places = {name: at for at, name in enumerate(hints.features or names or ())}
    pairs = ((spelled(name), labels) for name, labels in hints.categories.items())
    return {places[name]: labels for name, labels in pairs if name in places}


def check_enough_labels(name: str, labels: Labels, highest_code: float) -> None:
    if highest_code >= len(labels):
        raise WhyframeError(
            f"categories= gives {len(labels)} labels for {name!r}, but the model was fitted on "
            f"codes up to {highest_code:.0f}. List a label for every code, counting from 0."
        )


def check_same_labels(name: str, given: Labels, recorded: Labels) -> None:
    if list(map(label_text, given)) != list(map(label_text, recorded)):
        raise WhyframeError(
            f"categories= gives {listing(given, 5)} for {name!r}, but the model recorded "
            f"{listing(recorded, 5)} when it was fitted. Leave that column out of categories=."
        )


def is_numbers(labels: Labels) -> bool:
    return not any(isinstance(label, str) for label in labels)


def recorded_levels(labels: Labels, unseen: float | None) -> Levels:
    """Levels that a model stored. A file's reader may well have made numbers of postcodes."""
    digits = all(
        isinstance(label, str) and re.fullmatch(r"-?[1-9]\d*|0", label) for label in labels
    )
    return Levels(labels, unseen, numbers="labels" if digits else None)


def as_matrix(columns: Sequence[pl.Series]) -> Floats:
    """Encoded columns side by side, with NaN for null."""
    return np.column_stack([column.cast(pl.Float64).to_numpy() for column in columns])
