"""Spark on one core against the local call, and where Spark's time goes. It needs Java."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

import whyframe as wf
from benches import data, harness

ROWS, TARGET = int(os.environ.get("WHYFRAME_SPARK_ROWS", 600_000)), 3
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def run() -> None:
    if not which("java"):
        print("\nSpark was left out, as there is no Java.")
        return
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    flights = data.flights()[0]
    rows = pl.concat([flights] * -(-ROWS // flights.height)).head(ROWS)
    session = SparkSession.builder.master("local[1]").config(map=SETTINGS)
    with TemporaryDirectory() as name, session.getOrCreate() as spark:
        folder = Path(name)
        rows.with_columns(id=pl.int_range(ROWS)).write_parquet(folder / "rows")
        _compare(spark, wf.Explainer(data.flights_lightgbm().booster_), folder)


def _compare(spark: Any, explainer: wf.Explainer, folder: Path) -> None:
    def stored(frame: Any) -> None:
        frame.write.parquet(str(folder / "spark"), mode="overwrite")

    def discarded(frame: Any) -> None:
        frame.write.format("noop").mode("overwrite").save()

    def swallow(batches: Any) -> Any:
        return (batch.slice(0, 0) for batch in batches)

    def timed(job: Callable[[Any], None], frame: Any) -> float:
        warm_up = frame.sample(0.05, seed=0)
        return harness.measure(lambda: job(frame), ROWS, warm_up=lambda: job(warm_up)).per_row

    def explained(sink: Callable[[Any], None], top: int | None = None) -> float:
        return timed(lambda rows: sink(wf.spark.shap(explainer, rows, id="id", top=top)), frame)

    harness.table(
        f"Spark on one core, Parquet to Parquet, {ROWS:,} rows",
        *("Lines", "Local, a row", "Spark, a row", f"Overhead (at most {TARGET}x)"),
        "Core-hours for a billion rows",
    )
    frame = spark.read.parquet(str(folder / "rows"))
    for name, top in (("top=3", 3), ("All 20 features", None)):
        why = explainer.shap(pl.scan_parquet(folder / "rows"), id="id", top=top)
        local = harness.measure(lambda why=why: why.sink_parquet(folder / "long"), ROWS).per_row
        whole = explained(stored, top)
        overhead = f"{whole / local:.1f}x" + (", missed" if whole > TARGET * local else "")
        times = map(harness.duration, (local, whole))
        harness.row(name, *times, overhead, f"{whole * 1e9 / 3600:.1f}")

    harness.table(
        "Where Spark's time goes, for all 20 features", "Job", "A row", "Against the local call"
    )
    unwritten = explained(discarded)
    sent = timed(lambda rows: discarded(rows.mapInArrow(swallow, rows.schema)), frame)
    parts = {
        "Spark reads the rows and sends them to Python": sent,
        "whyframe explains them, and Spark takes the lines back": unwritten - sent,
        "Spark writes the lines as Parquet": whole - unwritten,
        "For comparison: Spark copies the stored lines, with no Python": timed(
            stored, spark.read.parquet(str(folder / "long"))
        ),
    }
    for name, seconds in parts.items():
        harness.row(name, harness.duration(seconds), f"{seconds / local:.1f}x")
