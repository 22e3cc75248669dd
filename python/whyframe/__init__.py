"""Why a model predicted what it did, for millions of rows, as a Polars DataFrame."""

from importlib import import_module
from typing import TYPE_CHECKING

from whyframe import processes as processes  # It watches for forks from now on.
from whyframe.errors import WhyframeError

if TYPE_CHECKING:
    from whyframe import plot
    from whyframe.bridges import from_shap, to_shap, wide
    from whyframe.explainer import Explainer
    from whyframe.methods.correlated import correlated
    from whyframe.methods.counterfactual.changed_rows import changed_rows
    from whyframe.methods.lime.image import lime_image
    from whyframe.methods.lime.text import lime_text
    from whyframe.methods.shapley_values import shapley_values
    from whyframe.models.blend import blend
    from whyframe.reporting import report
    from whyframe.views.beeswarm import beeswarm
    from whyframe.views.dependence import dependence
    from whyframe.views.importance import importance
    from whyframe.views.mean_contribution import mean_contribution
    from whyframe.views.waterfall import compare, waterfall

__all__ = [
    "Explainer",
    "WhyframeError",
    "beeswarm",
    "blend",
    "changed_rows",
    "compare",
    "correlated",
    "dependence",
    "from_shap",
    "importance",
    "lime_image",
    "lime_text",
    "mean_contribution",
    "plot",
    "report",
    "shapley_values",
    "to_shap",
    "waterfall",
    "wide",
]

# Names load on first use, so that `whyframe --help` does not wait for Polars or Altair.
_HOMES = {
    "Explainer": "explainer",
    "blend": "models.blend",
    "changed_rows": "methods.counterfactual.changed_rows",
    "mean_contribution": "views.mean_contribution",
    **dict.fromkeys(["from_shap", "to_shap", "wide"], "bridges"),
    "correlated": "methods.correlated",
    "lime_image": "methods.lime.image",
    "lime_text": "methods.lime.text",
    "report": "reporting",
    "shapley_values": "methods.shapley_values",
    **dict.fromkeys(["beeswarm", "compare", "dependence", "importance", "waterfall"], "views"),
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        found = getattr(import_module(f"whyframe.{_HOMES[name]}"), name)
    elif name in ("plot", "spark"):
        found = import_module(f"whyframe.{name}")
    elif name == "__version__":
        found = import_module("importlib.metadata").version("whyframe")
    else:
        raise AttributeError(f"module 'whyframe' has no attribute {name!r}")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return __all__
