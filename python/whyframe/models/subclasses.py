"""A booster whose class, written by the user, replaces the library's way of predicting."""

from whyframe.columns.tables import Table
from whyframe.models import black_box, boosters
from whyframe.models.estimator_input import EstimatorInput
from whyframe.models.model import Classifier, Model, ReadOptions
from whyframe.models.snapshots import deep_snapshot
from whyframe.models.trees import TreeModel


def overriding(source: object, library: str) -> object:
    """A snapshot of the model if it has predicting methods of its own, else None."""
    return deep_snapshot(source) if boosters.overrides(source, library) else None


def follow_overrides(source: object, library: str, model: TreeModel, options: ReadOptions) -> Model:
    """The trees if they still give the model's scores, and otherwise a black box.

    Without a background there can be no black box, so the first-use check refuses the model.
    """
    overridden = boosters.overrides(source, library)
    if overridden and options.columns is not None:
        rows = model.made_up_rows()
        try:
            model.copy().check(Table(rows), rows)
        except boosters.Overridden:
            return black_box.read(source, options, boosters.Overridden.reason(source))
    if "predict" in overridden and model.classifier and hasattr(source, "classes_"):
        model.decision = Classifier(deep_snapshot(source), EstimatorInput.of(source))
    return model
