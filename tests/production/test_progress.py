import io
import os
import signal
import sys

import numpy as np
import polars as pl
import pytest

import oracles
import whyframe as wf
from whyframe import progress
from whyframe.frames.batch import Batch
from whyframe.methods.shap import Shap


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "marimo._messaging.streams"


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("stream", "patience", "asked", "shown"),
    [
        (Terminal, 0, None, True),
        (Notebook, 0, None, True),
        (Terminal, 1000, None, False),
        (Terminal, 0, False, False),
        (io.StringIO, 0, None, False),
        (io.StringIO, 1000, True, True),
    ],
)
def test_who_sees_a_bar(explainer, people, monkeypatch, lazy, stream, patience, asked, shown):
    monkeypatch.setattr(progress, "PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", stream())
    explainer.shap(people.lazy() if lazy else people, progress=asked).lazy().collect()
    text = sys.stderr.getvalue()
    assert ("/300 [" in text and "rows/s" in text) if shown else not text
    assert "100%" in text or not asked


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_the_kernel_and_leaves_the_explainer_usable():
    rng = np.random.default_rng(0)
    forest = [oracles.random_tree(rng, 30, 12) for _ in range(3)] * 30
    explainer = wf.Explainer(oracles.tree_model(forest, 30))
    rows = oracles.as_frame(rng.choice(oracles.VALUES, (200_000, 30)))
    before, done = explainer.shap(rows.head(5)), []

    def interrupt(count):
        done.append(count)
        if len(done) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    # A job in the background starts with this signal ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Shap(explainer._subject)(Batch.of(explainer._subject, rows, advance=interrupt))
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert sum(done) < rows.height / 2
    assert explainer.shap(rows.head(5)).equals(before)


def test_progress_must_be_a_flag(explainer, people):
    with pytest.raises(wf.WhyframeError, match="progress="):
        explainer.shap(pl.DataFrame(people), progress="no")
