"""Partial dependence, ICE and ALE."""
