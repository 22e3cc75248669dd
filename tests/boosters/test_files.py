"""Files from old versions, damaged files, and files read without their libraries."""

import json
import re
import subprocess
import sys
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path

import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost as xgb

import oracles
import whyframe as wf
from boosters.dumps import assert_predicts
from versions import has, needs

# Older boosters use what NumPy and pandas have deprecated.
pytestmark = pytest.mark.filterwarnings("error", "ignore:.*is deprecated")

SAVED = Path(__file__).parent / "saved"
RECORDS = [json.loads(path.read_text()) for path in sorted(SAVED.glob("*.expected"))]
OLD = {name: (record["rows"], raw) for record in RECORDS for name, raw in record["raw"].items()}
FRAME = pl.DataFrame({"x": np.arange(90) % 13 / 2, "city": ["Oslo", "Lima", "Bern"] * 30})


@pytest.mark.parametrize("name", OLD)
def test_files_of_other_versions(name):
    rows, raw = OLD[name]
    frame = pl.DataFrame(np.array(rows), orient="row")
    background = None
    if re.search(r"-(2\.|3\.[01]).*vectors", name):
        with pytest.raises(wf.WhyframeError, match=r"no training counts.*background"):
            wf.Explainer(SAVED / name)
        background = frame
    explainer = wf.Explainer(SAVED / name, background)
    assert_predicts(explainer, frame, raw, 2e-5)
    oracles.assert_sums(explainer.shap(frame))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    table = pd.DataFrame(FRAME.to_dict(as_series=False)).astype({"city": "category"})
    target = (table["x"] > 3).to_numpy() + 1 * (table["city"] == "Lima").to_numpy()
    small = {"n_estimators": 2, "max_depth": 2, "n_jobs": 1}
    light = lgb.LGBMClassifier(verbose=-1, min_child_samples=2, min_data_per_group=2, **small)
    light.fit(table, target).booster_.save_model(folder / "model.txt")
    extreme = xgb.XGBClassifier(enable_categorical=True, tree_method="hist", **small).fit(
        table, target
    )
    extreme.save_model(folder / "model.json")
    extreme.save_model(folder / "model.ubj")
    return folder


def predictions(content, folder):
    """None if the file is refused. Any other error fails the test."""
    (path := folder / "changed").write_bytes(content)
    unlabelled = content.startswith(b"{") and not has("xgboost", (3, 1))
    categories = {"city": ["Bern", "Lima", "Oslo"]} if unlabelled else None
    with suppress(wf.WhyframeError):
        explainer = wf.Explainer(path, categories=categories)
        explainer.shap(FRAME.head(2))
        return explainer.predict(FRAME).to_numpy()
    return None


@needs("xgboost", (3, 1))  # For the labels.
def test_files_need_no_library(folder):
    script = f"""
import sys
sys.modules.update(dict.fromkeys(["lightgbm", "xgboost", "pandas", "sklearn", "scipy"]))
import polars as pl, whyframe as wf
for name in ("model.txt", "model.json", "model.ubj"):
    explainer = wf.Explainer({str(folder)!r} + "/" + name)
    print(explainer.shap(pl.DataFrame({{"x": [1.0], "city": ["Lima"]}})).height)
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"6"] * 3


@pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])
def test_a_file_that_is_cut_short_is_refused(folder, name):
    content = (folder / name).read_bytes().rstrip()
    assert predictions(content, folder) is not None
    for end in [*range(0, len(content), 61), *range(len(content) - 70, len(content))]:
        assert predictions(content[:end], folder) is None, content[:end][-60:]


@pytest.mark.parametrize("name", ["model.txt", "model.json", "model.ubj"])
def test_changed_bytes_give_a_model_or_a_clear_error(folder, name):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        content = bytearray((folder / name).read_bytes())
        content[rng.integers(len(content))] = rng.choice([*b"09-e \n\0\x7f\xff", rng.integers(256)])
        refused += predictions(content, folder) is None
    assert refused > 25


def test_no_line_or_tree_of_lightgbm_goes_missing_unnoticed(folder):
    content = (folder / "model.txt").read_bytes()
    expected, lines = predictions(content, folder), content.splitlines(keepends=True)
    for at in range(lines.index(b"end of trees\n") + 1):
        found = predictions(b"".join(lines[:at] + lines[at + 1 :]), folder)
        assert found is None or np.array_equal(found, expected), lines[at]
    for start, end in ((b"Tree=0", b"Tree=3"), (b"Tree=3", b"end of trees")):
        assert (
            predictions(content[: content.index(start)] + content[content.index(end) :], folder)
            is None
        )


def places(node, path=()):
    """Every path in a document, but only through the first two entries of a list."""
    keys = (
        node if isinstance(node, dict) else range(len(node))[:2] if isinstance(node, list) else ()
    )
    for key in keys:
        if (*path[-1:], key) != ("trees", 1):
            yield (*path, key)
            yield from places(node[key], (*path, key))


def test_no_entry_of_xgboost_can_go_missing_or_wild_unnoticed(folder):
    content = (folder / "model.json").read_bytes()
    expected = predictions(content, folder)
    for *path, key in places(json.loads(content)):
        document = json.loads(content)
        parent = reduce(getitem, path, document)
        for wild in (None, -7, 2**70, "2147483647", [], float("nan")):
            parent[key] = wild
            predictions(json.dumps(document).encode(), folder)
        del parent[key]
        found = predictions(json.dumps(document).encode(), folder)
        assert found is None or np.array_equal(found, expected), (*path, key)


@pytest.mark.parametrize(
    "content",
    [
        b"{i\x07learner" + b"[" * 100_000,
        b"{i\x07learner[#L\x7f" + b"\xff" * 7,
        b"{i\x07learner[$Z#L\x7f" + b"\xff" * 7,
        b'{"learner":' + b"[" * 100_000,
    ],
    ids=["deep", "long", "long and empty", "deep text"],
)
def test_absurd_depths_and_lengths_are_refused(folder, content):
    assert predictions(content, folder) is None
