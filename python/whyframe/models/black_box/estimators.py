"""Objects that predict: scikit-learn's estimators and Pipelines, boosters, and their like."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.columns.series import label_text
from whyframe.errors import WhyframeError
from whyframe.models import library_of, links
from whyframe.models.black_box.model import BlackBox, try_out
from whyframe.models.black_box.scores import read_scores
from whyframe.models.estimator_input import FittedForm, first_step, fitted_names, fitted_width
from whyframe.models.links import Link
from whyframe.models.model import ReadOptions

_METHODS = ("decision_function", "predict_proba", "predict")
#: The argument of `predict` with which each booster gives its margin.
_MARGINS: dict[str, dict[str, object]] = {
    "lightgbm": {"raw_score": True},
    "xgboost": {"output_margin": True},
    "catboost": {"prediction_type": "RawFormulaVal"},
}
_MARGIN_OF_CLASSES = Link("identity", "score", "probability")
_MARGIN = Link("identity", "score", "prediction")


def predicts(source: object) -> bool:
    return any(callable(getattr(source, name, None)) for name in _METHODS)


def last_step(estimator: Any) -> Any:
    """What gives an estimator's answer: itself, or the end of its Pipeline."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    steps = getattr(estimator, "steps", None)
    return last_step(steps[-1][1]) if isinstance(steps, list) else estimator


def _library(estimator: object) -> str | None:
    """The boosting library that an estimator is from, if any."""
    library = library_of(estimator)
    return library if library in _MARGINS else None


def _is_booster(estimator: object) -> bool:
    return type(estimator).__name__ == "Booster"


@dataclass(frozen=True)
class _Call:
    """One of an estimator's methods, on a Polars frame."""

    estimator: Any
    form: FittedForm
    method: str
    options: dict[str, object] = field(default_factory=dict)
    #: Keep only the second of two classes.
    binary: bool = False

    def __call__(self, rows: pl.DataFrame) -> object:
        result = self.form.call(self._call, rows)
        if isinstance(result, list) and all(np.ndim(own) == 2 for own in result):
            # The classes of several targets.
            if all(own.shape[1] == 2 for own in result):
                return np.column_stack([own[:, 1] for own in result])
            return np.hstack(result)
        if self.binary and np.shape(result)[1:] == (2,):
            return np.asarray(result)[:, 1]
        return result

    def _call(self, table: Any) -> Any:
        if _is_booster(self.estimator) and _library(self.estimator) == "xgboost":
            table = import_module("xgboost").DMatrix(table, enable_categorical=True)
        return getattr(self.estimator, self.method)(table, **self.options)


def owner_of(function: object) -> Any:
    """The estimator, if this is one of its methods that predict."""
    owner = getattr(function, "__self__", None)
    return (
        owner if getattr(function, "__name__", "") in _METHODS and hasattr(owner, "fit") else None
    )


def read(source: Any, hints: ReadOptions, link: Link | None, method: str | None = None) -> BlackBox:
    """With `method`, that one gives the scores on both scales."""
    source = getattr(source, "best_estimator_", source)
    raw, response = _calls(source, method)
    features, count = _features(source, hints)
    model = BlackBox(
        features=features,
        feature_count=count,
        underscores=hints.features is None and _library(first_step(source)) == "lightgbm",
        n_outputs=1,
        link=links.IDENTITY,
        raw=raw,
        source=source,
    )
    model.accept_labels(hints, known=_follow_steps(model, source))
    rows = None if hints.background is None else model.trial_rows(hints.background)
    _learn_outputs(model, raw, response, rows)
    model.link = link or model.link
    if _is_booster(source):
        model.classifier = model.link.function == ("sigmoid" if model.n_outputs == 1 else "softmax")
    if hints.features is not None:
        # `read_model` checks the order of `features=` against these, then puts it in their place.
        model.features = fitted_names(source) or features
    return model


def _learn_outputs(model: BlackBox, raw: _Call, response: _Call, rows: pl.DataFrame | None) -> None:
    """Set the outputs and the link: from the scores of `rows`, or else from the attributes."""
    source, shares = model.source, response.method == "predict_proba"
    classes = _classes(source)
    model.classifier = classes is not None
    if shares and rows is not None:
        # The probabilities of several labels do not compete, and those of a mixture do.
        totals = read_scores(response(rows.clone()), rows)[0].sum(axis=0)
        model.classifier = bool(np.allclose(totals, 1, atol=1e-3))
    if model.classifier and (classes is None or len(classes) == 2):
        raw, response = replace(raw, binary=True), replace(response, binary=True)
    model.raw, model.response = raw, None if raw == response else response

    scores = responses = None
    if rows is None:
        model.n_outputs = _stated_width(source, classes)
    else:
        scores, model.labels = try_out(raw, rows)
        model.n_outputs, responses = len(scores), read_scores(response(rows.clone()), rows)[0]
    if classes is not None:
        model.classifier |= model.n_outputs == 1 and len(classes) == 2
        fits = len(classes) == (max(model.n_outputs, 2) if model.classifier else model.n_outputs)
        model.labels, model.classifier = classes if fits else None, model.classifier and fits
    elif (targets := _classes_of_targets(source)) and len(targets) == model.n_outputs:
        model.labels, model.classifier = targets, False
    model.link = _link(raw, response, scores, responses)


