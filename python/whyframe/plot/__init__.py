"""Plots: ordinary Altair charts, each drawn from a view."""

from whyframe.errors import import_extra

import_extra("altair", "plot")
