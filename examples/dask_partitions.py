"""Explains each partition of a Dask DataFrame. Run it as `python -m examples.dask_partitions`."""

from typing import Any

import dask.dataframe as dd
import pandas as pd
import polars as pl

import whyframe as wf


def shap(explainer: wf.Explainer, frame: dd.DataFrame, id: str, **options: Any) -> dd.DataFrame:
    """`id` is needed, since positions start again in each partition."""

    def explain(partition: pd.DataFrame) -> pd.DataFrame:
        why = explainer.shap(partition, id=id, progress=False, **options)
        # Each partition would get its own categories, which Dask cannot know in advance.
        return why.cast({pl.Categorical: pl.String}).to_pandas()

    return frame.map_partitions(explain, meta=explain(dd.utils.make_meta(frame)))


def main() -> None:
    from lightgbm import LGBMRegressor

    from examples.flights import SCHEDULE, TARGET, load_flights

    flights = load_flights().with_row_index("flight_id").to_pandas()
    model = LGBMRegressor(n_estimators=20, verbose=-1).fit(flights[SCHEDULE], flights[TARGET])
    partitions = dd.from_pandas(flights[["flight_id", *SCHEDULE]], npartitions=4)
    why = shap(wf.Explainer(model), partitions, id="flight_id")
    print(why["contribution"].abs().groupby(why["feature"]).mean().compute().sort_values())


if __name__ == "__main__":
    main()
