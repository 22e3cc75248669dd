"""Target statistics (CTRs): numbers looked up by the hash of one or more columns' levels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from whyframe.arrays import Floats

#: In the order of the binary format's codes.
KINDS = (
    "Borders",
    "Buckets",
    "BinarizedTargetMeanValue",
    "FloatTargetMeanValue",
    "Counter",
    "FeatureFreq",
)
MEANS, COUNTERS = KINDS[2:4], KINDS[4:]
#: The key of an empty slot, which files keep.
NO_KEY = np.uint64(2**64 - 1)
_MOST_BORDERS = 255


@dataclass(frozen=True)
class Combination:
    """What is hashed, in this order. Features go by their index among those of their kind."""

    #: The level of each of these categorical features,
    levels: tuple[int, ...]
    #: whether each of these numeric features is above its border,
    above: tuple[tuple[int, float], ...]
    #: and whether each of these one-hot features has the level with this hash.
    equal: tuple[tuple[int, int], ...]


@dataclass(frozen=True, eq=False)
class Table:
    """What training counted for each combination of levels that it saw."""

    combination: Combination
    kind: str
    keys: NDArray[np.uint64]
    #: A line for each key: a sum and a count for a mean, one count, or a count for each class.
    counts: Floats
    #: What a counter's counts are shares of.
    denominator: int


@dataclass(frozen=True)
class Statistic:
    table: Table
    #: The class that is counted, or the last that is not.
    target: int
    prior: tuple[float, float]
    shift: float
    scale: float
    borders: NDArray[np.float32]

    def bins(self) -> NDArray[np.uint8]:
        """For each key, and then for any other, how many borders the statistic is above."""
        if len(self.borders) > _MOST_BORDERS or len(self.table.keys) != len(self.table.counts):
            raise ValueError("a target statistic does not match its table")
        part, whole = (np.asarray(counts, np.float32) for counts in self._counts())
        # Borders lie a rounding error below common values, so each step is in single precision.
        prior_part, prior_whole, shift, scale = np.array(
            [*self.prior, self.shift, self.scale], np.float32
        )
        values = ((part + prior_part) / (whole + prior_whole) + shift) * scale
        bins = np.where(np.isnan(values), 0, np.searchsorted(self.borders, values))
        return bins.astype(np.uint8)

    def _counts(self) -> tuple[Floats, Floats | int]:
        kind = self.table.kind
        counts = np.concatenate([self.table.counts, np.zeros((1, self.table.counts.shape[1]))])
        if kind in MEANS:
            return counts[:, 0], counts[:, 1]
        if kind in COUNTERS:
            return counts[:, 0], self.table.denominator
        if kind == "Buckets":
            return counts[:, self.target], counts.sum(axis=1)
        first = 1 if counts.shape[1] == 2 else self.target + 1
        return counts[:, first:].sum(axis=1), counts.sum(axis=1)
