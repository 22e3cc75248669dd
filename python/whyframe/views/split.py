"""Take a long frame apart by its labels, without copying it where that can be avoided."""

from collections import defaultdict
from collections.abc import Sequence

import polars as pl

#: Slices beat a copy while the stretches of equal labels are this long on average.
_LONG_STRETCH = 500


def split(held: pl.DataFrame, labels: Sequence[str]) -> dict[tuple[str, ...], pl.DataFrame]:
    """The lines of each combination of Categorical `labels`, in their order.

    Large frames come feature by feature, so their parts are slices. `partition_by` would copy
    them, which takes longer than any view.
    """
    starts = _stretch_starts(held, labels)
    if starts.len() * _LONG_STRETCH > held.height:
        return held.partition_by(labels, as_dict=True)
    keys = held.select(pl.col(labels).gather(starts)).iter_rows()
    ends = [*starts.slice(1), held.height]
    stretches = defaultdict(list)
    for key, start, end in zip(keys, starts, ends, strict=False):
        stretches[key].append(held.slice(start, end - start))
    return {key: pl.concat(parts, rechunk=False) for key, parts in stretches.items()}


def _stretch_starts(held: pl.DataFrame, labels: Sequence[str]) -> pl.Series:
    lengths = (held[name].to_physical().rle().struct["len"] for name in labels)
    return pl.concat([length.cum_sum() - length for length in lengths]).unique().sort()
