"""optbinning: a BinningProcess bins each variable alone, and keeps those that it selected."""

from collections.abc import Sequence
from typing import Any

from whyframe.columns.feature import Feature
from whyframe.models.sklearn.other_steps.lineage import Lineage, in_place


def lineage_of(step: Any, names: Sequence[str] | None) -> Lineage | None:
    if type(step).__name__ != "BinningProcess":
        return None
    variables, selected = list(map(str, step.variable_names)), step.get_support(names=True)
    # It takes a frame's columns by name, in any order, and an array's by position.
    inputs = names if names is not None and set(names) == set(variables) else variables
    labelled = {
        name: Feature("category")
        for name in selected
        if step.get_binned_variable(str(name)).dtype == "categorical"
    }
    return Lineage(inputs, selected, in_place(variables), labelled)
