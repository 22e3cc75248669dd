"""Shapley values of scikit-learn's models by enumeration, on their own arrays and predictions."""

import numpy as np
import pandas as pd

import oracles


def cover_game(forest, encoded_row, owners):
    """The path-dependent game of a regression forest. `owners` has each column's player."""

    def walk(tree, node, known):
        left, right = tree.children_left[node], tree.children_right[node]
        if left < 0:
            return tree.value[node, 0, 0]
        if owners[tree.feature[node]] in known:
            value = np.float32(encoded_row[tree.feature[node]])
            below = value <= tree.threshold[node]
            goes_left = tree.missing_go_to_left[node] if np.isnan(value) else below
            return walk(tree, left if goes_left else right, known)
        covers = tree.weighted_n_node_samples[[left, right]]
        return np.average([walk(tree, left, known), walk(tree, right, known)], weights=covers)

    return lambda known: np.mean([walk(member.tree_, 0, known) for member in forest])


def against_background(predict, row, background, members=None):
    """(players, outputs) values of a one-row pandas frame, from one call to `predict`."""
    members = members or [[name] for name in background.columns]
    players = range(len(members))
    coalitions = [frozenset(known) for known in oracles.subsets(players)]
    repeated = row.iloc[[0] * len(background)].set_axis(background.index)
    hybrids = [
        background.assign(**{name: repeated[name] for p in known for name in members[p]})
        for known in coalitions
    ]
    scores = np.asarray(predict(pd.concat(hybrids, ignore_index=True)), float)
    worth = scores.reshape(len(coalitions), len(background), -1).mean(axis=1)
    return oracles.shapley(dict(zip(coalitions, worth, strict=True)).get, players)


def first_row(why, features, outputs):
    """(features, outputs) contributions of row 0."""
    found = {
        (line["feature"], line["output"]): line["contribution"]
        for line in why.filter(row=0).iter_rows(named=True)
    }
    return np.array([[found[feature, output] for output in outputs] for feature in features])
