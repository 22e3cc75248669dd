"""The long frame's columns. Users store these frames, so a change here needs a migration."""

import polars as pl

LABEL = pl.Categorical()

#: Before the `keep=` columns and a method's own.
LEADING = ("row", "feature", "value", "level")
#: After them.
TRAILING = ("output", "scale", "method", "base", "prediction", "contribution", "std_error")
#: The second feature of a pair.
PAIR = ("other", "other_value", "other_level")

#: The line that holds the sum of what `top=` left out.
OTHER = "(other)"
#: The line of a comparison that holds the rows' bases, where those differ.
BASE = "(base)"
#: The line of a shift in loss that stands for the label.
TARGET = "(target)"
