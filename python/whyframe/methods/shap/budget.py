"""How many rows a model may score for each row that is explained."""

from dataclasses import dataclass

from whyframe import _native
from whyframe.errors import WhyframeError, check_count

_DEFAULT_RANGE = (25_000, 100_000)
#: One row's scores are held together: at most this many model rows, and this many numbers.
MOST_MODEL_ROWS, _MOST_SCORES = 1 << 25, 1 << 27


def check_budget(budget: object) -> None:
    if budget is not None:
        check_count("budget", budget)


@dataclass(frozen=True)
class Size:
    """The size of a row's game. Every count of model rows includes the row itself."""

    players: int
    background: int
    outputs: int

    @property
    def limit(self) -> int:
        return min(MOST_MODEL_ROWS, _MOST_SCORES // self.outputs)

    @property
    def exact(self) -> int:
        """The model rows that exact values take if the row shares no value with the background."""
        return self.background * ((1 << self.players) - 2) + 1

    @property
    def default(self) -> int:
        """Two pairs of orders for each background row, within bounds."""
        least, most = _DEFAULT_RANGE
        return min(max(4 * (self.players - 1) * self.background + 1, least), most, self.limit)

    def for_sampling(self, budget: int | None) -> int:
        least = min(
            _native.least_budget(self.players, self.background, self.outputs) + 1, self.exact
        )
        budget = self.within_limit(max(self.default, least) if budget is None else budget)
        return self._at_least(min(budget, self.exact), least, "")

    def within_limit(self, budget: int) -> int:
        if min(budget, self.exact) > self.limit:
            raise WhyframeError(
                f"A budget of {budget:,} is beyond the limit of {self.limit:,} model rows for each "
                "row explained. Lower it, or join features with groups=."
            )
        return min(budget, self.limit)

    def for_kernel(self, budget: int | None) -> int:
        """Each coalition takes the whole background, and each player needs a pair of them."""
        least = min(2 * self.players * self.background + 1, self.exact)
        remedy = ', use fewer background rows, or use method="sampling"'
        budget = max(self.default, 2 * least) if budget is None else budget
        return min(self._at_least(budget, least, remedy), self.exact)

    def _at_least(self, budget: int, least: int, remedy: str) -> int:
        if budget < least:
            raise WhyframeError(
                f"budget={budget} is too small to give an answer for {self.players:,} features and "
                f"{self.background:,} background rows. Raise it to at least {least}{remedy}."
            )
        return int(budget)
