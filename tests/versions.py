"""Marks for the tests of features that older libraries lack."""

from importlib import import_module

import polars as pl
import pytest
from sklearn.preprocessing import MaxAbsScaler

#: Older libraries see no column names in today's Polars frames.
NAMES_POLARS = hasattr(MaxAbsScaler().fit(pl.DataFrame({"a": [1.0]})), "feature_names_in_")
fits_on_polars = pytest.mark.skipif(
    not NAMES_POLARS, reason="scikit-learn cannot name Polars columns"
)


def has(library, version):
    return tuple(map(int, import_module(library).__version__.split(".")[:2])) >= version


def needs(library, version):
    return pytest.mark.skipif(not has(library, version), reason=f"needs {library} {version}")
