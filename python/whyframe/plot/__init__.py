"""Plots: ordinary Altair charts, each drawn from a view."""

# ruff: noqa: E402
from whyframe.errors import import_extra

import_extra("altair", "plot")

from whyframe.plot.beeswarm import beeswarm
from whyframe.plot.break_down import break_down
from whyframe.plot.compare import compare
from whyframe.plot.counterfactual import counterfactual
from whyframe.plot.dependence import dependence
from whyframe.plot.force import force
from whyframe.plot.importance import importance
from whyframe.plot.interactions import interactions
from whyframe.plot.lime import lime, tangent
from whyframe.plot.lime_image import lime_image
from whyframe.plot.lime_text import lime_text
from whyframe.plot.mean_contribution import mean_contribution
from whyframe.plot.permutation import permutation_importance
from whyframe.plot.profiles import ale, partial_dependence
from whyframe.plot.waterfall import waterfall

__all__ = [
    "ale",
    "beeswarm",
    "break_down",
    "compare",
    "counterfactual",
    "dependence",
    "force",
    "importance",
    "interactions",
    "lime",
    "lime_image",
    "lime_text",
    "mean_contribution",
    "partial_dependence",
    "permutation_importance",
    "tangent",
    "waterfall",
]
