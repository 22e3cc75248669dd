"""docs/api.md has every public name with its arguments and defaults, and no others."""

import inspect
import re
from pathlib import Path

import polars as pl

import whyframe as wf
import whyframe.spark

PAGE = Path(__file__).parents[1] / "docs" / "api.md"


def public_names():
    explainer = wf.Explainer(pl.col("x"), pl.DataFrame({"x": [0.0, 1.0]}))
    homes = {"wf": wf, "wf.plot": wf.plot, "explainer": explainer, "explainer.expr": explainer.expr}
    found = {"wf.spark.shap": whyframe.spark.shap}
    for prefix, home in homes.items():
        names = getattr(home, "__all__", dir(home))
        found |= {f"{prefix}.{name}": getattr(home, name) for name in names if name[0] != "_"}
    return {name: thing for name, thing in found.items() if name not in homes}


def spelled(name, thing):
    """The name, and any signature as a caller would write it."""
    if not callable(thing) or thing is wf.WhyframeError:
        return name
    bare = [
        own.replace(annotation=own.empty) for own in inspect.signature(thing).parameters.values()
    ]
    return name + str(inspect.Signature(bare)).replace("'", '"').replace("=Float", "=pl.Float")


def test_the_page_and_the_package_have_the_same_signatures():
    written = re.findall(
        r"^\| `((?:wf|explainer)\.[^`]+)` \|", PAGE.read_text("utf-8"), re.MULTILINE
    )
    assert sorted(written) == sorted(spelled(*item) for item in public_names().items())
