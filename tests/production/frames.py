import polars as pl
from polars.testing import assert_frame_equal


def assert_same_lines(found, expected):
    """Equal but for rounding, the order of lines, and text in the place of Categoricals."""
    found, expected = (frame.cast({pl.Categorical: pl.String}) for frame in (found, expected))
    keys = [name for name in ("row", "output", "feature", "other") if name in expected.columns]
    if keys:
        found, expected = found.sort(keys), expected.sort(keys)
    tolerance = 1e-6 if pl.Float32 in expected.dtypes else 1e-12
    assert_frame_equal(found, expected, rel_tol=tolerance, abs_tol=tolerance)
