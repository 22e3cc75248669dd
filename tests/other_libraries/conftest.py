import warnings

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True)
def _quiet():
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        yield


@pytest.fixture(scope="package")
def loans():
    """A table with text, a code and numbers, and a target in which they interact."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": rng.uniform(0.1, 0.9, 200),
            "city": rng.choice(["Oslo", "Lima", "Perth", "Accra"], 200),
            "term": rng.choice([12, 36, 60], 200),
            "job": rng.choice(["cook", "nurse", "pilot"], 200),
        }
    )
    target = (
        table["income"] * (1 + 3 * (table["city"] == "Lima"))
        + (table["job"] == "cook") * table["term"] / 30
        + rng.normal(0, 0.4, 200)
    )
    return table, target
