"""`Explainer.permutation_importance`."""
