"""What the LightGBM and XGBoost readers share."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe import _native
from whyframe.arrays import Floats, Integers
from whyframe.columns.coding import Levels
from whyframe.columns.series import label_text
from whyframe.errors import WhyframeError, listing
from whyframe.libraries import home_of
from whyframe.models import links
from whyframe.models.links import Link
from whyframe.models.model import ReadOptions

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


def overrides(source: object, library: str) -> dict[str, Callable[..., Any]]:
    """The library's own version of each predicting method that the user has replaced."""
    stock = next(kind for kind in type(source).__mro__ if home_of(kind) == library)
    methods = {name: getattr(stock, name, None) for name in ("predict", "predict_proba")}
    return {
        name: method
        for name, method in methods.items()
        if method and (name in vars(source) or getattr(type(source), name) is not method)
    }


def check_overrides(source: object, library: str, table: Callable[[], object]) -> None:
    """Refuse a subclass whose predictions are not those of its trees."""
    for name, stock in overrides(source, library).items():
        refusal = WhyframeError(
            f"This {type(source).__name__} has its own {name} method, which does not give what its "
            "trees give, so an explanation would be wrong. Explain its booster or, with a "
            "background, a function of a frame."
        )
        try:
            with warnings.catch_warnings(action="ignore"):
                theirs, plain = getattr(source, name)(table()), stock(source, table())
                same = np.array_equal(np.ravel(theirs), np.ravel(plain))
        except Exception as error:  # The user's method can raise anything.
            raise refusal from error
        if not same:
            raise refusal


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
    hints: ReadOptions, names: Sequence[str] | None, underscores: bool = False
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
    return np.ascontiguousarray(_native.stack(columns).reshape(len(columns), -1).T)
