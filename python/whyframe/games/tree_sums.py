"""A model's scores as a formula of sums of trees, for the search that proves counterfactuals."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.caching import cached_property
from whyframe.games.scales import Scale
from whyframe.games.splits import Splits
from whyframe.models.check import PackedReference, Reference
from whyframe.models.formulas import Formula, Term, margin, total
from whyframe.models.model import Model
from whyframe.models.trees import TreeModel

#: Margins that differ by less than this share of their reach are equal, in double precision.
_TIE = 1e-12
#: A library whose scores may differ from ours by more than this adds in single precision.
_DOUBLE_TOLERANCE = 1e-8


@dataclass(frozen=True, eq=False)
class TreeSums:
    model: Model
    trees: TreeModel
    #: From the margins to each of the model's own outputs.
    formula: Formula
    is_softmax: bool = False

    @staticmethod
    def of(model: Model, scale: Scale) -> "TreeSums | None":
        if not isinstance(model, TreeModel):
            return None
        count, link = model.n_outputs, model.link
        if scale == "raw":
            return TreeSums(model, model, Formula.identity(count))
        return TreeSums(model, model, link.formula(count), link.function == "softmax")

    @cached_property
    def splits(self) -> Splits:
        return Splits(self.trees, self.encode)

    @property
    def beside(self) -> frozenset[int]:
        """The features that add to the margins in some other way than through the trees."""
        return frozenset()

    def encode(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return self.trees.encode(rows)

    def margins(self, rows: pl.DataFrame) -> Floats:
        return self.trees.predict(rows)

    def terms(self) -> list[Term]:
        """Each output, written so that its parts are monotone."""
        margins = list(map(margin, range(self.formula.inputs)))
        if not self.is_softmax:
            return self.formula.of(margins)
        factor = self.model.link.factor
        odds_against = (
            total([(factor * (other - one)).exp() for other in margins if other is not one])
            for one in margins
        )
        return [(-(odds.maximum(0) + 1).log()).exp() for odds in odds_against]

    @cached_property
    def _library(self) -> Reference | None:
        reference = self.trees.reference
        return reference.unpack() if isinstance(reference, PackedReference) else reference

    @cached_property
    def single(self) -> bool:
        """Whether the library may add its trees in single precision, as XGBoost does."""
        if self._library is not None:
            return self._library.tolerance > _DOUBLE_TOLERANCE
        return any(input.single for input in self.trees.inputs)

    @cached_property
    def _reach(self) -> float:
        """The largest size that a margin can have on the way to its sum."""
        reach = np.abs(self.trees.intercept)
        for tree in self.trees.trees:
            leaves = np.abs(tree.value.reshape(len(tree.left), -1)[tree.left < 0]).max(axis=0)
            reach[tree.output : tree.output + len(leaves)] += leaves
        return float(reach.max()) or 1.0

    @property
    def tie(self) -> float:
        return _TIE * self._reach

    @property
    def room(self) -> float:
        """How far the library's margin can be from ours.

        Each addition errs by at most 2**-24 of the reach, and errors grow as the root of their
        number. Twice that is over six standard deviations, were every partial sum the largest.
        """
        additions = len(self.trees.trees) / self.trees.n_outputs + 4
        return 2.0**-23 * additions**0.5 * self._reach if self.single else 2 * self.tie

    @property
    def asks_library(self) -> bool:
        return self._library is not None

    def library_margins(self, rows: pl.DataFrame) -> Floats:
        assert self._library is not None
        coded = self.trees.features.code(rows)
        with warnings.catch_warnings(action="ignore"):
            scores = self._library.scores(lambda: coded, None, self.trees.encoder)
        return np.asarray(scores, np.float64).reshape(rows.height, -1).T
