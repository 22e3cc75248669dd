"""How a model's prediction changes along a feature: partial dependence, ICE and ALE."""

from whyframe.methods.profiles.accumulated import ale
from whyframe.methods.profiles.dependence import ice, partial_dependence

__all__ = ["ale", "ice", "partial_dependence"]
