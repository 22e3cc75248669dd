"""One job's peak memory above its input and its result, in a process of its own.

`benches.production` runs this as `python memory.py JOB`, beside model.txt and rows.parquet.
"""

import re
import sys
from pathlib import Path

import polars as pl

import whyframe as wf


def _scan() -> pl.LazyFrame:
    return pl.scan_parquet("rows.parquet")


def _reasons(explainer: wf.Explainer) -> pl.Expr:
    """One list a row, whatever the number of classes."""
    return explainer.expr.reasons(3, output="predicted" if len(explainer.outputs) > 1 else None)


JOBS = {
    "shap": lambda explainer, rows: explainer.shap(rows),
    "shap, top=3": lambda explainer, rows: explainer.shap(rows, top=3),
    "shap, top=3, predicted": lambda explainer, rows: explainer.shap(
        rows, top=3, output="predicted"
    ),
    "expr.shap": lambda explainer, rows: rows.select(explainer.expr.shap()),
    "expr.reasons": lambda explainer, rows: rows.select(explainer.expr.reasons(3)),
    "expr.reasons, predicted": lambda explainer, rows: rows.select(_reasons(explainer)),
    "expr.reasons, file to file": lambda explainer, _: (
        _scan().with_columns(_reasons(explainer)).sink_parquet("why.parquet")
    ),
    "shap, file to file": lambda explainer, _: explainer.shap(_scan()).sink_parquet("why.parquet"),
    "importance, from a file": lambda explainer, _: wf.importance(explainer.shap(_scan())),
    "Polars alone, file to file": lambda *_: _scan().sink_parquet("why.parquet"),
}


def _resident(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024


def main(job: str) -> None:
    explainer = wf.Explainer("model.txt")
    before = _resident("VmRSS")
    rows = None if "file" in job else _scan().collect()
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts afresh.
    result = JOBS[job](explainer, rows)
    peak = _resident("VmHWM")
    print(peak - before - _buffers(rows) - _buffers(result))


def _buffers(result: pl.DataFrame | None) -> int:
    """The bytes of a frame, with each shared buffer counted once."""
    if result is None:
        return 0
    # Arrow would get copies of Categoricals, so their codes are counted instead.
    held = [
        column.to_physical().to_frame().to_arrow(compat_level=pl.CompatLevel.newest())
        for column in result
    ]
    return sum(table.get_total_buffer_size() for table in held)


if __name__ == "__main__":
    main(sys.argv[1])
