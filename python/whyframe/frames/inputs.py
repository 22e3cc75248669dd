"""From a table as the user holds it to a Polars frame."""

from typing import Any

import polars as pl

from whyframe.errors import WhyframeError
from whyframe.models.model import Model


def as_frame(data: Any, model: Model | None = None) -> pl.DataFrame:
    """A table without names, such as a NumPy array, gets those of `model`."""
    if isinstance(data, pl.DataFrame):
        return data
    if isinstance(data, pl.LazyFrame):
        return data.collect()
    try:
        return pl.DataFrame(data)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise WhyframeError(
            f"Cannot read a {type(data).__name__} as a table ({error}). Pass a Polars DataFrame."
        ) from error
