import numpy as np
import polars as pl
import pytest

import whyframe as wf

ROWS = pl.DataFrame(np.random.default_rng(0).normal(size=(9, 2)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.dot([1, 1]),
        lambda x: x.sum(axis=1),
        lambda x: x.astype(np.float32)[:, 0],
        lambda x: [row[0] * row[1] for row in x],
        lambda x: (x**2).mean(1),
    ],
)
def test_a_function_of_arrays_is_told_how_to_get_them(function):
    with pytest.raises(wf.WhyframeError, match=r"expects a NumPy array.*to_numpy"):
        wf.Explainer(function, ROWS.to_numpy())
    assert wf.Explainer(lambda rows: function(rows.to_numpy()), ROWS).shap(ROWS).height == 18
