"""skrub: most of its steps hand each column, alone, to a transformer of its own."""

from collections.abc import Sequence
from typing import Any

from whyframe.columns.feature import Feature
from whyframe.models.sklearn.other_steps.lineage import Lineage, in_place


def lineage_of(step: Any, names: Sequence[str] | None) -> Lineage | None:
    match type(step).__name__:
        case "TableVectorizer":
            kinds = step.column_to_kind_.items()
            labelled = {name: Feature("category") for name, kind in kinds if "cardinality" in kind}
            inputs, made = step.feature_names_in_, step.input_to_outputs_
            return Lineage(inputs, step.all_outputs_, made, labelled)
        case "ApplyToCols" if hasattr(step, "input_to_outputs_"):
            return Lineage(step.all_inputs_, step.all_outputs_, step.input_to_outputs_)
        case "ApplyToCols":
            inner = step.transformer_, step.used_inputs_, step.created_outputs_
            return Lineage(step.all_inputs_, step.all_outputs_, inner=inner)
        case "Cleaner":
            inputs = list(step.all_processing_steps_)
            return Lineage(inputs, step.all_outputs_, in_place(inputs))
        case "SquashingScaler":
            places = range(step.n_features_in_)
            return Lineage(places, places, in_place(places))
        case "SelectCols" if names is not None:
            return Lineage(names, step.columns_)
        case "DropCols" if names is not None:
            return Lineage(names, step.kept_cols_)
    return None
