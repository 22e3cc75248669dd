"""Each view beside the time it took to compute the values, and the beeswarm beside shap's."""

import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import whyframe as wf
from benches.data import flights, flights_lightgbm
from benches.harness import compare, duration, measure, row, table

ROWS = 1_000_000
PICTURE_ROWS = 300_000


def run() -> None:
    features, _ = flights()
    # There are only 327,346 flights, so each comes three or four times.
    data = pl.concat([features] * 4).head(ROWS).rechunk()
    data = data.with_columns(airport=pl.col("origin"), miles=pl.col("distance"))
    explainer = wf.Explainer(flights_lightgbm())
    computing = measure(lambda: explainer.shap(data, keep=["airport", "miles"]), ROWS)
    why = computing.result

    table(f"Views of {ROWS:,} rows of {features.width} features")
    views = {
        "importance": lambda: wf.importance(why),
        "importance, by airport": lambda: wf.importance(why, by="airport"),
        "importance, weighted": lambda: wf.importance(why, weight="miles"),
        "beeswarm, weighted": lambda: wf.beeswarm(why, weight="miles"),
        "beeswarm": lambda: wf.beeswarm(why),
        "beeswarm, by airport": lambda: wf.beeswarm(why, by="airport"),
        "dependence, automatic colour": lambda: wf.dependence(why, "temp"),
        "waterfall": lambda: wf.waterfall(why, 7),
        "compare": lambda: wf.compare(why, [7, 8]),
    }
    for name, view in views.items():
        compare(name, measure(view, ROWS), "computing the values", computing, target=1)

    table("The report", "Rows", "Time", "Size", "Target")
    with TemporaryDirectory() as folder:
        for rows in (1_000, ROWS):
            part = why if rows == ROWS else explainer.shap(data.head(rows))
            writing = measure(lambda part=part: wf.report(part, Path(folder, "report.html")))
            size = writing.result.stat().st_size / 1e6
            target = "under 5 MB" + (", missed" if size >= 5 else "")
            row(f"{rows:,}", duration(writing.seconds), f"{size:.2f} MB", target)

    table("A beeswarm in a notebook", "Size", "Target")
    outputs = [{"data": wf.plot.beeswarm(why)._repr_mimebundle_()}]
    size = len(json.dumps({"cells": [{"outputs": outputs}]}, indent=1)) / 1e3
    row(f"{size:.0f} kB", "at most 250 kB" + (", missed" if size > 250 else ""))

    _beeswarm_picture(explainer, features.head(PICTURE_ROWS))


def _beeswarm_picture(explainer: wf.Explainer, data: pl.DataFrame) -> None:
    import matplotlib
    import shap

    matplotlib.use("agg")
    from matplotlib import pyplot

    why = explainer.shap(data)
    explanation = shap.Explanation(
        np.column_stack(
            [why.filter(feature=name).sort("row")["contribution"] for name in data.columns]
        ),
        data=data.to_numpy(),
        feature_names=data.columns,
    )

    def ours(frame: pl.DataFrame) -> None:
        wf.plot.beeswarm(frame, top=15).save(io.BytesIO(), format="png")

    def theirs(values: shap.Explanation) -> None:
        shap.plots.beeswarm(values, max_display=15, group_remaining_features=False, show=False)
        pyplot.savefig(io.BytesIO(), format="png")
        pyplot.close()

    few = why.filter(pl.col("row") < 100)
    table(f"A beeswarm of {data.height:,} rows as a PNG")
    compare(
        "15 features",
        measure(lambda: ours(why), data.height, warm_up=lambda: ours(few)),
        "shap",
        measure(
            lambda: theirs(explanation), data.height, warm_up=lambda: theirs(explanation[:100])
        ),
        target=20,
    )
