"""What the LightGBM and XGBoost readers share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe.arrays import Floats, Integers
from whyframe.errors import WhyframeError, listing
from whyframe.models import links
from whyframe.models.coding import Levels, label_text
from whyframe.models.links import Link
from whyframe.models.model import Hints

Labels = tuple[Any, ...]
Flags = NDArray[np.bool_]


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


def check_plain(estimator: object, library: str) -> None:
    """Refuse a subclass that changes how predictions are made, since its trees do not say how."""
    for name in ("predict", "predict_proba"):
        owner = next((kind for kind in type(estimator).__mro__ if name in vars(kind)), None)
        if owner is not None and owner.__module__.partition(".")[0] != library:
            raise WhyframeError(
                f"{owner.__name__} has its own {name} method, so its trees alone may not give its "
                "predictions. Pass its booster to explain the trees, or a function of a frame, "
                "with a background, to explain the whole."
            )


def class_labels(classes: Any, width: int) -> tuple[str, ...] | None:
    return tuple(map(label_text, classes)) if len(classes) == max(width, 2) else None


def as_probability(link: Link) -> Link:
    """Whatever its objective, a classifier offers its predictions as probabilities."""
    if link.response_unit != "prediction":
        return link
    return links.PROBABILITY if link.is_identity else replace(link, response_unit="probability")


def check_connected(left: Integers, right: Integers, bounds: Integers, live: Flags) -> None:
    """Every live node but a root is some split's child, once, so no branch is silently lost.

    The arrays hold all the trees end to end, and `bounds` says where each starts.
    """
    splits = np.flatnonzero(live & (left >= 0))
    sizes = np.diff(bounds)
    children = np.stack([left[splits], right[splits]])
    inside = (children > 0) & (children < np.repeat(sizes, sizes)[splits])
    require(inside.all() and sizes.all(), "a tree's nodes do not join up")
    reached = np.append(children + np.repeat(bounds[:-1], sizes)[splits], bounds[:-1])
    require((np.bincount(reached, minlength=len(left)) == live).all(), "a tree has loose nodes")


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
