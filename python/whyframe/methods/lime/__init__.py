"""LIME for tables, text and images."""
