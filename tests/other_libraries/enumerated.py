"""Compares an Explainer with enumeration through the model's own prediction."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from scikit_oracles import against_background


def made(path, *arguments, **options):
    """An instance of a class, if its library is installed."""
    module, _, name = path.rpartition(".")
    return getattr(pytest.importorskip(module), name)(*arguments, **options)


def assert_enumerated(why, predict, rows, background, atol=1e-6):
    """`why` explains every output that `predict` gives, for pandas `rows`."""
    names = list(background.columns)
    assert why["feature"].unique(maintain_order=True).to_list() == names
    for at in range(len(rows)):
        expected = against_background(predict, rows.iloc[[at]], background)
        lines = why.filter(row=at).partition_by("output", maintain_order=True)
        found = np.column_stack([part["contribution"] for part in lines])
        assert_allclose(found, expected, atol=atol)
        predictions = [part["prediction"][0] for part in lines]
        assert_allclose(predictions, np.ravel(predict(rows.iloc[[at]])), atol=atol)
    assert why["contribution"].abs().max() > 100 * atol
