"""Exact Shapley values of a tree model's response, such as a probability."""

import numpy as np

from whyframe.arrays import Floats
from whyframe.frames.batch import Batch
from whyframe.methods.tree_shap import TreeGame
from whyframe.models.trees import TreeModel
from whyframe.outputs import Outputs

#: Rare links that the kernel lacks. All their pairs remain, for the estimator of any model.
_SAMPLED_LINKS = ("step", "rising", "sorted", "mean_variance")


def exact_pairs(
    batch: Batch, model: TreeModel, outputs: Outputs, weights: Floats | None = None
) -> tuple[Floats, Floats | None]:
    """Solve each pair of a row and a background row that has at most 16 players.

    `weights` is (rows, background rows), and equal by default. Returns the weighted sum of those
    pairs' values, (distinct outputs, players, rows), and the weights of any pairs that remain.
    """
    subject, link = batch.subject, model.link
    others = subject.reference_rows('scale="response"').height
    if weights is None:
        remaining = np.full((len(batch), others), 1 / others)
    else:
        remaining = np.array(weights, np.float64, order="C")
    if link.function in _SAMPLED_LINKS:
        return np.zeros((len(outputs.distinct), len(batch.players), len(batch))), remaining
    # A class's probability depends on the margins of all the classes.
    needed = subject.all_outputs if link.function == "softmax" else outputs
    game = TreeGame.of(subject, model, batch.players, needed, interactions=False)
    values = np.zeros((len(needed.distinct), len(batch.players), len(batch)))
    columns = model.encode(batch.rows)
    game.kernel.explain_response(
        columns, (link.function, link.factor), remaining, values, batch.advance
    )
    chosen = [needed.distinct.index(output) for output in outputs.distinct]
    return values[chosen], remaining if remaining.any() else None
