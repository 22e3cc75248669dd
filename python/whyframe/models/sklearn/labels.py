"""The labels that scikit-learn's encoders record."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyframe.columns.coding import Levels
from whyframe.columns.series import is_gap, object_text


def levels_of(categories: NDArray[Any], unseen: float | None = math.nan) -> Levels:
    """From one entry of `categories_`. None comes after the labels and has a code; NaN has none."""
    cells = list(categories) if categories.dtype.kind in "mM" else categories.tolist()
    labels = [
        cell if isinstance(cell, Real | np.bool_) else object_text(cell)
        for cell in cells
        if not is_gap(cell)
    ]
    null = len(labels) if any(cell is None for cell in cells) else math.nan
    return Levels(labels, unseen, null, "labels")
