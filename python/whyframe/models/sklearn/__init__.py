"""scikit-learn's tree models, and its Pipelines in front of any library's trees."""

from typing import Any

from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor

from whyframe.models import black_box, library_of, read_model
from whyframe.models.model import Model, ReadOptions
from whyframe.models.sklearn import ensembles, pipeline, targets
from whyframe.models.sklearn.columns import accept_labels
from whyframe.models.sklearn.steps import Unreadable, check_fitted, split_pipeline, unwrap
from whyframe.models.trees import TreeModel


def read(source: Any, hints: ReadOptions) -> Model:
    source = unwrap(source)
    steps, final = split_pipeline(source)
    check_fitted(final)
    if not steps and _is_booster(final):
        return read_model(final, hints)
    try:
        model = _read_trees(source)
    except Unreadable as reason:
        return black_box.read(source, hints, str(reason))
    accept_labels(model, hints)
    return model


def _read_trees(estimator: Any) -> TreeModel:
    steps, final = split_pipeline(estimator)
    if steps:
        return pipeline.read(unwrap(estimator), steps, _read_trees(final))
    if type(final) in (MultiOutputClassifier, MultiOutputRegressor):
        return targets.join([_read_trees(member) for member in final.estimators_])
    if not _is_booster(final):
        return ensembles.read(final)
    model = read_model(final, ReadOptions())
    if not isinstance(model, TreeModel):
        raise Unreadable(getattr(model, "reason", None))
    return model


def _is_booster(estimator: Any) -> bool:
    return library_of(estimator) not in ("sklearn", None)
