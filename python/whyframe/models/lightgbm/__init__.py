"""LightGBM boosters, their scikit-learn wrappers, and saved text models."""

from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from whyframe.errors import WhyframeError
from whyframe.models import boosters, links
from whyframe.models.lightgbm.categories import encoder_of
from whyframe.models.lightgbm.text import ModelText
from whyframe.models.links import Link
from whyframe.models.model import Hints, Model
from whyframe.models.trees import Reference, TreeModel

_LINEAR = "This LightGBM model has linear trees, whose leaves are not constants"
_CLASSIFYING = ("binary", "multiclass", "multiclassova")
_LINKS = {
    **dict.fromkeys(
        ["regression", "regression_l1", "huber", "fair", "quantile", "mape"], links.IDENTITY
    ),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], links.LOG),
    **dict.fromkeys(["binary", "multiclassova", "cross_entropy"], links.LOGIT),
    **dict.fromkeys(["lambdarank", "rank_xendcg", "custom"], links.SCORE),
    "multiclass": links.SOFTMAX,
    "cross_entropy_lambda": Link("softplus", "score", "prediction"),
}


def read(source: Any, hints: Hints) -> Model:
    kinds = {kind.__name__ for kind in type(source).__mro__}
    if "LGBMModel" in kinds:
        if not source.__sklearn_is_fitted__():
            raise boosters.not_fitted(source)
        booster = source.booster_
    elif "Booster" in kinds:
        booster = source
    elif "CVBooster" in kinds:
        raise WhyframeError("A CVBooster holds a model for each fold. Pass one of its `boosters`.")
    else:
        raise boosters.not_a_model(source, "LightGBM")

    text = ModelText(booster.model_to_string())
    if not text.tree_count:
        raise boosters.not_fitted(source)
    if text.linear:
        return boosters.as_black_box(source, hints, _LINEAR)
    model = _model(text, hints)
    model.reference = _reference(booster, text)
    if "LGBMModel" in kinds:
        model.classifier = "LGBMClassifier" in kinds
        if model.classifier:
            model.labels = boosters.class_labels(source.classes_, model.width)
            model.link = boosters.as_probability(model.link)
    return model


def read_file(content: bytes, hints: Hints) -> Model:
    text = ModelText(content.decode("utf-8-sig").replace("\r\n", "\n"))
    if text.linear:
        raise WhyframeError(
            f"{_LINEAR}. Load it with lightgbm.Booster(model_file=...) and pass that, with a "
            "background."
        )
    return _model(text, hints)


def _model(text: ModelText, hints: Hints) -> TreeModel:
    trees, inputs = text.trees()
    return TreeModel(
        features=text.names,
        feature_count=text.feature_count,
        width=text.width,
        link=_link(*text.objective),
        classifier=text.objective[0] in _CLASSIFYING,
        underscores=text.names is not None,
        trees=trees,
        inputs=inputs,
        intercept=[0.0] * text.width,
        encoder=encoder_of(text, hints),
    )


def _link(name: str, *options: str) -> Link:
    if name not in _LINKS:
        raise WhyframeError(
            f"The LightGBM objective {name[:80]!r} is unknown to whyframe. If the model is sound, "
            "explain it as a function of a frame, with a background."
        )
    if "sqrt" in options:
        return Link("signed_square", "score", "prediction")
    settings = dict(option.split(":") for option in options)
    steepness = float(settings.get("sigmoid", 1))
    boosters.require(0 < steepness < float("inf"), "the sigmoid's steepness is not positive")
    return _LINKS[name] if steepness == 1 else Link("sigmoid", "score", "probability", steepness)


def _reference(booster: Any, text: ModelText) -> Reference:
    rounds, divisor = text.rounds, text.divisor

    def predict(_: pl.DataFrame, columns: list[pl.Series]) -> ArrayLike:
        matrix = boosters.as_matrix(columns)
        sums = booster.predict(matrix, raw_score=True, num_iteration=rounds, num_threads=1)
        scores: ArrayLike = sums / divisor
        return scores

    return Reference(predict)
