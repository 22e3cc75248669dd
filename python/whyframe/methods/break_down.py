"""`Explainer.break_down`."""