def _calls(source: Any, method: str | None) -> tuple[_Call, _Call]:
    """The methods that give the raw score and the response."""
    final, form = last_step(source), FittedForm.of(source)
    methods = [name for name in _METHODS if callable(getattr(source, name, None))]
    methods = methods if method is None else [method]
    if methods[0] == "predict" and _gives_labels(final) and (method or not _library(final)):
        raise WhyframeError(
            f"The predict method of a {type(final).__name__} gives labels, which cannot be "
            "explained. Pass a model with predict_proba or decision_function, or a function that "
            "returns numbers."
        )
    own = "predict_proba" if "predict_proba" in methods else methods[0]
    response = _Call(source, form, own)
    if not method and (library := _library(final)):
        form.categories |= bool(getattr(final, "pandas_categorical", None))
        margin = {} if type(final).__name__ == "CatBoostRanker" else _MARGINS[library]
        return _Call(source, form, "predict", margin), response
    classes = _classes(source) or ()
    if len(classes) > 2 and getattr(final, "decision_function_shape", None) == "ovo":
        # Those scores belong to pairs of classes.
        if own != "predict_proba":
            raise WhyframeError(
                "The model scores pairs of classes, not classes. "
                'Set its decision_function_shape to "ovr".'
            )
        return response, response
    return _Call(source, form, methods[0]), response


def _gives_labels(estimator: object) -> bool:
    labels = (getattr(estimator, name, None) for name in ("classes_", "labels_"))
    return any(own is not None and len(own) for own in labels)


def _features(source: Any, hints: ReadOptions) -> tuple[tuple[str, ...] | None, int]:
    names, count = fitted_names(source), fitted_width(source)
    first = first_step(source)
    if library := _library(first):
        if library == "catboost":
            names = tuple(first.feature_names_)
        elif _is_booster(first):
            own = first.feature_name() if library == "lightgbm" else first.feature_names
            names = None if own is None else tuple(own)
            count = first.num_feature() if library == "lightgbm" else first.num_features()
        if names and names[-1] in (str(len(names) - 1), f"Column_{len(names) - 1}"):
            count, names = len(names), None  # The library made those names up.
    count = count if names is None else len(names)
    if hints.features is not None and count in (None, len(hints.features)):
        return hints.features, len(hints.features)
    if count is not None:
        return names, count
    if hints.background is None:
        raise WhyframeError(
            f"This {type(source).__name__} does not say which columns it takes. If it is fitted, "
            "pass a background, as Explainer(model, background): its columns are the features."
        )
    return tuple(hints.background.columns), hints.background.width


def _follow_steps(model: BlackBox, source: Any) -> Collection[int]:
    """Note the columns that a Pipeline drops or encodes, as far as its steps can be followed.

    Returns the positions of those whose text it knows.
    """
    if first_step(source) is source:
        return ()
    from whyframe.models.sklearn.pipeline import dropped_columns
    from whyframe.models.sklearn.steps import Origin, Tracer, Unreadable, split_pipeline

    tracer, columns = Tracer(), [Origin(at, intact=True) for at in range(model.feature_count)]
    with suppress(Unreadable):
        tracer.chain(split_pipeline(source)[0], columns, None)
    model.labelled = frozenset(tracer.categorical)
    model.optional = dropped_columns(first_step(source), model.features or ())
    return tracer.textual


def _classes(source: Any) -> tuple[str, ...] | None:
    """The labels of a classifier of one target."""
    classes = getattr(source, "classes_", None)
    if classes is None or not len(classes) or np.ndim(classes[0]):
        return None
    return tuple(map(label_text, classes))


def _classes_of_targets(source: Any) -> tuple[str, ...]:
    """The outputs of a classifier of several targets, unless each has just two classes."""
    targets = getattr(source, "classes_", None)
    if targets is None or all(len(own) == 2 for own in targets):
        return ()
    return tuple(f"{at}={label_text(label)}" for at, own in enumerate(targets) for label in own)


def _stated_width(source: Any, classes: tuple[str, ...] | None) -> int:
    """The number of outputs of a model that cannot be tried out. Every call checks it."""
    if classes is not None:
        return 1 if len(classes) == 2 else len(classes)
    if (targets := getattr(source, "classes_", None)) is not None and len(targets):
        return len(_classes_of_targets(source) or targets)
    final = last_step(source)
    shape = np.shape(getattr(final, "coef_", ()))
    return int(shape[0] if len(shape) == 2 else getattr(final, "n_outputs_", 1))


def _link(raw: _Call, response: _Call, scores: Floats | None, responses: Floats | None) -> Link:
    """The link that names the units. The response itself always comes from the model."""
    shares = response.method == "predict_proba"
    if raw == response:
        plain = links.IDENTITY if raw.method == "predict" else links.SCORE
        return links.PROBABILITY if shares else plain
    if scores is None or responses is None:
        final = last_step(raw.estimator)
        if type(final).__name__.startswith("LogisticRegression") and raw.binary:
            return links.LOGIT
    elif scores.shape == responses.shape:
        same = links.PROBABILITY if shares else links.IDENTITY
        for link in (same, links.LOGIT, links.SOFTMAX, links.LOG):
            if np.allclose(link(scores), responses, rtol=1e-5, atol=1e-6):
                return link
    return _MARGIN_OF_CLASSES if shares else _MARGIN
