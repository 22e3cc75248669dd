"""`Explainer.tangent`."""
