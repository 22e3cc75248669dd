"""LightGBM boosters, their scikit-learn wrappers, and saved text models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
from numpy.typing import ArrayLike

from whyframe.errors import WhyframeError
from whyframe.models import black_box, boosters, links
from whyframe.models.lightgbm.categories import encoder_of
from whyframe.models.lightgbm.text import ModelText
from whyframe.models.links import Link
from whyframe.models.model import Model, ReadOptions
from whyframe.models.trees import CHECKED_ROWS, Encoder, Reference, TreeModel

_LINEAR = "This LightGBM model has linear trees, whose leaves are not constants."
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


def read(source: Any, hints: ReadOptions) -> Model:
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
    scores = _Scores(booster, text.rounds, text.divisor)
    model: Model
    if text.linear and boosters.overrides(source, "lightgbm"):
        return black_box.read(source, hints, _LINEAR)
    if text.linear:
        raw = partial(_encoded_scores, scores, encoder_of(text, hints))
        model = black_box.BlackBox(**_description(text), raw=raw, source=source, reason=_LINEAR)
    else:
        model = _model(text, hints, Reference(partial(_checked_scores, scores, source)))
    if "LGBMModel" in kinds:
        model.classifier = "LGBMClassifier" in kinds
        if model.classifier:
            model.labels = boosters.class_labels(source.classes_, model.n_outputs)
            model.link = boosters.as_probability(model.link)
    return model


def read_file(content: bytes, hints: ReadOptions) -> Model:
    text = ModelText(content.decode("utf-8-sig").replace("\r\n", "\n"))
    if text.linear:
        raise WhyframeError(
            f"{_LINEAR} Load it with lightgbm.Booster(model_file=...) and pass that, with a "
            "background."
        )
    return _model(text, hints)


def _description(text: ModelText) -> dict[str, Any]:
    return {
        "features": text.names,
        "feature_count": text.feature_count,
        "n_outputs": text.n_outputs,
        "link": _link(*text.objective),
        "classifier": text.objective[0] in _CLASSIFYING,
        "underscores": text.names is not None,
    }


def _model(text: ModelText, hints: ReadOptions, reference: Reference | None = None) -> TreeModel:
    trees, inputs = text.trees()
    return TreeModel(
        **_description(text),
        reference=reference,
        trees=trees,
        inputs=inputs,
        intercept=[0.0] * text.n_outputs,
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


@dataclass(frozen=True)
class _Scores:
    """The booster's own raw scores of encoded columns."""

    booster: Any
    rounds: int
    divisor: int

    def __call__(self, columns: Sequence[pl.Series]) -> ArrayLike:
        sums = self.booster.predict(
            boosters.as_matrix(columns),
            raw_score=True,
            num_iteration=self.rounds,
            num_threads=1 if len(columns[0]) <= CHECKED_ROWS else pl.thread_pool_size(),
        )
        scores: ArrayLike = sums / self.divisor
        return scores


def _checked_scores(
    scores: _Scores, source: object, _: pl.DataFrame, columns: list[pl.Series]
) -> ArrayLike:
    boosters.check_overrides(source, "lightgbm", lambda: boosters.as_matrix(columns))
    return scores(columns)


def _encoded_scores(scores: _Scores, encoder: Encoder, rows: pl.DataFrame) -> ArrayLike:
    return scores(encoder.encode(rows))
