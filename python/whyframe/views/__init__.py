"""Views: from any long frame to a tidy frame that answers one question."""

from whyframe.views.effects import dependence
from whyframe.views.ranking import importance
from whyframe.views.story import compare, waterfall
from whyframe.views.swarm import beeswarm

__all__ = ["beeswarm", "compare", "dependence", "importance", "waterfall"]
