"""category_encoders: each column in `cols` is replaced, and the others pass through."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from whyframe.columns.feature import Feature
from whyframe.columns.series import is_gap
from whyframe.models.sklearn.labels import levels_of
from whyframe.models.sklearn.other_steps.lineage import Lineage, in_place

_IN_PLACE = {
    "CatBoostEncoder",
    "CountEncoder",
    "GLMMEncoder",
    "JamesSteinEncoder",
    "LeaveOneOutEncoder",
    "MEstimateEncoder",
    "OrdinalEncoder",
    "QuantileEncoder",
    "TargetEncoder",
    "WOEEncoder",
}
#: For each column these keep a table, with a line for each level and a column for each output.
_TABULATED = {
    "BackwardDifferenceEncoder",
    "BaseNEncoder",
    "BinaryEncoder",
    "GrayEncoder",
    "HelmertEncoder",
    "OneHotEncoder",
    "PolynomialEncoder",
    "RankHotEncoder",
    "SumEncoder",
}


def lineage_of(step: Any, names: Sequence[str] | None) -> Lineage | None:
    made = None if getattr(step, "composite_members_", None) else _made(step)
    if made is None:
        return None
    labelled = dict.fromkeys(step.cols, Feature("category"))
    # Grouping rare levels renames them before the ordinal encoder sees them.
    ordinal = step if type(step).__name__ == "OrdinalEncoder" else vars(step).get("ordinal_encoder")
    if ordinal is not None and not getattr(step, "min_group_lumping_", None):
        for entry in ordinal.mapping:
            labels = [label for label in entry["mapping"].keys() if not is_gap(label)]  # noqa: SIM118
            labelled[entry["col"]] = Feature.of(levels_of(np.fromiter(labels, object)))
    return Lineage(step.feature_names_in_, step.get_feature_names_out(), made, labelled)


def _made(step: Any) -> dict[Any, list[Any]] | None:
    kind = type(step).__name__
    if kind in _IN_PLACE:
        return in_place(step.cols)
    if kind in _TABULATED:
        return {entry["col"]: list(entry["mapping"].columns) for entry in step.mapping}
    match kind:
        case "MultiHotEncoder":
            return {entry["col"]: entry["columns"] for entry in step.mapping}
        case "CountTargetEncoder":  # Several classes have a table, and two a Series.
            return {c: list(getattr(step.mapping[c], "columns", [c])) for c in step.cols}
        case "SummaryEncoder":
            return {c: [f"{c}_{round(q * 100)}" for q in step.quantiles] for c in step.cols}
        case "HashingEncoder" if len(step.cols) == 1:  # Several columns share their buckets.
            return {step.cols[0]: [f"col_{at}" for at in range(step.n_components)]}
    return None
