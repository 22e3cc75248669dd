"""feature-engine: a step changes its `variables_` in place, or adds columns made from each."""

from collections.abc import Sequence
from typing import Any

from whyframe.models.sklearn.other_steps.lineage import Lineage, in_place, kind_of

# Left out: RandomSampleImputer, whose draws depend on the batch or on other columns, the steps
# that drop rows, and those that combine columns.
_IN_PLACE = {
    "ArbitraryDiscretiser",
    "ArbitraryNumberImputer",
    "ArbitraryOutlierCapper",
    "ArcSinhTransformer",
    "ArcsinTransformer",
    "BoxCoxTransformer",
    "CountFrequencyEncoder",
    "DecisionTreeDiscretiser",
    "DecisionTreeEncoder",
    "EqualFrequencyDiscretiser",
    "EqualWidthDiscretiser",
    "GeometricWidthDiscretiser",
    "LogCpTransformer",
    "LogTransformer",
    "MeanEncoder",
    "MeanNormalizationScaler",
    "OrdinalEncoder",
    "PowerTransformer",
    "RareLabelEncoder",
    "ReciprocalTransformer",
    "WoEEncoder",
    "YeoJohnsonTransformer",
}
#: These fill gaps or settle types, and leave every other value as it is.
_FILLING = {
    "CategoricalImputer",
    "EndTailImputer",
    "MatchCategories",
    "MatchVariables",
    "MeanMedianImputer",
}


def lineage_of(step: Any, names: Sequence[str] | None) -> Lineage | None:
    if type(step).__name__ == "SklearnTransformerWrapper":
        return _wrapped(step)
    if (made := _made(step)) is None:
        return None
    labelled = {
        name: kind_of(labels) for name, labels in vars(step).get("encoder_dict_", {}).items()
    }
    return Lineage(step.feature_names_in_, step.get_feature_names_out(), made, labelled)


def _made(step: Any) -> dict[Any, list[Any]] | None:
    kind = type(step).__name__
    if kind in _FILLING or type(step).transform.__qualname__ == "BaseSelector.transform":
        return {}
    if kind in _IN_PLACE:
        return in_place(step.variables_)
    match kind:
        case "OneHotEncoder":
            levels = step.encoder_dict_
            return {name: [f"{name}_{level}" for level in levels[name]] for name in step.variables_}
        case "StringSimilarityEncoder":
            return {
                name: [f"{name}_{level or 'nan'}" for level in step.encoder_dict_[name]]
                for name in step.variables_
            }
        case "Winsorizer":
            tails = ("left", "right") if step.tail == "both" else (step.tail,)
            flags = _suffixed(step, *(tails if step.add_indicators else ()))
            return {name: [name, *flags[name]] for name in step.variables_}
        case "AddMissingIndicator":
            return _suffixed(step, "na")
        case "CyclicalFeatures":
            return _suffixed(step, "sin", "cos")
        case "DatetimeOrdinal":
            return _suffixed(step, "ordinal")
        case "DatetimeFeatures" if step.variables != "index":
            from feature_engine.datetime._datetime_constants import FEATURES_SUFFIXES

            parts = step.features_to_extract_
            return _suffixed(step, *(FEATURES_SUFFIXES[part][1:] for part in parts))
    return None


def _suffixed(step: Any, *suffixes: str) -> dict[Any, list[Any]]:
    return {name: [f"{name}_{suffix}" for suffix in suffixes] for name in step.variables_}


def _wrapped(step: Any) -> Lineage:
    inputs, outputs = step.feature_names_in_, step.get_feature_names_out()
    if hasattr(step, "features_to_drop_"):
        return Lineage(inputs, outputs)
    inner, results = step.transformer_, step.variables_
    if type(inner).__name__ in ("OneHotEncoder", "PolynomialFeatures"):
        results = inner.get_feature_names_out(step.variables_)
    return Lineage(inputs, outputs, inner=(inner, step.variables_, results))
