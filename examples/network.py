"""A neural network with five outputs, explained as a black box.

The data is made up, so the truth is known: each output reads two of twelve sensors. Sampled Shapley
values find those two, and their standard errors say how far they are from the exact ones.
"""

import numpy as np
import polars as pl
from sklearn.neural_network import MLPRegressor

import whyframe as wf
from examples.showing import arguments, save, show

folder = arguments(__doc__).folder
sensors = pl.DataFrame(np.random.default_rng(0).normal(size=(3_000, 12)), schema=[*"abcdefghijkl"])
truth = {
    "heat": pl.col("a") + pl.col("b"),
    "wear": pl.col("c") * pl.col("d"),
    "noise": pl.col("e").abs() - pl.col("a"),
    "drift": pl.max_horizontal("f", "g"),
    "load": pl.col("h") ** 2 / 2 + pl.col("i"),
}
network = MLPRegressor(hidden_layer_sizes=[48], learning_rate_init=0.01, tol=1e-3, random_state=0)
network.fit(sensors.to_numpy(), sensors.select(**truth).to_numpy())


def predict(rows: pl.DataFrame) -> np.ndarray:
    """Any function from a frame to scores will do, so a PyTorch or remote model fits here too."""
    return network.predict(rows.to_numpy())


explainer = wf.Explainer(predict, background=sensors.tail(50), labels=truth)

# One set of model calls serves all five outputs.
why = explainer.shap(sensors.head(150), budget=5_000)
ranking = wf.importance(why).pivot("output", index="feature", values="importance")
show("Each output's importances pick out its two sensors", ranking.sort("feature"))
save(wf.plot.importance(why, top=4), folder / "network-importance.png")

# A product has no effect of its own: c's slope takes the sign of d.
save(wf.plot.dependence(why.filter(output="wear"), "c"), folder / "network-wear.png")

# Twelve features are still few enough to check one row by enumeration.
first = sensors.head(1)
exact = explainer.shap(first, method="exact").select("output", "feature", exact="contribution")
sampled = pl.concat(
    explainer.shap(first, budget=budget).with_columns(budget=budget)
    for budget in (2_000, 8_000, 32_000)
).join(exact, on=["output", "feature"])
accuracy = (
    sampled.group_by("budget")
    .agg(
        stated_error=(pl.col("std_error") ** 2).mean().sqrt() * 1_000,
        real_error=((pl.col("contribution") - pl.col("exact")) ** 2).mean().sqrt() * 1_000,
    )
    .sort("budget")
)
show("A larger budget of model rows buys a smaller error (in thousandths)", accuracy)
