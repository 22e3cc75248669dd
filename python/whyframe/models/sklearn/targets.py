"""A tree model for each target, as `MultiOutputRegressor` and `MultiOutputClassifier` hold."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whyframe.models.check import Reference
from whyframe.models.sklearn.private import Unreadable
from whyframe.models.sums import SideBySide
from whyframe.models.trees import Input, Tree, TreeModel


@dataclass(frozen=True)
class _References(Reference):
    members: Sequence[Reference]
    tolerance: float = 1e-9

    def of_table(self, table: Any, encoder: SideBySide) -> ArrayLike:
        pairs = zip(self.members, encoder.members, strict=True)
        return np.column_stack([member.of_table(table, part) for member, part in pairs])

    def of_rows(self, rows: pl.DataFrame, encoder: SideBySide) -> ArrayLike:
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
        inputs += [replace(input, column=input.column + starts[output]) for input in member.inputs]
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
        encoder=SideBySide([member.encoder for member in members]),
        reference=_References(checks, checks[0].tolerance) if len(checks) == len(members) else None,
    )
