"""LightGBM boosters, their scikit-learn wrappers, and saved text models."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from whyframe.columns.feature import Features
from whyframe.errors import WhyframeError
from whyframe.models import black_box, boosters, links
from whyframe.models.check import Reference
from whyframe.models.encoders import Encoder
from whyframe.models.lightgbm.categories import encoder_of
from whyframe.models.lightgbm.text import ModelText
from whyframe.models.links import Link
from whyframe.models.model import Model, Objective, ReadOptions
from whyframe.models.parts import class_names
from whyframe.models.subclasses import follow_overrides, overriding
from whyframe.models.trees import TreeModel

_LINEAR = "This LightGBM model has linear trees, whose leaves are not constants."
_STOPS_EARLY = "This LightGBM model has pred_early_stop, so it leaves trees out for some rows."
_OBJECTIVES: dict[str, Objective] = {"lambdarank": "ranking", "rank_xendcg": "ranking"}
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


def read(source: Any, options: ReadOptions) -> Model:
    kinds = class_names(source)
    if "LGBMModel" not in kinds and "Booster" not in kinds:
        raise boosters.not_a_model(source, "LightGBM")
    is_estimator = "LGBMModel" in kinds
    if is_estimator and not source.__sklearn_is_fitted__():
        raise boosters.not_fitted(source)

    booster = booster_of(source)
    text = ModelText(booster.model_to_string())
    if not text.tree_count:
        raise boosters.not_fitted(source)
    if text.linear or (is_estimator and _stops_early(source)):
        reason = _LINEAR if text.linear else _STOPS_EARLY
        return black_box.read(source, options, reason, link=_link(*text.objective))
    model = _model(text)
    model.reference = _Reference(booster, text.rounds, overriding(source, "lightgbm"), text.divisor)
    if is_estimator:
        model.classifier = "LGBMClassifier" in kinds
        if model.classifier:
            model.labels = boosters.class_labels(source.classes_, model.n_outputs)
            model.link = boosters.as_probability(model.link)
    return follow_overrides(source, "lightgbm", model, options)


def _stops_early(estimator: Any) -> bool:
    """The estimator hands its parameters to `predict`, where this one acts on classifiers."""
    return hasattr(estimator, "classes_") and bool(vars(estimator).get("pred_early_stop"))


def booster_of(source: Any) -> Any:
    """None if an estimator is not fitted."""
    return source if hasattr(source, "model_to_string") else getattr(source, "_Booster", None)


def category_encoder(source: Any) -> tuple[Encoder, bool] | None:
    """For a model fitted on pandas categories, and whether it forgets their labels: never."""
    booster = booster_of(source)
    if not getattr(booster, "pandas_categorical", None):
        return None
    return encoder_of(ModelText(booster.model_to_string())), False


def traits(source: Any) -> boosters.Traits:
    text = ModelText(booster_of(source).model_to_string())
    return boosters.Traits(_OBJECTIVES.get(text.objective[0]), text.divisor, text.n_outputs)


def read_file(content: bytes, options: ReadOptions) -> Model:
    written = content.decode("utf-8-sig").replace("\r\n", "\n")
    is_old = "\nTree=0\n" in written and "\nversion=v2\n" in written[:64]
    with boosters.blaming_age("LightGBM 2" if is_old else None, "LightGBM 3"):
        return _read_text(ModelText(written))


def _read_text(text: ModelText) -> Model:
    if text.linear:
        raise WhyframeError(
            f"{_LINEAR} Load it with lightgbm.Booster(model_file=...) and pass that, with a "
            "background."
        )
    return _model(text)


def _model(text: ModelText) -> TreeModel:
    trees, inputs = text.trees()
    encoder = encoder_of(text)
    return TreeModel(
        features=Features(text.names, encoder.features(), underscores=text.names is not None),
        n_outputs=text.n_outputs,
        link=_link(*text.objective),
        classifier=text.objective[0] in _CLASSIFYING,
        objective=_OBJECTIVES.get(text.objective[0]),
        trees=trees,
        inputs=inputs,
        intercept=[0.0] * text.n_outputs,
        encoder=encoder,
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


@dataclass(frozen=True)
class BoosterReference(Reference):
    """The predictions of a booster with LightGBM's interface, as GPBoost's has too."""

    booster: Any
    rounds: int

    def of_table(self, table: Any, encoder: Encoder) -> ArrayLike:
        boosters.require_as_fitted(table, encoder.features())
        return self._scores(table)

    def of_rows(self, rows: pl.DataFrame, encoder: Encoder) -> ArrayLike:
        return self._scores(boosters.as_matrix(encoder.encode(rows)))

    def _scores(self, table: Any) -> ArrayLike:
        scores: ArrayLike = self.booster.predict(table, num_iteration=self.rounds, num_threads=1)
        return scores


@dataclass(frozen=True)
class _Reference(BoosterReference):
    #: The user's object, if it has methods of its own.
    source: object
    divisor: int

    def _scores(self, table: Any) -> ArrayLike:
        sums = self.booster.predict(table, raw_score=True, num_iteration=self.rounds, num_threads=1)
        boosters.check_overrides(self.source, "lightgbm", lambda: table)
        scores: ArrayLike = sums / self.divisor
        return scores
