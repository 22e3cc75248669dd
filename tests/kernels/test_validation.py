"""Whatever arrays a reader hands over, the kernels answer or refuse. They never panic."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oracles
import whyframe as wf
from whyframe.models.trees import Tree

ARRAYS = ["left", "right", "input", "threshold", "cover", "value"]
WILD = [-(2**62), -2, -1, 0, 1, 2, 3, 7, 2**31, 2**62]


@settings(max_examples=400)
@given(problem=oracles.problems(rows=(1, 40)), data=st.data())
def test_altered_trees_are_refused_or_still_add_up(problem, data):
    model = oracles.tree_model(problem.forest, problem.columns, problem.width)
    tree, name = model.trees[0], data.draw(st.sampled_from([*ARRAYS, "output"]))
    array = getattr(tree, name)
    if name == "output":
        tree.output = data.draw(st.sampled_from([1, 2**62]))
    elif data.draw(st.integers(0, 5)) == 0:
        setattr(tree, name, array[:-1].copy())
    else:
        wild = WILD if array.dtype == np.int64 else [np.nan, np.inf, -np.inf, -1.0, 0.0]
        array[data.draw(st.integers(0, len(array) - 1))] = data.draw(st.sampled_from(wild))
    with suppress(wf.WhyframeError):
        model.__post_init__()
        oracles.assert_sums(wf.Explainer(model).shap(oracles.as_frame(problem.rows)))


def chain_model(depth, columns):
    """Split `k` sends its left rows on to split `k + 1`, and the others to a leaf worth 1."""
    model, nodes = oracles.tree_model([], columns), np.arange(2 * depth + 1)
    model.trees = [
        Tree(
            left=np.where(nodes < depth, nodes + 1, -1),
            right=nodes + depth + 1,
            input=nodes % columns,
            threshold=np.zeros(len(nodes)),
            missing_left=nodes < 0,
            cover=np.where(nodes <= depth, 999.0, 1.0),
            value=nodes > depth,
        )
    ]
    model.__post_init__()
    return model


def test_depth_is_limited():
    rows = pl.DataFrame({"x0": [0.0] * 9, "x1": [1.0] * 9})
    oracles.assert_sums(wf.Explainer(chain_model(4096, 2)).shap(rows))
    with pytest.raises(wf.WhyframeError, match="deeper than the limit of 4096"):
        chain_model(4097, 2)


@pytest.mark.parametrize("rows", [1, 40])
def test_hundreds_of_features_on_one_path_keep_their_digits(rows):
    """All 400 features are alike for this row, but for their place on the path."""
    model = chain_model(400, 400)
    why = wf.Explainer(model).shap(oracles.as_frame(np.zeros((rows, 400))))
    # The row is worth 0, and a coalition 1 - 0.999 ** (its outsiders): a symmetric game.
    np.testing.assert_allclose(why["contribution"], -(1 - 0.999**400) / 400, rtol=1e-10)


SCRIPT = """
import hashlib, numpy as np, oracles, whyframe as wf
rng = np.random.default_rng(0)
model = oracles.tree_model([oracles.random_tree(rng, 12, 9) for _ in range(8)], 12)
rows = oracles.as_frame(rng.choice(oracles.VALUES, (9000, 12)))
plain, against = wf.Explainer(model), wf.Explainer(model, rows.tail(50))
few, some = rows.head(200), rows.head(700)
for why in (plain.shap(rows), plain.shap(few), plain.interactions(some), against.shap(rows)):
    print(hashlib.sha256(why["contribution"].to_numpy()).hexdigest())
"""


def test_threads_change_no_bit():
    def digests(threads):
        settings = {**os.environ, "POLARS_MAX_THREADS": str(threads)}
        tests = Path(__file__).parents[1]
        return subprocess.check_output(
            [sys.executable, "-c", SCRIPT], env=settings, cwd=tests
        ).split()

    one = digests(1)
    assert len(one) == 4
    assert digests(3) == one
