"""How local is local? Four methods explain one row that lies beside a jump.

At the row, x2 lowers the score. Just across x1 = 0, it raises it twice as fast. So whether x2
counts for or against the row depends on how far a method looks.
"""

import altair as alt
import numpy as np
import polars as pl

import whyframe as wf
from examples.showing import arguments, save, show

folder = arguments(__doc__).folder
x1, x2 = pl.col("x1"), pl.col("x2")
model = pl.when(x1 > 0).then(2 * x2**2).otherwise(-(x2**2)).alias("score")
cloud = pl.DataFrame(np.random.default_rng(0).normal(0, 2, (200_000, 2)), schema=["x1", "x2"])
explainer = wf.Explainer(model, cloud)
row = pl.DataFrame({"x1": [-0.1], "x2": [2.0]})

widths = [1.0, 0.5, 0.2, 0.1, 0.05, 0.02]
tangents = pl.concat(
    explainer.tangent(row, bandwidth=width).with_columns(bandwidth=width) for width in widths
).filter(feature="x2")
show("The true slope along x2 is -4", tangents["bandwidth", "slope", "r2"])

near = explainer.neighbourhood_shap(row, bandwidth=widths)
sweep = near.pivot("feature", index=["bandwidth", "neighbours", "base"], values="contribution")
show("As the neighbourhood shrinks, its base nears the row's score of -4", sweep)

answers = {
    "SHAP": explainer.shap(row),
    "Neighbourhood SHAP": explainer.neighbourhood_shap(row),
    "LIME": explainer.lime(row),
    "Tangent": explainer.tangent(row, bandwidth=0.5),
    "Narrow tangent": explainer.tangent(row),
}
methods = pl.concat(
    why.select("feature", "contribution", answer=pl.lit(name)) for name, why in answers.items()
).pivot("feature", index="answer", values="contribution")
show("Only the narrow tangent, the default, stays on the row's side of the jump", methods)

# Views and plots are plain frames and Altair charts, so they mix with your own.
grid = {"x1": np.arange(-2.95, 3, 0.1), "x2": np.arange(-2.95, 3, 0.1)}
surface = explainer.partial_dependence(row, [("x1", "x2")], grid=grid)
save(wf.plot.partial_dependence(surface), folder / "how-local-surface.png")
slopes = alt.Chart(tangents["bandwidth", "slope"], title="The slope along x2", width=480)
line = slopes.mark_line(point=True).encode(alt.X("bandwidth").scale(type="log"), y="slope")
true_slope = slopes.mark_rule(strokeDash=[4, 4]).encode(y=alt.datum(-4))
save(line + true_slope, folder / "how-local-slopes.png")
