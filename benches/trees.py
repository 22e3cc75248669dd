"""TreeSHAP under the training covers: the main job, beside every peer."""

import os
import pickle
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

import whyframe as wf
from benches import data, peers
from benches.harness import Timing, compare, duration, measure, row, table

ROWS = 300_000
CHECKED_ROWS = 100
#: Jobs whose times are close take turns, so that a slow spell of the machine hits them all.
TURNS = 3
TEXT = ["carrier", "origin", "dest"]
#: Each peer, and the rows that it gets for a small and for a large model.
PEERS = {
    "its own": (peers.own, 4_000, 200),
    "woodelf": (peers.woodelf, ROWS, 0),
    "shap": (peers.shap, 4_000, 200),
    "shapiq": (peers.shapiq, 4_000, 200),
    "fasttreeshap-fixed": (peers.fasttreeshap, 10_000, 0),
    "treeshap": (peers.treeshap, 4_000, 200),
}


def whole_call(model: Any, rows: pl.DataFrame, **options: Any) -> Timing:
    return measure(lambda: wf.Explainer(model).shap(rows, **options), rows.height)


def beside_peers(job: str, model: Any, targets: dict[str, float], large: bool = False) -> None:
    """The oracle is the library's own output, which is only single precision in XGBoost."""
    rows = data.flights()[0].head(ROWS)
    oracle = peers.own(model, rows.head(CHECKED_ROWS).to_pandas())
    ours = whole_call(model, rows)
    our_error = np.abs(peers.matrix(ours.result, CHECKED_ROWS) - oracle).max()
    for name, (peer, *counts) in PEERS.items():
        if not counts[large]:
            continue
        try:
            theirs = peers.time_peer(peer, model, rows.head(counts[large]))
        except Exception as error:  # A peer that fails is a result too.
            row(job, name, duration(ours.per_row), "fails", "", "", str(error).split(":")[0])
            continue
        error = np.abs(theirs.result[:CHECKED_ROWS] - oracle).max()
        compare(
            job, ours, name, theirs, targets.get(name), f"error {our_error:.0e}, peer's {error:.0e}"
        )


def in_fresh_process(function: str, folder: str, threads: int = 1) -> float:
    code = f"from benches.trees import {function}; print({function}({folder!r}))"
    settings = {**os.environ, "POLARS_MAX_THREADS": str(threads)}
    return float(subprocess.check_output([sys.executable, "-c", code], env=settings))


def saved_job(folder: str) -> tuple[Any, pl.DataFrame]:
    """Loaded, not fitted, so that no freed memory lies ready to be used again."""
    model = pickle.loads(Path(folder, "model").read_bytes())
    return model, pl.read_ipc(Path(folder, "rows").read_bytes())


def seconds(folder: str) -> float:
    return whole_call(*saved_job(folder)).seconds


def peak_bytes() -> int:
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def added_memory(folder: str) -> float:
    """The rise of the peak, over the bytes of the contribution and value columns. Linux only."""
    model, rows = saved_job(folder)
    wf.Explainer(model).shap(rows.head(10))
    Path("/proc/self/clear_refs").write_text("5")  # Forgets the peak of loading.
    before = peak_bytes()
    why = wf.Explainer(model).shap(rows)
    return (peak_bytes() - before) / (16 * why.height)


def forms() -> None:
    from lightgbm import LGBMRegressor

    model, rows = data.flights_lightgbm(), data.flights()[0].head(ROWS)
    labelled = data.flights(codes=False)[0]
    enums = {name: pl.Enum(labelled[name].unique().sort()) for name in TEXT}
    native = LGBMRegressor(n_jobs=1, verbose=-1).fit(
        rows.head(data.TRAINING_ROWS),
        data.flights()[1].head(data.TRAINING_ROWS),
        categorical_feature=TEXT,
    )
    jobs = {
        "Native categorical splits, on text columns": (
            lambda: wf.Explainer(native, categories=enums).shap(labelled.head(ROWS)),
            "1.3x",
        ),
        "LazyFrame": (lambda: wf.Explainer(model).shap(rows.lazy()).collect(), "1.2x"),
        "`expr.shap()`": (lambda: rows.select(wf.Explainer(model).expr.shap()), "1.2x"),
        "`expr.shap()`, lazy": (
            lambda: rows.lazy().select(wf.Explainer(model).expr.shap()).collect(),
            "1.2x",
        ),
        "`expr.reasons(3)`": (lambda: rows.select(wf.Explainer(model).expr.reasons(3)), ""),
        "`top=3`": (lambda: wf.Explainer(model).shap(rows, top=3), ""),
        "`dtype=pl.Float32`": (lambda: wf.Explainer(model).shap(rows, dtype=pl.Float32), ""),
    }
    table("The same job in other forms", "Form", "Result", "Target")
    calls = [lambda: wf.Explainer(model).shap(rows), *(job for job, _ in jobs.values())]
    eager, *times = np.min([[measure(job).seconds for job in calls] for _ in range(TURNS)], axis=0)
    for (name, (_, most)), time in zip(jobs.items(), times, strict=True):
        row(name, f"{time / eager:.2f}x the time", most and f"at most {most}")
    with TemporaryDirectory() as folder:
        Path(folder, "model").write_bytes(pickle.dumps(model))
        rows.write_ipc(Path(folder, "rows"))
        turns = [[in_fresh_process("seconds", folder, n) for n in (1, 2)] for _ in range(TURNS)]
        gain = np.divide(*np.min(turns, axis=0))
        row("Two threads", f"{gain:.2f}x the speed", "at least 1.8x")
        if sys.platform == "linux":
            added = in_fresh_process("added_memory", folder)
            row("Peak added memory", f"{added:.2f}x `contribution` and `value`", "at most 1.5x")


def run() -> None:
    table(f"TreeSHAP on {ROWS:,} flights")
    beside_peers(
        "LightGBM, 100 trees of 31 leaves", data.flights_lightgbm(), {"its own": 70, "woodelf": 4}
    )
    beside_peers(
        "XGBoost, 100 trees of depth 6", data.flights_xgboost(), {"its own": 35, "woodelf": 4}
    )
    beside_peers(
        "LightGBM, 200 trees of 255 leaves",
        data.flights_lightgbm(200, 255),
        {"its own": 120},
        large=True,
    )
    forms()
