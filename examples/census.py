"""Who earns over $50,000? From two people to the whole test set.

A break-down depends on the order of the features. SHAP is its mean over all orders.
"""

import polars as pl

import whyframe as wf
from examples.adult import FEATURES, first_like, fit_income, load_adult
from examples.showing import arguments, save, show

args = arguments(__doc__, data=True)
train, test = load_adult(args.data)
model = fit_income(train)

# Single people: the probability itself, against about 500 others.
explainer = wf.Explainer(model, train.gather_every(66), scale="response")
manager = first_like(test, age=48, occupation="Exec-managerial", relationship="Wife")
trainee = first_like(test, age=21, occupation="Craft-repair", marital_status="Never-married")
two = pl.concat([manager, trainee]).with_columns(name=pl.Series(["manager", "trainee"]))
show("Two people", two.select("name", *FEATURES, chance=explainer.expr.predict()))

exact = explainer.shap(two, id="name")
contrast = wf.compare(exact, ["trainee", "manager"], top=5).filter(row="manager")
show("Why the manager's chance is higher", contrast["feature", "value", "level", "difference"])
save(wf.plot.compare(exact, ["trainee", "manager"], top=6), args.folder / "census-compare.png")

# A break-down fixes one feature after another, and credits each with the change that it makes.
walks = []
for name, order in {"forwards": FEATURES, "backwards": FEATURES[::-1]}.items():
    steps = explainer.break_down(manager, order=order)
    walks.append(steps.with_columns(walk=pl.lit(name)))
    save(wf.plot.break_down(steps, top=None), args.folder / f"census-{name}.png")
two_orders = pl.concat(walks).pivot("walk", index="feature", values="contribution")
show("The manager in two orders: the same total, shared differently", two_orders)

# SHAP by hand: the mean over a few random orders comes near the mean over all 39,916,800.
ten_orders = explainer.break_down(manager, orders=10)
by_hand = (
    ten_orders.group_by("feature")
    .agg(by_hand=pl.mean("contribution"), std_error=pl.std("contribution") / 10**0.5)
    .join(exact.filter(row="manager").select("feature", exact="contribution"), on="feature")
    .sort("exact", descending=True)
)
show("The mean of ten orders, and the exact Shapley values", by_hand)
save(wf.plot.break_down(ten_orders, top=None), args.folder / "census-ten-orders.png")

# The whole test set, in log-odds, for which trees need no background.
why = wf.Explainer(model).shap(test)
ranking = wf.importance(why)
show(f"What drives the model, over {test.height:,} people", ranking)
save(wf.plot.importance(why), args.folder / "census-importance.png")
save(wf.plot.dependence(why, "age", color="hours_per_week"), args.folder / "census-age.png")
save(wf.plot.beeswarm(why), args.folder / "census-beeswarm.png")
