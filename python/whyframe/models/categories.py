"""Reads `categories=`: the labels of the columns that a model was fitted on as codes."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from whyframe.columns.feature import Features
from whyframe.errors import WhyframeError, listing
from whyframe.models.model import Labels


def by_position(categories: Mapping[str, Any] | None, features: Features) -> dict[int, Labels]:
    """A training schema may hold other columns, such as the target. Labels must find their own."""
    if not isinstance(categories, Mapping | None):
        raise WhyframeError("categories= must map each column to its labels, or be a schema.")
    categories = categories or {}
    is_schema = isinstance(categories, pl.Schema) or not all(map(_has_labels, categories.values()))
    found = {}
    for name, given in categories.items():
        labels = _labels(name, given) if _has_labels(given) else None
        if features.names is None:
            if labels is not None:
                raise WhyframeError(
                    "categories= names columns, but the model was fitted without column names. "
                    "Name the model's columns, in order, with features=."
                )
        elif (position := features.position(name)) is None:
            if not is_schema:
                raise WhyframeError(
                    f"categories= names {name!r}, but the model's features are "
                    f"{listing(features.names)}. Use one of those names."
                )
        elif labels is not None:
            found[position] = labels
        elif given == pl.Categorical:
            raise WhyframeError(
                f"categories= gives Categorical for {name!r}, whose codes differ from one process "
                "to the next. Give an Enum, or the labels in the order of the codes used in "
                "fitting."
            )
    return found


def _has_labels(given: object) -> bool:
    is_dtype = isinstance(given, pl.DataType | pl.datatypes.DataTypeClass)
    return isinstance(given, pl.Enum) or not is_dtype


def _labels(name: str, given: Any) -> Labels:
    if isinstance(given, pl.Enum):
        return tuple(given.categories)
    labels = tuple(given) if isinstance(given, Iterable) else ()
    if isinstance(given, str) or not 0 < len(set(labels)) == len(labels):
        raise WhyframeError(
            f"categories= needs a list of distinct labels for {name!r}, in code order."
        )
    return labels
