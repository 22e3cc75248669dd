"""Our reading of a Spark model against its own `transform`, while the JVM is still at hand."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.errors import WhyframeError
from whyframe.models.check import mismatch
from whyframe.models.spark.encoder import VectorEncoder
from whyframe.models.spark.pipeline import inputs_of, kind_of
from whyframe.models.spark.stages import Chain, Indexer
from whyframe.models.spark.trees import is_xgboost
from whyframe.models.trees import TreeModel

_ROWS, _TREES, _SPLITS = 64, 16, 256


def check(model: TreeModel, stages: Sequence[Any], vector: str | None, margin: str | None) -> None:
    """`vector` is the column of a model without stages, and `margin` XGBoost's base margin."""
    from pyspark.ml.functions import array_to_vector
    from pyspark.sql import SparkSession, functions

    rows, last = _made_up_rows(model), stages[-1]
    frame = SparkSession.active().createDataFrame(rows.to_arrow()).coalesce(1)
    if vector is not None:
        frame = frame.select(array_to_vector(functions.array(*rows.columns)).alias(vector))
    if margin is not None:
        rows = rows.with_columns(pl.lit(0.0).alias(margin)) if margin in rows.columns else rows
        frame = frame.withColumn(margin, functions.lit(0.0))
    for stage in stages[:-1]:
        # A stage may also work on columns that are no features. An indexer passes those over.
        if kind_of(stage) != "StringIndexerModel":
            absent = [name for name in inputs_of(stage) if name not in frame.columns]
            frame = frame.withColumns(dict.fromkeys(absent, functions.lit(0.0)))
        frame = stage.transform(frame)
    output = "probabilityCol" if model.classifier else "predictionCol"
    frame = last.transform(frame, {last.getParam(output): "(whyframe)"})
    theirs: Floats = np.array([line[0] for line in frame.select("(whyframe)").collect()], float)
    theirs = theirs.reshape(rows.height, -1)[:, -model.n_outputs :]
    ours = model.predict_response(rows).T
    tolerance = 1e-4 if is_xgboost(last) else 1e-9  # XGBoost adds in single precision.
    if not np.abs(ours - theirs).max() <= tolerance * max(np.abs(theirs).max(), 1e-300):
        raise mismatch(ours, theirs)


def _made_up_rows(model: TreeModel) -> pl.DataFrame:
    """Rows with known levels, values at and beyond the splits, and gaps where they may be."""
    encoder, rng = model.encoder, np.random.default_rng(0)
    assert isinstance(encoder, VectorEncoder)
    cuts: dict[str, list[float]] = {name: [0.0] for name in encoder.names}
    for tree in model.trees[:_TREES]:
        for node in np.flatnonzero(tree.left >= 0)[:_SPLITS].tolist():
            name = encoder.names[encoder.sources[model.inputs[tree.input[node]].column][0]]
            at = tree.threshold[node]
            cuts[name] += tree.sets.get(node, [at, at + 1] if abs(at) < 1e30 else [])
    columns = []
    for name in encoder.names:
        chains = [chain for chain in encoder.chains if chain.name == name]
        values = _values(chains, cuts[name])
        gapped = values.clone().extend_constant(None, len(values) // 4 + 1)
        with suppress(WhyframeError):
            for chain in chains:
                chain(gapped)
            values = gapped if any(chain.stages for chain in chains) else values
        columns.append(values[rng.integers(len(values), size=_ROWS)].alias(name))
    return pl.DataFrame(columns)


def _values(chains: Sequence[Chain], cuts: list[float]) -> pl.Series:
    for stage in (stage for chain in chains for stage in chain.stages):
        if not (examples := stage.examples()):
            continue
        labels = pl.Series(examples)
        if isinstance(stage, Indexer) and any(chain.stages[:1] != (stage,) for chain in chains):
            # Another stage, or the trees, read the column as the numbers that these spell.
            for dtype in (pl.Int64, pl.Float64):
                if not (numbers := labels.cast(dtype, strict=False)).has_nulls():
                    return numbers
        return labels
    return pl.Series(cuts, dtype=pl.Float64, strict=False)
