"""Shapley values by enumeration, from the libraries' own dumps, which the readers never see."""

import json

import numpy as np
import polars as pl

import oracles
from oracles import Split


def lightgbm_forest(booster):
    dump = booster.dump_model()
    width = dump["num_tree_per_iteration"]
    share = width / len(dump["tree_info"]) if dump["average_output"] else 1

    def count(node):
        return node.get("internal_count", node.get("leaf_count"))

    def build(node, output):
        if "leaf_value" in node:
            return np.eye(width)[output] * node["leaf_value"] * share
        rule, missing_left = node["threshold"], node["default_left"]
        if node["decision_type"] == "==":
            rule, missing_left = frozenset(map(int, str(rule).split("||"))), False
        elif node["missing_type"] == "None":
            missing_left = rule >= 0
        children = node["left_child"], node["right_child"]
        covers = tuple(map(count, children))
        built = (build(child, output) for child in children)
        return Split(node["split_feature"], rule, missing_left, covers, *built)

    return [build(tree["tree_structure"], at % width) for at, tree in enumerate(dump["tree_info"])]


def xgboost_forest(booster, width, parallel=1):
    def build(node, output):
        if "leaf" in node:
            return np.eye(width)[output] * node["leaf"]
        by_id = {child["nodeid"]: child for child in node["children"]}
        children, rule = (by_id[node["yes"]], by_id[node["no"]]), node["split_condition"]
        is_set = isinstance(rule, list)
        rule = frozenset(rule) if is_set else np.nextafter(float(np.float32(rule)), -np.inf)
        covers = tuple(child["cover"] for child in children)
        built = (build(child, output) for child in children)
        column = booster.feature_names.index(node["split"])
        return Split(column, rule, node["missing"] == node["yes"], covers, *built)

    trees = booster.get_dump(with_stats=True, dump_format="json")
    return [build(json.loads(tree), at // parallel % width) for at, tree in enumerate(trees)]


def assert_enumerated(explainer, frame, forest, rows, tolerance):
    def game(known):
        return sum(oracles.expectation(tree, rows, known) for tree in forest)

    expected, why = oracles.shapley(game, range(frame.width)), explainer.shap(frame)
    oracles.assert_sums(why)
    for at, label in enumerate(explainer.outputs):
        found = oracles.wide(why.filter(pl.col("output") == label), frame.columns)
        np.testing.assert_allclose(found, expected[:, :, at].T, rtol=0, atol=tolerance)


def assert_predicts(explainer, frame, expected, tolerance=1e-9, scale=None):
    found = explainer.predict(frame, scale=scale).to_numpy()
    expected = np.reshape(expected, found.shape)
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def awkward_table(seed, rows=120):
    """A number with nulls and zeros, a small integer, a code with nulls, a flag; and a target."""
    rng = np.random.default_rng(seed)
    number = np.where(rng.random(rows) < 0.2, 0, rng.normal(size=rows))
    count, code = rng.integers(-2, 4, rows), rng.integers(0, 40, rows) % rng.integers(3, 40)
    flag = rng.random(rows) < 0.4
    target = number * (1 + flag) + rng.normal(size=40)[code] + count / 2 + (number == 0)
    columns = {
        "number": np.where(rng.random(rows) < rng.choice([0, 0.2]), np.nan, number),
        "count": count,
        "code": np.where(rng.random(rows) < rng.choice([0, 0.1]), np.nan, code),
        "flag": flag,
    }
    return pl.DataFrame(columns).fill_nan(None), target


def matrix(frame):
    return frame.cast(pl.Float64).to_numpy(writable=True).copy()


def with_edges(frame, edges):
    """Some rows, and the same again with `edges` scattered over every column."""
    rows = np.tile(matrix(frame.head(20)), (4, 1))
    rng = np.random.default_rng(0)
    chosen = rng.random(rows[20:].shape) < 0.5
    rows[20:][chosen] = rng.choice(edges, chosen.sum())
    return pl.DataFrame(rows, schema=frame.columns, orient="row")
