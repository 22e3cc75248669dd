"""A tree model for each target, as `MultiOutputRegressor` and `MultiOutputClassifier` hold."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whyframe.columns.feature import Feature, Features
from whyframe.columns.storage import Form
from whyframe.models.check import Reference
from whyframe.models.encoders import Encoder
from whyframe.models.sklearn.private import Unreadable
from whyframe.models.trees import Input, Tree, TreeModel


@dataclass(frozen=True)
class _SideBySide(Encoder):
    """Each member's columns in turn."""

    members: Sequence[Encoder]

    @property
    def sources(self) -> Sequence[tuple[int, ...]]:
        return [own for member in self.members for own in member.sources]

    @property
    def credited(self) -> Sequence[tuple[int, ...]]:
        return [own for member in self.members for own in member.credited]

    def encode(self, rows: pl.DataFrame) -> list[pl.Series]:
        return [column for member in self.members for column in member.encode(rows)]

    @property
    def calls_estimator(self) -> bool:
        return any(member.calls_estimator for member in self.members)

    def features(self) -> Sequence[Feature]:
        return self.members[0].features()

    def features_in(self, rows: pl.DataFrame) -> Sequence[Feature] | None:
        return self.members[0].features_in(rows)

    def given(self, features: Features, form: Form | None) -> Encoder:
        return _SideBySide([member.given(features, form) for member in self.members])


@dataclass(frozen=True)
class _References(Reference):
    members: Sequence[Reference]
    tolerance: float = 1e-9

    def of_table(self, table: Any, encoder: _SideBySide) -> ArrayLike:
        pairs = zip(self.members, encoder.members, strict=True)
        return np.column_stack([member.of_table(table, part) for member, part in pairs])

    def of_rows(self, rows: pl.DataFrame, encoder: _SideBySide) -> ArrayLike:
        pairs = zip(self.members, encoder.members, strict=True)
        return np.column_stack([member.of_rows(rows, part) for member, part in pairs])


def join(members: Sequence[TreeModel]) -> TreeModel:
    """One output for each member. All were fitted on the same columns."""
    first = members[0]
    if any(member.n_outputs > 1 or member.link != first.link for member in members):
        raise Unreadable("The model's targets have several classes each, or differ in scale.")
    starts = [0, *accumulate(len(member.encoder.sources) for member in members)]
    trees: list[Tree] = []
    inputs: list[Input] = []
    for output, member in enumerate(members):
        for tree in map(copy.copy, member.trees):
            tree.input, tree.output = tree.input + len(inputs), output
            trees.append(tree)
        inputs += [replace(own, column=own.column + starts[output]) for own in member.inputs]
    checks = [member.reference for member in members if isinstance(member.reference, Reference)]
    return replace(
        first,
        n_outputs=len(members),
        labels=None,
        classifier=False,
        decision=None,
        trees=trees,
        inputs=inputs,
        intercept=[member.intercept[0] for member in members],
        encoder=_SideBySide([member.encoder for member in members]),
        reference=_References(checks, checks[0].tolerance) if len(checks) == len(members) else None,
    )
