"""Plots: ordinary Altair charts, each drawn from a view."""

# ruff: noqa: E402
from whyframe.errors import import_extra

import_extra("altair", "plot")

from whyframe.plot.break_down import break_down
from whyframe.plot.contrast import compare
from whyframe.plot.effects import dependence
from whyframe.plot.lime import lime, tangent
from whyframe.plot.overlay import lime_image
from whyframe.plot.pairs import interactions
from whyframe.plot.permutation import permutation_importance
from whyframe.plot.profiles import ale, partial_dependence
from whyframe.plot.ranking import importance
from whyframe.plot.steps import waterfall
from whyframe.plot.swarm import beeswarm
from whyframe.plot.tug import force
from whyframe.plot.words import lime_text

__all__ = [
    "ale",
    "beeswarm",
    "break_down",
    "compare",
    "dependence",
    "force",
    "importance",
    "interactions",
    "lime",
    "lime_image",
    "lime_text",
    "partial_dependence",
    "permutation_importance",
    "tangent",
    "waterfall",
]
