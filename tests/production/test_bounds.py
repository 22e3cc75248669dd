"""How a process ends after a lazy query, and how much memory a call may take."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import polars as pl
import pytest

import whyframe as wf
from production.frames import assert_same_lines
from whyframe.frames import sizing, threads
from whyframe.methods.shap import Shap

START = """
import sys, time, polars as pl, whyframe as wf
explainer, rows = wf.Explainer(sys.argv[1]), pl.scan_parquet(sys.argv[2])
def slow(frame):
    time.sleep(0.05)
    return frame
"""
ENDINGS = [
    "explainer.shap(rows).filter(pl.col('contribution') > 0).head(5).collect()",
    "explainer.shap(rows.map_batches(slow, streamable=True)).head(5).collect()",
    "rows.select(why=explainer.expr.predict()).filter(pl.col('why') > 0).head(5).collect()",
    "batches = explainer.shap(rows).collect_batches(); next(batches)",
]


@pytest.fixture(scope="module")
def script(model_file, people, tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "rows.parquet"
    people.sample(400_000, with_replacement=True, seed=0).write_parquet(path, row_group_size=20_000)
    return lambda ending: [sys.executable, "-c", START + ending, model_file, path]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ENDINGS)
def test_a_script_that_ends_with_part_of_a_query_exits_cleanly(script, ending):
    for count in "121212":
        env = {**os.environ, "POLARS_MAX_THREADS": count}
        done = subprocess.run(script(ending), env=env, capture_output=True, text=True, timeout=120)
        assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_neither_aborts_nor_panics(script):
    ending = """
why = explainer.shap(pl.concat([rows] * 200))
print(flush=True)
why.select(pl.col("contribution").sum()).collect()
"""
    # A job in the background starts with this signal ignored.
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    for delay in (0.3, 0.6, 0.9):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(script(ending), preexec_fn=hear, **pipes) as process:
            process.stdout.readline()
            time.sleep(delay)
            process.send_signal(signal.SIGINT)
            message = process.stderr.read()
        assert "KeyboardInterrupt" in message
        assert "panic" not in message
        assert process.returncode != -signal.SIGABRT


def test_no_thread_outlives_its_query(explainer, people):
    rows = pl.concat([people.lazy()] * 2000)
    assert explainer.shap(rows).filter(pl.col("contribution") > 0).head(5).collect().height == 5
    for thread in threading.enumerate():
        if thread.name == "whyframe":
            thread.join(30)
            assert not thread.is_alive()


@pytest.mark.parametrize("name", ["shap", "reasons"])
@pytest.mark.parametrize("output", [None, "predicted"])
def test_expressions_work_in_parts(classes_file, people, monkeypatch, name, output):
    expression = getattr(wf.Explainer(classes_file).expr, name)(output=output)
    whole, sizes, attribute = people.select(expression), [], Shap.attribute
    monkeypatch.setattr(sizing, "_WORKING_NUMBERS", 40 * 3 * 5)
    monkeypatch.setattr("whyframe.expressions._FEW_NUMBERS", 0)
    monkeypatch.setattr(
        Shap, "attribute", lambda shap, batch: sizes.append(len(batch)) or attribute(shap, batch)
    )
    assert_same_lines(people.select(expression), whole)
    assert sum(sizes) == people.height
    assert max(sizes) <= 40


def test_only_so_many_threads_have_a_turn():
    turns, inside, counts = threads.Turns(2), [], []

    def work(_):
        with turns.turn():
            inside.append(None)
            time.sleep(0.01)
            counts.append(len(inside))
            inside.pop()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(16)))
    assert max(counts) <= 2


def test_a_turn_that_waits_for_its_own_thread_goes_ahead(monkeypatch):
    monkeypatch.setattr(threads, "_STALL", 0.01)
    turns, depth = threads.Turns(1), 0
    with turns.turn(), turns.turn():
        depth = 2
    assert depth == 2


def test_the_size_check_for_top_counts_the_outputs(classes_file, people, monkeypatch):
    monkeypatch.setattr(sizing, "_WORKING_NUMBERS", 1000)
    monkeypatch.setattr(sizing, "_memory", lambda: 2 * people.height * 3 * 80)
    explainer = wf.Explainer(classes_file)
    assert explainer.shap(people, top=2, output="predicted").height == people.height * 3
    with pytest.raises(wf.WhyframeError, match=r"2,700 lines \(9 a row\)"):
        explainer.shap(people, top=2)
