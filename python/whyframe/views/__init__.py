"""Views: from any long frame to a tidy frame that answers one question."""

from whyframe.views.ranking import importance

__all__ = ["importance"]
