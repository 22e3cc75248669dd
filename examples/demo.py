"""Why was each flight late? Fits LightGBM on a year of flights, and explains every one."""

import time

import polars as pl
from lightgbm import LGBMRegressor

import whyframe as wf
from examples.flights import FEATURES, TARGET, load_flights

flights = load_flights()

# LightGBM takes only numbers from Polars, so it is fitted on the codes of Enums.
enums = {name: pl.Enum(flights[name].unique().sort()) for name in ("carrier", "origin", "dest")}
codes = flights.select(FEATURES).cast(enums).with_columns(pl.col(*enums).cat.physical())
model = LGBMRegressor(verbose=-1).fit(codes, flights[TARGET], categorical_feature=list(enums))

start = time.perf_counter()
explainer = wf.Explainer(model, categories=enums, labels=["arrival delay"])
why = explainer.shap(flights)
seconds = time.perf_counter() - start

with pl.Config(tbl_cols=-1, tbl_rows=20, tbl_width_chars=150, float_precision=2):
    worst = flights[TARGET].arg_max()
    print(f"The long frame has {why.height:,} lines. These are for the most delayed flight:")
    print(why.filter(row=worst).sort(pl.col("contribution").abs(), descending=True))
    print("What drives the model:")
    print(wf.importance(why))
rate = flights.height / seconds
print(f"Explained {flights.height:,} rows in {seconds:.2f} s: {rate:,.0f} rows a second.")
print(f"Report: {wf.report(why, 'report.html')}")
