"""Row weights, such as exposure. A whole weight counts as that many copies of its row."""

import numpy as np
import polars as pl

from whyframe.arrays import Floats

#: Counts beyond this could overflow when they are multiplied.
_MOST_COPIES = 2.0**48


def copies(weights: pl.Series) -> pl.Series:
    """How many rows each line counts as, where the number matters as well as the proportion."""
    numbers = weights.to_numpy()
    whole = numbers.sum() < _MOST_COPIES and (numbers == numbers.round()).all()
    return weights if whole else weights / numbers.mean()


def weights_of(lines: pl.DataFrame) -> pl.Series | None:
    return lines["weight"] if "weight" in lines.columns else None


class Sample:
    """The finite ones of some values, in order, to look up by rank."""

    def __init__(self, values: pl.Series, weights: pl.Series | None = None) -> None:
        finite = values.is_finite().fill_null(False)
        numbers = values.filter(finite).to_numpy()
        self._reached: Floats | None = None
        if weights is None:
            self.values: Floats = np.sort(numbers)
            self.size: float = numbers.size
        else:
            order = np.argsort(numbers)
            self.values = numbers[order]
            self._reached = np.cumsum(weights.filter(finite).to_numpy()[order])
            self.size = float(self._reached[-1]) if numbers.size else 0.0

    def at(self, ranks: Floats) -> Floats:
        """The values that have this much weight before them."""
        reached = self._reached
        places = ranks if reached is None else np.searchsorted(reached, ranks, side="right")
        found: Floats = self.values[np.minimum(places.astype(np.int64), self.values.size - 1)]
        return found

    def before(self, values: Floats) -> Floats:
        """The weight of all that is less than each of these."""
        places = np.searchsorted(self.values, values)
        weight = places if self._reached is None else np.append(0.0, self._reached)[places]
        return np.asarray(weight, np.float64)

    def inner(self, parts: int) -> tuple[float, float]:
        """The ends of what is left without the lowest and the highest of so many equal parts."""
        tail = self.size / parts
        # Just short of the upper tail, so that both ends lose the same weight.
        low, high = self.at(np.array([tail, (self.size - tail) * (1 - 1e-14)]))
        return float(low), float(high)
