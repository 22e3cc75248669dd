"""The main job with nothing but whyframe's run-time dependencies, to check an installation."""

import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl

import whyframe as wf

# LightGBM's text for one tree: 4 if both features are above 0.5, else 0, on evenly spread rows.
MODEL = """tree
version=v4
num_class=1
num_tree_per_iteration=1
max_feature_idx=1
objective=regression
feature_names=a b
feature_infos=[0:1] [0:1]

Tree=0
num_leaves=3
split_feature=0 1
threshold=0.5 0.5
decision_type=2 2
left_child=-1 -2
right_child=1 -3
leaf_value=0 0 4
leaf_count=50 25 25
internal_count=100 50

end of trees

pandas_categorical:null
"""

rows = pl.DataFrame({"a": np.ones(100_000), "b": np.ones(100_000)})
with tempfile.TemporaryDirectory() as folder:
    model, source, out = (Path(folder, name) for name in ("model.txt", "in.csv", "out.parquet"))
    model.write_text(MODEL)
    rows.write_csv(source)
    subprocess.run(
        [sys.executable, "-m", "whyframe", "explain", model, source, "-o", out], check=True
    )
    explainer = wf.Explainer(model)
    # The two features share the step from the average, 1, up to 4.
    for why in (explainer.shap(rows), explainer.shap(rows.lazy()), pl.read_parquet(out)):
        np.testing.assert_allclose(wf.importance(why).lazy().collect()["importance"], [1.5, 1.5])
for name in (
    "py.typed",
    "_native.pyi",
    *(f"reporting/page.{end}" for end in ("html", "css", "js")),
):
    assert files("whyframe").joinpath(name).is_file(), name
print(f"whyframe {wf.__version__} works on Python {sys.version.split()[0]}")
