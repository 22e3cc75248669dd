"""Long frames with contributions that a test chose, so that it knows what a view must say."""

import numpy as np
import polars as pl

from whyframe.frames.schema import LABEL

AWKWARD = [
    "</script><b>",
    'say "hi"',
    "it's",
    "a.b[0]",
    "back\\",
    "^a$",
    "*",
    "constructor",
    "年齢",
]


def long(values, contributions, *, base=1.0, keep=None, **constants):
    """`values` and `contributions` map each feature to a list with an entry for every row."""
    labels = {"output": "prediction", "scale": "prediction", "method": "tree"} | constants
    prediction = base + np.sum(list(contributions.values()), axis=0)
    blocks = []
    for name, contribution in contributions.items():
        column = pl.Series(values[name])
        nothing = pl.Series([None] * len(column))
        numeric = column.dtype.is_numeric()
        block = {
            "row": pl.Series(range(len(column)), dtype=pl.UInt32),
            "feature": pl.Series([name] * len(column), dtype=LABEL),
            "value": (column if numeric else nothing).cast(pl.Float64),
            "level": (nothing if numeric else column).cast(pl.String).cast(LABEL),
            **(keep or {}),
            **{key: pl.Series([text] * len(column), dtype=LABEL) for key, text in labels.items()},
            "base": np.zeros(len(column)) + base,
            "prediction": prediction,
            "contribution": np.asarray(contribution, float),
            "std_error": nothing.cast(pl.Float64),
        }
        blocks.append(pl.DataFrame(block))
    return pl.concat(blocks, rechunk=False)


def people(**constants):
    """Four rows, small enough to work out by hand."""
    return long(
        {"age": [54, 20, None, 31], "job": ["cook", None, "cook", "nurse"], "pay": [1.5, 2, 3, 4]},
        {"age": [3, -1, 0, 4], "job": [-2, 1, 1, 0], "pay": [0.5, 0.5, -2, 0]},
        keep={"sex": ["f", "m", None, "f"]},
        **constants,
    )


def crowd(rows=2_000, seed=0, **constants):
    """The effect of x changes sign with `side`, and that of `town` grows with z."""
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, rows))
    side = rng.choice(["left", "right"], rows)
    town = rng.integers(40, size=rows)
    x[::50] = np.nan
    return long(
        {
            "x": pl.Series(x).fill_nan(None),
            "z": z,
            "noise": noise,
            "side": side.tolist(),
            "town": [f"town {at}" if at else None for at in town],
        },
        {
            "x": np.nan_to_num(x, nan=1) * np.where(side == "left", -2, 2),
            "z": z,
            "noise": noise / 10,
            "side": np.where(side == "left", -0.5, 0.5),
            "town": town / 80 + z / 10,
        },
        keep={"half": np.arange(rows) % 2},
        **constants,
    )


def pairs():
    """Interactions of a, b and c on two rows. No tree joins b and c."""
    values = {"a": (1.0, 2.0), "b": (10.0, 20.0), "c": (100.0, 200.0)}
    effects = {"aa": [4, -4], "bb": [1, 1], "cc": [0.5, 0], "ab": [2, -2], "ac": [-3, 3]}
    frame = long({name: values[name[0]] for name in effects}, effects)
    names = pl.col("feature").cast(pl.String)
    return frame.with_columns(
        feature=names.str.head(1).cast(LABEL),
        other=names.str.tail(1).cast(LABEL),
        other_value=pl.Series([value for name in effects for value in values[name[1]]]),
        other_level=pl.lit(None, LABEL),
    )


def awkward():
    """Names, levels, a cohort and an output that a page, a chart or a query could take for code."""
    count = len(AWKWARD)
    return long(
        dict.fromkeys(AWKWARD, AWKWARD),
        {name: np.arange(count) - 2.5 + at for at, name in enumerate(AWKWARD)},
        keep={"^.*$": (AWKWARD[:2] * count)[:count]},
        output="</script>'\"\\",
    )


def shuffled(frame):
    return frame.sample(fraction=1.0, shuffle=True, seed=1)


def weighed(why, weights):
    return why.with_columns(w=pl.lit(pl.Series(weights)).gather(pl.col("row")))


def repeated(why):
    copies = why.with_columns(copy=pl.int_ranges("w")).filter(pl.col("w") > 0).explode("copy")
    return copies.with_columns(row=pl.col("row") * 10 + pl.col("copy"))
