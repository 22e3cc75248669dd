"""Declined applicants: why, and what would it take?

A lender accepts the people whom a model expects to earn over $50,000. The plans describe that
model. They are no advice on how to earn more.
"""

import polars as pl

import whyframe as wf
from examples.adult import fit_income, load_adult
from examples.showing import arguments, save, show

args = arguments(__doc__, data=True)
train, test = load_adult(args.data)
model = fit_income(train)
explainer = wf.Explainer(model, train)
applicants = test.gather_every(40)
declined = applicants.filter(explainer.predict(applicants).to_series() < 0)

# Why: the features that lowered each applicant's log-odds most.
reasons = explainer.shap(declined, top=2, direction="down").filter(pl.col("feature") != "(other)")
show("The main reasons", reasons.select("row", "feature", "value", "level", "contribution").head(6))

# What it would take, with only the changes that a person could make.
limits = {
    "fixed": ["race", "sex", "marital_status", "relationship", "capital_loss"],
    "rising": ["age", "education_num"],
    "allowed": {"hours_per_week": (10, 60)},
}
cheapest = explainer.counterfactual(declined, output=explainer.outputs[0], **limits)
changes = ["row", "feature", "value", "new_value", "works_from", "works_to", "cost", "status"]
show("The cheapest plans, many of which work only in a narrow range", cheapest[changes].head(6))

# Without capital gains, and aiming past the cut-off, so that a plan has room to spare.
limits["fixed"] = [*limits["fixed"], "capital_gain"]
plans = explainer.counterfactual(declined, at_least=0.5, plans=2, max_changes=3, **limits)
statuses = plans.unique("row", maintain_order=True)["status"].value_counts(sort=True)
show(f"Plans for {declined.height} applicants, to log-odds of 0.5", statuses)
changed = wf.changed_rows(declined, plans)
show("The applicants after their plans", changed.head(4))
first = plans.filter(plan=1)["row"][0]
save(wf.plot.counterfactual(plans, first), args.folder / "declined-plans.png")
