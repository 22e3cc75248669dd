"""XGBoost boosters, their scikit-learn wrappers, and saved JSON and UBJSON models."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from whyframe import _native
from whyframe.errors import WhyframeError
from whyframe.models import black_box, boosters
from whyframe.models.boosters import require
from whyframe.models.model import Model, ReadOptions
from whyframe.models.trees import Input, Reference, TreeModel
from whyframe.models.xgboost import objectives
from whyframe.models.xgboost.categories import encoder_of
from whyframe.models.xgboost.layout import Document, Layout

_LINEAR = "This XGBoost model is gblinear, which has no trees."
#: A file only states these counts, so they are bounded before anything is sized by them.
MOST_FEATURES, MOST_OUTPUTS = 2_000_000, 100_000


@dataclass(frozen=True)
class _Estimator:
    """What an estimator adds to its booster."""

    classifier: bool
    missing: float | None
    classes: ArrayLike


def read(source: Any, hints: ReadOptions) -> Model:
    kinds = {kind.__name__ for kind in type(source).__mro__}
    estimator = None
    if "XGBModel" in kinds:
        if not source.__sklearn_is_fitted__():
            raise boosters.not_fitted(source)
        booster, classes = source.get_booster(), getattr(source, "classes_", ())
        estimator = _Estimator(len(classes) > 0, source.missing, classes)
    elif "Booster" in kinds:
        booster = source
    else:
        raise boosters.not_a_model(source, "XGBoost")

    xgboost = import_module("xgboost")
    try:
        with xgboost.config_context(verbosity=0):
            document = _native.read_ubjson(bytes(booster.save_raw("ubj")))
    except xgboost.core.XGBoostError as error:
        raise boosters.not_fitted(source) from error
    if _is_linear(document):
        link = objectives.link_of(document["learner"]["objective"]["name"], 1, document["version"])
        return black_box.read(source, hints, _LINEAR, link=link)
    model, rounds = _model(document, estimator, hints)
    if rounds:  # To XGBoost, no rounds means all of them.
        model.reference = _reference(source, booster, rounds, _missing(estimator), len(model.trees))
    return model


def read_file(content: bytes, hints: ReadOptions) -> Model:
    binary = content[1:2] in b"LlIiU"
    document = _native.read_ubjson(content) if binary else json.loads(content.decode("utf-8-sig"))
    if _is_linear(document):
        raise WhyframeError(
            f"{_LINEAR} Load it with xgboost.Booster(model_file=...) and pass that, with a "
            "background."
        )
    estimator = None
    if saved := document["learner"]["attributes"].get("scikit_learn"):
        # Only versions before 2.0 save the estimator's `missing` and classes.
        saved = json.loads(saved)
        classifier = saved.get("_estimator_type") == "classifier"
        estimator = _Estimator(classifier, saved.get("missing"), saved.get("classes_", ()))
    return _model(document, estimator, hints)[0]


def _is_linear(document: Document) -> bool:
    return bool(document["learner"]["gradient_booster"]["name"] == "gblinear")


def _missing(estimator: _Estimator | None) -> float:
    missing = None if estimator is None else estimator.missing
    return math.nan if missing is None else float(np.float32(missing))


def _model(
    document: Document, estimator: _Estimator | None, hints: ReadOptions
) -> tuple[TreeModel, int]:
    """Also returns the number of rounds in use."""
    learner = document["learner"]
    settings, objective = learner["learner_model_param"], learner["objective"]["name"]
    classes, count = int(settings["num_class"]), int(settings["num_feature"])
    width = max(classes, int(settings.get("num_target", 1)))
    if count > MOST_FEATURES or width > MOST_OUTPUTS:
        raise WhyframeError(
            f"The model has {count:,} features and {width:,} outputs, but the limits are "
            f"{MOST_FEATURES:,} and {MOST_OUTPUTS:,}. If it should be smaller, save it again."
        )
    names = tuple(learner.get("feature_names", ())) or None
    require(names is None or len(set(names)) == len(names) == count, "features are missing")
    require(all(isinstance(name, str) for name in names or ()), "a feature's name is not text")

    # An estimator predicts up to its best round, and a Booster with every round.
    best = None if estimator is None else learner["attributes"].get("best_iteration")
    layout = Layout(learner["gradient_booster"], width, None if best is None else int(best) + 1)
    if not layout.has_covers and hints.background is None:
        raise WhyframeError(
            "XGBoost before 3.2 keeps no training counts for vector leaves. Pass a background, "
            "or fit the model with a newer version."
        )
    trees = layout.trees()

    link, missing = objectives.link_of(objective, width, document["version"]), _missing(estimator)
    classifier = objective.startswith(objectives.CLASSIFYING)
    if estimator is not None:
        classifier = estimator.classifier
    classifier = classifier and (width == 1 or classes > 1)  # Else they are independent labels.
    span = None if math.isnan(missing) else (missing, missing)
    model = TreeModel(
        features=names,
        feature_count=count,
        n_outputs=width,
        link=boosters.as_probability(link) if classifier else link,
        labels=boosters.class_labels(estimator.classes, width)
        if classifier and estimator
        else None,
        classifier=classifier,
        absent=math.nan,
        trees=trees,
        inputs=[Input(column, single=True, missing=span) for column in range(count)],
        intercept=objectives.intercept_of(settings["base_score"], link, width).tolist(),
        encoder=encoder_of(document, layout, count, hints),
    )
    return model, layout.rounds


def _reference(source: object, booster: Any, rounds: int, missing: float, trees: int) -> Reference:
    def predict(_: pl.DataFrame, columns: Sequence[pl.Series]) -> ArrayLike:
        def table() -> object:
            matrix = boosters.as_matrix(columns).clip(-1e38, 1e38)
            names = booster.feature_names
            return xgboost.DMatrix(matrix, feature_names=names) if source is booster else matrix

        xgboost = import_module("xgboost")
        with xgboost.config_context(verbosity=0):
            boosters.check_overrides(source, "xgboost", table)
            # In place, because a DMatrix refuses infinite values.
            margins: ArrayLike = booster.inplace_predict(
                boosters.as_matrix(columns),
                iteration_range=(0, rounds),
                predict_type="margin",
                missing=missing,
                validate_features=False,
            )
        return margins

    # XGBoost adds in single precision, so each tree may cost one rounding.
    return Reference(predict, tolerance=1e-5 + trees * 2.0**-24)
