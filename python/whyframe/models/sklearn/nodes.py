"""scikit-learn's two layouts of a tree: `tree_`, and a histogram booster's predictors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from whyframe.arrays import Integers
from whyframe.models.sklearn import private
from whyframe.models.trees import Tree

#: The `split_kind` of a hashed split. 0 is a threshold and 1 a bitset.
_HASHED = 2


def cart_tree(
    estimator: Any,
    value: ArrayLike,
    levels: Mapping[int, int],
    output: int = 0,
    features: Integers | None = None,
) -> Tree:
    """`levels` counts each categorical feature's codes. `features` are those the tree was given."""
    nodes = private.nodes(estimator)
    inputs = nodes["feature"] if features is None else features[nodes["feature"].clip(0)]
    sets = {}
    if levels:
        splits = np.flatnonzero((nodes["left_child"] >= 0) & (nodes["split_kind"] != 0))
        for at, node in zip(splits.tolist(), nodes[splits], strict=True):
            words, count = node["left_cat_bitset"], levels[int(inputs[at])]
            hashed = node["split_kind"] == _HASHED
            sets[at] = _hashed_codes(words[0], count) if hashed else _listed_codes(words)
    return Tree(
        left=nodes["left_child"],
        right=nodes["right_child"],
        input=inputs,
        threshold=nodes["threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["weighted_n_node_samples"],
        value=value,
        output=output,
        sets=sets,
    )


def histogram_tree(predictor: Any, output: int, features: Integers) -> Tree:
    """`features` holds the user's column for each of the tree's own."""
    nodes, bitsets = predictor.nodes, predictor.raw_left_cat_bitsets
    splits = np.flatnonzero((nodes["is_categorical"] == 1) & (nodes["is_leaf"] == 0))
    return Tree(
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        right=nodes["right"],
        input=features[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        missing_left=nodes["missing_go_to_left"],
        cover=nodes["count"],
        value=nodes["value"],
        output=output,
        sets={at: _listed_codes(bitsets[nodes["bitset_idx"][at]]) for at in splits.tolist()},
    )


def _listed_codes(words: NDArray[np.uint32]) -> list[int]:
    bits = np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little")
    codes: list[int] = np.flatnonzero(bits).tolist()
    return codes


def _hashed_codes(seed: np.uint32, count: int) -> list[int]:
    """An extra tree sends a code left if the lowbias32 hash of it, with a seed, is odd."""
    mixed = np.arange(count, dtype=np.uint32) ^ seed
    for shift, multiplier in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
        mixed = (mixed ^ mixed >> np.uint32(shift)) * np.uint32(multiplier)
    codes: list[int] = np.flatnonzero(mixed & 1).tolist()
    return codes
