"""Follow a model of flight delays from May into June.

Its predictions rise, and so does its error. Which features moved them, which now do harm, and
which work together?
"""

import polars as pl
from lightgbm import LGBMRegressor

import whyframe as wf
from examples.flights import FEATURES, TARGET, load_flights
from examples.showing import arguments, save, show

folder = arguments(__doc__).folder
# The model forecasts from the schedule and the weather, before any delay at departure is known.
features = [name for name in FEATURES if name not in ("dep_delay", "month", "day", "flight")]
flights = load_flights().cast({pl.String: pl.Categorical})
may, june = (flights.filter(month=month) for month in (5, 6))
train = flights.filter(~pl.col("month").is_in([5, 6])).gather_every(5)
model = LGBMRegressor(n_estimators=60, verbose=-1)
model.fit(train[features].to_pandas(), train[TARGET].to_numpy())
explainer = wf.Explainer(model, may.sample(50, seed=0))


def leading(why: pl.DataFrame, *columns: str) -> pl.DataFrame:
    largest = why.sort(pl.col("contribution").abs(), descending=True).head(5)
    return largest["feature", *columns, "contribution", "std_error"]


moved = explainer.shift(may, june)
rise = moved["prediction"][0] - moved["base"][0]
show(f"The mean forecast rises by {rise:.1f} minutes", leading(moved, "mean_before", "mean_after"))
save(wf.plot.waterfall(moved), folder / "two-months-shift.png")

ranking = wf.importance(explainer.shap(june), top=3)
show("Importance answers another question: what sets flights apart from each other", ranking)

airports = explainer.shift(may, june, by="origin").filter(feature=leading(moved)["feature"][0])
show("The same feature, by airport", airports["origin", "feature", "contribution", "std_error"])

worse = explainer.shift(may, june, target=TARGET, loss="mae", budget=200_000)
show(
    f"The mean error goes from {worse['base'][0]:.1f} to {worse['prediction'][0]:.1f}",
    leading(worse),
)
save(wf.plot.waterfall(worse), folder / "two-months-loss.png")

blame = explainer.loss_shap(june.sample(300, seed=0), TARGET, loss="mae", budget=2_000)
show("In June, a feature with a mean below zero cuts the error", wf.mean_contribution(blame, top=6))
save(wf.plot.mean_contribution(blame), folder / "two-months-blame.png")

pairs = explainer.interaction_strength(june)
show("The pairs that do most beyond their own effects, in minutes", pairs.head(5))
save(wf.plot.interactions(pairs, top=8), folder / "two-months-pairs.png")
