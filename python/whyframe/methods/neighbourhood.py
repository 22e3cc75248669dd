"""`Explainer.neighbourhood_shap`."""
