"""What a saved CatBoost model holds, whichever format it came in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyframe.arrays import Floats, Integers
from whyframe.models.catboost.statistics import Statistic

#: CatBoost's own limit for an oblivious tree.
_DEEPEST = 16


@dataclass(frozen=True)
class Feature:
    #: Its place among all the columns of fitting.
    position: int
    name: str
    #: The borders of a numeric feature, or the hashes that one-hot splits ask for.
    cuts: NDArray[Any] = field(default_factory=lambda: np.empty(0))
    #: A missing number is above every border.
    missing_high: bool = False


@dataclass(frozen=True)
class Shape:
    """A tree, with an entry a node. Children follow their parent, and `left` is -1 at a leaf."""

    #: A place among all the cuts: the numbers', then the categoricals', then the statistics'.
    split: Integers
    left: Integers
    right: Integers
    cover: Floats
    #: (nodes, outputs)
    value: Floats


@dataclass(frozen=True)
class Saved:
    """Features go by their index among those of their kind, as statistics refer to them."""

    numbers: Mapping[int, Feature]
    categoricals: Mapping[int, Feature]
    statistics: Sequence[Statistic]
    trees: Sequence[Shape]
    scale: float
    #: One for each output.
    bias: Sequence[float]
    #: The training options and the classes' labels.
    params: Mapping[str, Any]
    class_params: Mapping[str, Any]
    #: The probability above which the second of two classes is predicted, if one was set.
    threshold: str | None


class TextFeatures(Exception):
    """The model reads text or embedding features, named in `args`, whose workings are not read."""


def oblivious(splits: Integers, values: Floats, weights: Floats) -> Shape:
    """Bit k of a leaf's number is the outcome of split k, so the last split is the root."""
    if len(splits) > _DEEPEST or not len(values) == len(weights) == 1 << len(splits):
        raise ValueError("a tree's leaves do not match its depth")
    covers, alive = [weights], [(weights != 0) | values.any(axis=1)]
    for _ in splits:
        covers.append(covers[-1][::2] + covers[-1][1::2])
        alive.append(alive[-1][::2] | alive[-1][1::2])
    # Most of a deep tree is never reached and worth nothing. Each such branch becomes one leaf.
    inner = len(weights) - 1
    is_split = np.concatenate(alive[::-1])
    is_split[inner:] = False
    nodes = np.flatnonzero(np.concatenate([[True], is_split[:inner].repeat(2)]))
    left = np.where(is_split, 2 * is_split.cumsum() - 1, -1)[nodes]
    split = np.concatenate([splits[::-1], [0]]).repeat(1 << np.arange(len(splits) + 1))
    value = np.concatenate([np.zeros((inner, values.shape[1])), values])
    return Shape(split[nodes], left, left + 1, np.concatenate(covers[::-1])[nodes], value[nodes])


def linked(
    split: Integers, left: Integers, right: Integers, values: Floats, weights: Floats
) -> Shape:
    """A Depthwise or Lossguide tree. `values` and `weights` count at its leaves only."""
    cover = weights.tolist()
    for node, (low, high) in reversed(
        list(enumerate(zip(left.tolist(), right.tolist(), strict=True)))
    ):
        if low >= 0:
            cover[node] = cover[low] + cover[high]
    return Shape(split, left, right, np.array(cover), values)
