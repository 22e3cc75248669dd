"""Files of 30,000,000 rows, Spark, and the time that the command takes to start.

At full size this takes about ten minutes and 12 GB of disk. WHYFRAME_ROWS sets another size.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from shutil import which
from tempfile import TemporaryDirectory

import polars as pl

import whyframe as wf
from benches import data, harness

ROWS = int(os.environ.get("WHYFRAME_ROWS", 30_000_000))
SPARK_ROWS = min(ROWS // 10, 1_000_000)
#: A child reports its own peak, since the one that its parent is told includes the parent's.
_CHILD = """
import re, pathlib, polars as pl, whyframe as wf
from whyframe.cli import run
def why(): return wf.Explainer("model.txt").shap(pl.scan_parquet("rows.parquet"))
{job}
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
JOBS = {
    "whyframe explain": "assert not run('explain model.txt rows.parquet -o why.parquet'.split())",
    "sink_parquet": "why().sink_parquet('why.parquet')",
    "wf.importance": "wf.importance(why())",
}


def run() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        data.flights_lightgbm().booster_.save_model(folder / "model.txt")
        _files(folder)
        if which("java"):
            _spark(folder)
    harness.table("The command's start", "Command", "Time", "Target")
    help = [sys.executable, "-m", "whyframe", "--help"]
    timing = harness.measure(lambda: subprocess.check_output(help))
    harness.row("whyframe --help", harness.duration(timing.seconds), "under 500 ms")


def _write_rows(path: Path, rows: int) -> None:
    flights = data.flights()[0].lazy()
    copies = -(-rows // data.flights()[0].height)
    pl.concat([flights] * copies).head(rows).sink_parquet(path)


def _files(folder: Path) -> None:
    harness.table(
        "Parquet to Parquet: LightGBM, 100 trees of 31 leaves, 20 features",
        *("Job", "Rows", "Time", "A row", "Peak memory", "Against kernel and files (at most 1.3x)"),
    )
    kernel, reading, writing = _parts(folder)
    for rows in (ROWS // 10, ROWS):
        _write_rows(folder / "rows.parquet", rows)
        for name, job in JOBS.items():
            start = time.perf_counter()
            script = [sys.executable, "-c", _CHILD.format(job=job)]
            peak = int(subprocess.check_output(script, cwd=folder)) * 1024
            seconds = time.perf_counter() - start
            floor = kernel + reading + (writing if "why.parquet" in job else 0)
            times = harness.duration(seconds), harness.duration(seconds / rows)
            ratio = f"{seconds / rows / floor:.2f}x"
            harness.row(name, f"{rows:,}", *times, f"{peak / 1e9:.2f} GB", ratio)
            (folder / "why.parquet").unlink(missing_ok=True)
    parts = map(harness.duration, (kernel, reading, writing))
    print("\nA row costs {} in the kernel, {} to read and {} to write.".format(*parts))


def _parts(folder: Path) -> tuple[float, float, float]:
    """Seconds a row for the kernel alone, and for Polars alone to read and write such files."""
    flights, explainer = data.flights()[0], wf.Explainer(folder / "model.txt")
    path = folder / "part.parquet"
    flights.write_parquet(path)
    kernel = harness.measure(lambda: explainer.shap(flights), flights.height)
    reading = harness.measure(lambda: pl.read_parquet(path), flights.height)
    writing = harness.measure(lambda: kernel.result.lazy().sink_parquet(path), flights.height)
    return kernel.per_row, reading.per_row, writing.per_row


def _spark(folder: Path) -> None:
    from pyspark.sql import SparkSession

    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    path, explainer = folder / "spark.parquet", wf.Explainer(folder / "model.txt")
    _write_rows(folder / "rows.parquet", SPARK_ROWS)
    numbered = pl.scan_parquet(folder / "rows.parquet").with_row_index("id")
    numbered.cast({"id": pl.Int64}).sink_parquet(path)
    harness.table(
        f"Spark on one core, Parquet to Parquet, {SPARK_ROWS:,} rows",
        *("Lines", "Local, a row", "Spark, a row", "Overhead", "Core-hours for a billion rows"),
    )
    with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as spark:
        frame = spark.read.parquet(str(path))
        for name, top in (("All 20 features", None), ("top=3", 3)):

            def on_spark(rows=frame, top=top):
                why = wf.spark.shap(explainer, rows, id="id", top=top)
                why.write.parquet(str(folder / "spark"), mode="overwrite")

            why = explainer.shap(pl.scan_parquet(path), id="id", top=top)
            local = harness.measure(lambda why=why: why.sink_parquet(folder / "local"), SPARK_ROWS)
            remote = harness.measure(
                on_spark, SPARK_ROWS, warm_up=lambda: on_spark(frame.limit(20_000))
            )
            times = map(harness.duration, (local.per_row, remote.per_row))
            overhead = f"{remote.per_row / local.per_row:.1f}x"
            harness.row(name, *times, overhead, f"{remote.per_row * 1e9 / 3600:.1f}")
