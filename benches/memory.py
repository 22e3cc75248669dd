"""One job's peak memory above its input and its result, in a process of its own.

`benches.production` runs this as `python memory.py JOB`, beside model.txt and rows.parquet.
"""

import gc
import re
import sys
import time
from pathlib import Path

import polars as pl

import whyframe as wf
from whyframe.cli import run


def _command(options: str):
    def job(*_):
        assert not run(f"explain model.txt rows.parquet -o why.parquet {options}".split())

    return job


def _scan() -> pl.LazyFrame:
    return pl.scan_parquet("rows.parquet")


#: Each takes the Explainer, the rows, and the `output=` that leaves one output a row.
JOBS = {
    "shap": lambda explainer, rows, _: explainer.shap(rows),
    "shap, top=3": lambda explainer, rows, _: explainer.shap(rows, top=3),
    "shap, top=3, one output": lambda explainer, rows, one: explainer.shap(rows, top=3, **one),
    "expr.shap": lambda explainer, rows, _: rows.select(explainer.expr.shap()),
    "expr.shap, one output": lambda explainer, rows, one: rows.select(explainer.expr.shap(**one)),
    "expr.reasons": lambda explainer, rows, _: rows.select(explainer.expr.reasons(3)),
    "expr.reasons, one output": (
        lambda explainer, rows, one: rows.select(explainer.expr.reasons(3, **one))
    ),
    "expr.reasons, one output, lazy": (
        lambda explainer, rows, one: rows.lazy().select(explainer.expr.reasons(3, **one)).collect()
    ),
    "expr.reasons, one output, file to file": lambda explainer, _, one: (
        _scan().with_columns(explainer.expr.reasons(3, **one)).sink_parquet("why.parquet")
    ),
    "shap, file to file": lambda explainer, *_: explainer.shap(_scan()).sink_parquet("why.parquet"),
    "importance, from a file": lambda explainer, *_: wf.importance(explainer.shap(_scan())),
    "whyframe explain, file to file": _command(""),
}


def _resident(field: str) -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024


def _settled() -> int:
    """Polars' allocator gives memory back within two seconds."""
    gc.collect()
    time.sleep(2)
    return _resident("VmRSS")


def main(job: str) -> None:
    explainer = wf.Explainer("model.txt")
    one = {"output": "predicted"} if len(explainer.outputs) > 1 else {}
    rows = None if "file" in job else _scan().collect()
    before = _resident("VmRSS") if rows is None else _settled()
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts afresh.
    result = JOBS[job](explainer, rows, one)
    print(_resident("VmHWM") - before - _buffers(result))


def _buffers(result: pl.DataFrame | None) -> int:
    """The bytes of a frame, with each shared buffer counted once."""
    if result is None:
        return 0
    # Categoricals are exported as copies, so their codes are counted instead.
    held = [
        column.to_physical().to_frame().to_arrow(compat_level=pl.CompatLevel.newest())
        for column in result
    ]
    return sum(table.get_total_buffer_size() for table in held)


if __name__ == "__main__":
    main(sys.argv[1])
