"""CatBoost's JSON format."""

import json
from collections import Counter
from typing import Any

import numpy as np

from whyframe.errors import WhyframeError
from whyframe.models.catboost.losses import has_several_targets
from whyframe.models.catboost.saved import Feature, Saved, Shape, linked, oblivious
from whyframe.models.catboost.statistics import (
    COUNTERS,
    KINDS,
    NO_KEY,
    Combination,
    Statistic,
    Table,
)


def parse(content: bytes) -> Saved:
    model = json.loads(content)
    features, info = model["features_info"], model.get("model_info") or {}
    numbers = {
        entry["feature_index"]: Feature(
            entry["flat_feature_index"],
            _name(entry),
            np.array(entry["borders"] or [], np.float32),
            entry["nan_value_treatment"] == "AsTrue",
        )
        for entry in features.get("float_features", [])
    }
    categoricals = {
        entry["feature_index"]: Feature(
            entry["flat_feature_index"],
            _name(entry),
            np.array(entry.get("values") or [], np.int64).astype(np.uint32),
        )
        for entry in features.get("categorical_features", [])
    }
    if "trees" in model:
        trees = [_nested(tree) for tree in model["trees"]]
    else:
        trees = [_oblivious(tree) for tree in model["oblivious_trees"] or []]
    tables = {name: _table(name, entry) for name, entry in (model.get("ctr_data") or {}).items()}
    statistics = [
        _statistic(entry, tables[entry["identifier"]]) for entry in features.get("ctrs", [])
    ]
    _check_complete(statistics, info.get("params", {}))
    scale, bias = model.get("scale_and_bias", (1.0, None))
    if not isinstance(bias, list):
        bias = [bias or 0.0] * (trees[0].value.shape[1] if trees else 1)
    return Saved(
        numbers,
        categoricals,
        statistics,
        trees,
        float(scale),
        [float(number) for number in bias],
        info.get("params", {}),
        info.get("class_params") or info.get("multiclass_params") or {},
        info.get("binclass_probability_threshold"),
    )


def _check_complete(statistics: list[Statistic], params: dict[str, Any]) -> None:
    """JSON keeps one table for a combination and kind, even if several targets each had one."""
    users = Counter(
        statistic.table for statistic in statistics if statistic.table.kind not in COUNTERS
    )
    if max(users.values(), default=0) < 2:
        return
    options = params.get("cat_feature_params", {})
    lists = [options.get("simple_ctrs", []), options.get("combinations_ctrs", [])]
    lists += (options.get("per_feature_ctrs") or {}).values()
    cuts = (
        {(entry["ctr_type"], str(entry.get("target_binarization"))) for entry in one}
        for one in lists
    )
    if has_several_targets(params) or any(len(kinds) > len(dict(kinds)) for kinds in cuts):
        raise WhyframeError(
            "The CatBoost model has statistics of several targets, or of one target cut in several "
            "ways, and its JSON file does not hold them all. Save it as .cbm, or pass the object."
        )


def _name(feature: dict[str, Any]) -> str:
    return str(feature.get("feature_id") or feature.get("feature_name") or "")


def _oblivious(tree: dict[str, Any]) -> Shape:
    splits = np.array([split["split_index"] for split in tree["splits"] or []], np.int64)
    values = np.array(tree["leaf_values"], np.float64).reshape(1 << len(splits), -1)
    weights = np.array(tree.get("leaf_weights") or np.zeros(len(values)), np.float64)
    return oblivious(splits, values, weights)


def _nested(root: dict[str, Any]) -> Shape:
    nodes, children = [root], []
    for node in nodes:
        children.append(len(nodes) if "split" in node else -1)
        if "split" in node:
            nodes += [node["left"], node["right"]]
    left = np.array(children)
    held = np.array([node["value"] for node in nodes if "split" not in node], np.float64)
    values = np.zeros((len(nodes), held[0].size))
    values[left < 0] = held.reshape(len(held), -1)
    splits = [node["split"]["split_index"] if "split" in node else 0 for node in nodes]
    weights = np.array([node.get("weight", 0) for node in nodes], np.float64)
    return linked(np.array(splits, np.int64), left, left + 1, values, weights)


def _table(identifier: str, table: dict[str, Any]) -> Table:
    base = json.loads(identifier)
    if base["type"] not in KINDS:
        raise ValueError(f"{base['type']!r} is no kind of target statistic")
    levels, above, equal = (
        [part for part in base["identifier"] if part["combination_element"] == element]
        for element in ("cat_feature_value", "float_feature", "cat_feature_exact_value")
    )
    combination = Combination(
        tuple(part["cat_feature_index"] for part in levels),
        tuple((part["float_feature_index"], float(part["border"])) for part in above),
        tuple((part["cat_feature_index"], int(part["value"]) % 2**32) for part in equal),
    )
    # Each key, as text, is followed by its counts.
    lines = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
    numbers, counts = list(map(int, lines[:, 0])), lines[:, 1:].astype(np.float64)
    if min(numbers, default=0) < 0:  # NumPy 1 would wrap it round.
        raise ValueError("a key of a target statistic is negative")
    keys = np.array(numbers, np.uint64)
    filled = keys != NO_KEY
    denominator = int(table["counter_denominator"])
    return Table(combination, base["type"], keys[filled], counts[filled], denominator)


def _statistic(entry: dict[str, Any], table: Table) -> Statistic:
    return Statistic(
        table,
        entry["target_border_idx"],
        (entry["prior_numerator"], entry["prior_denomerator"]),
        entry["shift"],
        entry["scale"],
        np.array(entry["borders"], np.float32),
    )
