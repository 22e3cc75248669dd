"""Why does this policy cost what it does? Claim frequency with exposure, from fitting to report.

A policy that ran for a month has had less time to claim than one that ran for a year. So the
logarithm of its exposure is an offset in fitting, and the exposure weighs it in every average.
The policies are made up, which shows whether the explanations find the true risks.
"""

import lightgbm
import numpy as np
import polars as pl

import whyframe as wf
from examples.showing import arguments, save, show

folder = arguments(__doc__).folder
rng, count = np.random.default_rng(0), 30_000
age = rng.integers(18, 85, count)
policies = pl.DataFrame(
    {
        "driver_age": age,
        "power": rng.integers(40, 200, count),
        "region": rng.choice(["city", "town", "country"], count),
        "colour": rng.choice(["red", "white", "black"], count),
        # Young drivers change their insurer sooner.
        "exposure": (rng.uniform(0.05, 1.5, count) * np.where(age < 30, 0.4, 1)).clip(max=1),
    }
).with_columns(log_exposure=pl.col("exposure").log())
true_rate = (
    0.15
    * pl.when(pl.col("driver_age") < 30).then(2.5).otherwise(1)
    * pl.col("region").replace_strict({"city": 1.6, "town": 1.0, "country": 0.7})
    * (pl.col("power") / 120).sqrt()
)
expected = policies.select(true_rate * pl.col("exposure")).to_series()
policies = policies.with_columns(claims=rng.poisson(expected))
fitting, book = policies.head(20_000), policies.tail(10_000)

features = ["driver_age", "power", "region", "colour"]
table = fitting[features].to_pandas().astype({"region": "category", "colour": "category"})
model = lightgbm.LGBMRegressor(
    objective="poisson", n_estimators=120, num_leaves=4, min_child_samples=300, verbose=-1
).fit(table, fitting["claims"].to_numpy(), init_score=fitting["log_exposure"].to_numpy())

# With the offset, a prediction is the number of claims to expect while the policy ran.
claims = wf.Explainer(model, fitting.head(200), scale="response", offset="log_exposure")
totals = book.select(
    observed=pl.sum("claims"),
    with_offset=claims.predict(book)["prediction"].sum(),
    without=wf.Explainer(model).predict(book, scale="response")["prediction"].sum(),
)
show("Only with its offset does the model predict the book's claims", totals)
losses = claims.permutation_importance(book, "claims")
show("So only then can claims say which features it needs", losses)

# A tariff is a rate for a whole year, so it has no offset. Each policy counts for its exposure.
tariff = wf.Explainer(model, fitting.head(2_000), weight="exposure")
print(f"\n{tariff!r}")
why = tariff.shap(book, keep="exposure")
ranking = wf.importance(why, weight="exposure")
show("What moves the rate, for the average year insured", ranking)

factors = why.filter(row=0).select("feature", "value", "level", factor=pl.col("contribution").exp())
show("On the log scale, one policy's contributions are factors on the base rate", factors)
cost_of_a_claim = 2_400
premium = cost_of_a_claim * np.exp(tariff.base["prediction"]) * factors["factor"].product()
print(f"\nAt {cost_of_a_claim:,} a claim, its pure premium is {premium:,.0f} a year.")

save(wf.plot.dependence(why, "driver_age", weight="exposure"), folder / "pricing-age.png")
page = wf.report(why, folder / "pricing.html", title="Claim frequency", weight="exposure")
print(f"\nSaved {page}")
