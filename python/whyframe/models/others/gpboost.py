"""GPBoost without random effects, whose trees are saved as LightGBM's are."""

from typing import Any

from whyframe.errors import WhyframeError
from whyframe.models import boosters, lightgbm, links
from whyframe.models.model import ReadOptions
from whyframe.models.others.reading import SumOfTrees
from whyframe.models.sklearn.private import Unreadable
from whyframe.models.trees import TreeModel


def read(source: Any) -> SumOfTrees:
    booster = source if hasattr(source, "model_to_string") else source._Booster
    if booster is None:
        raise boosters.not_fitted(source)
    if booster.has_gp_model:
        raise WhyframeError(
            "This GPBoost model has random effects, so its predictions need more than its "
            "features. Explain a function of a frame that calls it, with a background."
        )
    text = booster.model_to_string()
    if "\n[use_nesterov_acc: 1]\n" in text:
        raise Unreadable("This GPBoost model has Nesterov acceleration, so its trees do not add.")
    try:
        model = lightgbm.read_file(text.encode(), ReadOptions())
    except WhyframeError:
        raise Unreadable("This GPBoost model has linear trees or an unknown objective.") from None
    assert isinstance(model, TreeModel)
    link = model.link
    model = model.copy(link=links.IDENTITY, classifier=False, objective=None)
    if link.is_identity:
        reference = lightgbm.BoosterReference(booster, len(model.trees) // model.n_outputs)
        return SumOfTrees(model.copy(reference=reference))
    return SumOfTrees(model, link.formula(model.n_outputs))
