"""LightGBM's text format, which is both its saved file and its quickest export."""

import json
import re
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyframe.arrays import Floats, Integers
from whyframe.caching import cached_property
from whyframe.models.boosters import check_connected, require
from whyframe.models.model import Labels
from whyframe.models.trees import Input, Tree

#: LightGBM reads any magnitude up to this as zero.
ZERO = float(np.float32(1e-35))
# The bits of `decision_type`. The upper two say which values are missing: none, zeros or NaN.
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_MISSING, _NAN_MISSING = 1, 2, 4, 8


class ModelText:
    """The parts of a model's text, checked against each other."""

    def __init__(self, text: str) -> None:
        body, end, self._footer = text.partition("\nend of trees\n")
        require(end, "the trees have no end")
        header, *blocks = body.split("\nTree=")
        self._header = _fields(header)
        self._trees = [_fields(block) for block in blocks]
        self.tree_count = len(blocks)
        self.n_outputs = int(self._header["num_tree_per_iteration"])
        self.feature_count = int(self._header["max_feature_idx"]) + 1
        #: The name and its options. A model fitted with a custom objective has none.
        self.objective = self._header.get("objective", "custom").split()
        #: For each feature: `[low:high]` if numeric, its codes if categorical, or `none`.
        self.infos = self._header["feature_infos"].split(" ")
        names = tuple(self._header["feature_names"].split(" "))
        unnamed = all(name == f"Column_{at}" for at, name in enumerate(names))
        self.names = None if unnamed else names

        require(len(set(names)) == len(names), "a feature's name is repeated")
        require(len(names) == len(self.infos) == self.feature_count, "features are missing")
        require(self.n_outputs == int(self._header["num_class"]) > 0, "outputs are missing")
        # Users delete `tree_sizes` to get round LightGBM's own trouble with line endings.
        sizes = self._header.get("tree_sizes")
        require(sizes is None or len(sizes.split()) == len(blocks), "trees are missing")
        numbered = all(block.startswith(f"{at}\n") for at, block in enumerate(blocks))
        require(numbered and len(blocks) % self.n_outputs == 0, "trees are missing")
        self.rounds = len(blocks) // self.n_outputs
        averaged = "average_output" in self._header
        require(averaged == (self._parameter("boosting") == "rf") or averaged, "rf is not averaged")
        #: A random forest predicts the mean of its rounds.
        self.divisor = self.rounds if averaged else 1
        self.linear = any(tree.get("is_linear", "0") != "0" for tree in self._trees)

    def _parameter(self, name: str) -> str:
        found = re.search(rf"\n\[{name}: (.*)\]\n", self._footer)
        return found[1] if found else ""

    def categorical(self) -> set[int]:
        """The features that were declared categorical. Only the parameters list unused ones."""
        declared = self._parameter("categorical_feature").split(",")
        used = {at for at, info in enumerate(self.infos) if info != "none" and info[0] != "["}
        unused = {at for at, info in enumerate(self.infos) if info == "none"}
        return used | (unused & {int(at) for at in declared if at.isdecimal()})

    def label_lists(self) -> list[Labels] | None:
        """The categories of each pandas `category` column, in column order but without names.

        None if the model was not fitted on pandas.
        """
        last = self._footer.rstrip().rpartition("\n")[2]
        if last in ("end of parameters", "end of parser"):  # Saved by another language.
            return None
        key, _, lists = last.partition(":")
        require(key == "pandas_categorical", "the last lines are missing")
        found = json.loads(lists)
        return None if found is None else [tuple(labels) for labels in found]

    def fractional(self) -> set[int]:
        """The features with a threshold that cannot lie midway between two whole numbers."""
        doubled = 2 * self._thresholds[np.isfinite(self._thresholds)]
        features = self._features[np.isfinite(self._thresholds)]
        return set(features[np.abs(doubled - doubled.round()) > 1e-6].tolist())

    def trees(self) -> tuple[list[Tree], list[Input]]:
        """All trees are converted at once. In each, the splits come first and then the leaves."""
        require(self.tree_count, "there are no trees")
        features, kinds = self._features, self._per_split("decision_type", np.int64)
        require(((features >= 0) & (features < self.feature_count)).all(), "a feature is unknown")
        require(((kinds >= 0) & (kinds < 12)).all(), "a kind of split is unknown")
        splits = self._splits
        bounds = np.concatenate([[0], np.cumsum(2 * splits + 1)])
        is_split = np.repeat(
            [True, False] * len(splits), np.column_stack([splits, splits + 1]).flat
        )

        def nodes(at_splits: Any, at_leaves: Any, dtype: type) -> NDArray[Any]:
            merged: NDArray[Any] = np.empty(len(is_split), dtype)
            merged[is_split], merged[~is_split] = at_splits, at_leaves
            return merged

        def children(key: str) -> Integers:
            child = self._per_split(key, np.int64)
            return nodes(np.where(child < 0, np.repeat(splits, splits) + ~child, child), -1, int)

        categorical = kinds & _CATEGORICAL > 0
        zero_missing = (kinds & _ZERO_MISSING > 0) & ~categorical
        # With no kind of missing value, NaN is compared as zero.
        has_default = kinds & (_ZERO_MISSING | _NAN_MISSING) > 0
        missing_left = np.where(has_default, kinds & _DEFAULT_LEFT > 0, self._thresholds >= 0)
        arrays = {
            "left": children("left_child"),
            "right": children("right_child"),
            "input": nodes(features + self.feature_count * zero_missing, 0, int),
            "threshold": nodes(_round_zeros(self._thresholds), 0, float),
            "missing_left": nodes(missing_left & ~categorical, False, bool),
            "cover": nodes(self._per_split("internal_count", float), self._leaf_counts(), float),
            "value": nodes(0, self._per_leaf("leaf_value") / self.divisor, float),
        }
        check_connected(arrays["left"], arrays["right"], bounds, np.ones_like(is_split))
        has_set, places = nodes(categorical, False, bool), nodes(self._thresholds, 0, float)
        trees = [
            Tree(
                **{name: array[start:stop] for name, array in arrays.items()},
                output=at % self.n_outputs,
                sets=_sets(self._trees[at], has_set[start:stop], places[start:stop]),
            )
            for at, (start, stop) in enumerate(pairwise(bounds.tolist()))
        ]
        inputs = [Input(column) for column in range(self.feature_count)]
        if zero_missing.any():
            inputs += [Input(column, missing=(-ZERO, ZERO)) for column in range(self.feature_count)]
        return trees, inputs

    @cached_property
    def _splits(self) -> Integers:
        return np.array([int(tree["num_leaves"]) - 1 for tree in self._trees], np.int64)

    @cached_property
    def _features(self) -> Integers:
        return self._per_split("split_feature", np.int64)

    @cached_property
    def _thresholds(self) -> Floats:
        return self._per_split("threshold", float)

    def _per_split(self, key: str, dtype: type) -> NDArray[Any]:
        return _numbers([tree[key] for tree in self._trees], self._splits, dtype)

    def _per_leaf(self, key: str) -> Floats:
        return _numbers([tree[key] for tree in self._trees], self._splits + 1, float)

    def _leaf_counts(self) -> Floats:
        # A tree of one leaf may have no count, and needs none.
        lines = [tree["leaf_count"] if tree["num_leaves"] != "1" else "1" for tree in self._trees]
        return _numbers(lines, self._splits + 1, float)


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _numbers(lines: list[str], counts: Integers, dtype: type) -> NDArray[Any]:
    """The numbers of one line from each tree, end to end."""
    found = [line.count(" ") + 1 if line else 0 for line in lines]
    require(found == counts.tolist(), "a tree has too few or too many numbers")
    joined = " ".join(filter(None, lines))
    if not joined:
        return np.empty(0, dtype)
    numbers: NDArray[Any] = np.loadtxt([joined], dtype, comments=None, delimiter=" ", ndmin=1)
    return numbers


def _round_zeros(thresholds: Floats) -> Floats:
    """Move thresholds so that everything that counts as zero falls on zero's side."""
    near = (thresholds >= -ZERO) & (thresholds < ZERO)
    return np.where(near, np.where(thresholds < 0, np.nextafter(-ZERO, -1), ZERO), thresholds)


def _sets(tree: dict[str, str], has_set: NDArray[np.bool_], places: Floats) -> dict[int, list[int]]:
    """The codes of each categorical split, whose threshold is its place among the bitsets."""
    if not has_set.any():
        return {}
    words = np.array(tree["cat_threshold"].split(" "), "<u4")
    ends = [32 * int(end) for end in tree["cat_boundaries"].split(" ")]
    require(ends == sorted(ends) and (ends[0], ends[-1]) == (0, 32 * len(words)), "a set is cut")
    require(sorted(places[has_set].tolist()) == list(range(len(ends) - 1)), "a set is missing")
    bits = np.unpackbits(words.view(np.uint8), bitorder="little").view(bool)
    sets = [bits[start:stop].nonzero()[0].tolist() for start, stop in pairwise(ends)]
    return {node: sets[int(places[node])] for node in has_set.nonzero()[0].tolist()}
