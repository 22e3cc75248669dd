"""scikit-learn's tree models, and its Pipelines in front of any library's trees."""

from typing import Any

from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from whyframe.errors import WhyframeError
from whyframe.models import black_box, read_model, reader_of
from whyframe.models.boosters import READING_ERRORS
from whyframe.models.estimator_input import EstimatorInput
from whyframe.models.model import Classifier, Model, ReadOptions
from whyframe.models.sklearn import ensembles, pipeline, targets, wrappers
from whyframe.models.sklearn.private import Unreadable, unknown_layout
from whyframe.models.sklearn.steps import check_fitted, has_threshold, split_pipeline, unwrap
from whyframe.models.snapshots import deep_snapshot
from whyframe.models.trees import TreeModel


def read(source: Any, options: ReadOptions) -> Model:
    model = _read_scores(unwrap(source), options)
    # A last step's own rule knows only the transformed columns.
    if model.classifier and (has_threshold(source) or isinstance(model.decision, Classifier)):
        model.decision = Classifier(deep_snapshot(source), EstimatorInput.of(source))
    return model


def _read_scores(estimator: Any, options: ReadOptions) -> Model:
    steps, final = split_pipeline(estimator)
    check_fitted(final)
    if not steps and _is_foreign(final):
        return read_model(final, ReadOptions(columns=options.feature_columns))
    try:
        if wrappers.is_wrapper(final, options):
            return wrappers.read(estimator, options)
        return _read_trees(estimator, options)
    except WhyframeError:
        raise
    except Unreadable as reason:
        remedy = " ".join(getattr(reason, "__notes__", ())) or None
        return black_box.read(estimator, options, str(reason)).copy(remedy=remedy)
    except READING_ERRORS as error:
        return black_box.read(estimator, options, str(unknown_layout(final, repr(error)[:200])))


def _is_foreign(estimator: Any) -> bool:
    """Whether another library's reader knows it."""
    return reader_of(estimator).name not in ("sklearn", "black_box")


def _read_trees(estimator: Any, options: ReadOptions) -> TreeModel:
    steps, final = split_pipeline(estimator)
    if steps:
        last = _read_trees(final, options)
        try:
            return pipeline.read(unwrap(estimator), last)
        except Unreadable as reason:
            reason.add_note(
                "For the tree route, use steps that keep columns apart, or explain the last step "
                "on the transformed columns."
            )
            raise
    if type(final) in (MultiOutputClassifier, MultiOutputRegressor):
        return targets.join([_read_trees(member, options) for member in final.estimators_])
    if not _is_foreign(final):
        return ensembles.read(final)
    model = read_model(final, ReadOptions(columns=options.feature_columns))
    if not isinstance(model, TreeModel):
        raise Unreadable(getattr(model, "reason", None))
    return model
