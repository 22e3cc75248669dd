"""`Explainer.lime`."""
