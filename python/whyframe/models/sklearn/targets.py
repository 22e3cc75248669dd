"""A tree model for each target, as `MultiOutputRegressor` and `MultiOutputClassifier` hold."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whyframe.models.sklearn.steps import Unreadable
from whyframe.models.trees import Encoder, Input, Tree, TreeModel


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

    def shown(self, rows: pl.DataFrame) -> Sequence[pl.Series]:
        return self.members[0].shown(rows)

    def text_features(self) -> frozenset[int]:
        return self.members[0].text_features()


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
    checks = [member.reference for member in members if member.reference is not None]

    def predict(rows: pl.DataFrame, columns: Sequence[pl.Series]) -> ArrayLike:
        parts = (columns[start:stop] for start, stop in pairwise(starts))
        return np.column_stack([c.predict(rows, p) for c, p in zip(checks, parts, strict=True)])

    return replace(
        first,
        n_outputs=len(members),
        labels=None,
        classifier=False,
        trees=trees,
        inputs=inputs,
        intercept=[member.intercept[0] for member in members],
        encoder=_SideBySide([member.encoder for member in members]),
        reference=replace(checks[0], predict=predict) if len(checks) == len(members) else None,
    )
