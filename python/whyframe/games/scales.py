"""The two scales on which a model is explained: its margin, and what follows its link."""

from typing import Literal

import polars as pl

from whyframe.arrays import Floats
from whyframe.models.model import Model
from whyframe.progress import Advance

Scale = Literal["raw", "response"]


def scores_on(
    model: Model, scale: Scale, rows: pl.DataFrame, advance: Advance | None = None
) -> Floats:
    """A line for each of the model's own outputs."""
    return model.predict(rows, advance) if scale == "raw" else model.predict_response(rows, advance)


def unit_on(model: Model, scale: Scale) -> str:
    return model.link.raw_unit if scale == "raw" else model.link.response_unit


def is_margin(model: Model, scale: Scale) -> bool:
    """Whether the scale is the raw one, on which trees add up."""
    return scale == "raw" or model.link.is_identity
