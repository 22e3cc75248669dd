"""What a CatBoost model's outputs mean: their link, and their labels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from whyframe.columns.series import label_text
from whyframe.models import links
from whyframe.models.catboost.saved import Saved
from whyframe.models.links import Link
from whyframe.models.model import Objective

_BINARY = ("Logloss", "CrossEntropy", "Focal")
_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_RANKING = ("PairLogit", "YetiRank", "Query", "Stochastic", "LambdaMart", "GroupQuantile")
#: By the start of the loss's name. CatBoost predicts with no link for any other.
_LINKS = {
    _BINARY + _MULTILABEL + ("MultiClassOneVsAll",): links.LOGIT,
    ("MultiClass",): links.SOFTMAX,
    ("Poisson", "Tweedie"): links.LOG,
    ("RMSEWithUncertainty",): Link("mean_variance", "score", "prediction"),
    (*_RANKING, "Cox", "SurvivalAft", "LogLinQuantile"): links.SCORE,
}


@dataclass(frozen=True)
class Meaning:
    link: Link
    classifier: bool
    labels: tuple[str, ...] | None


def loss_of(params: Mapping[str, Any]) -> str:
    """As in CatBoost, a classifier's metric stands in for an objective of the user's own."""
    loss: str = params.get("loss_function", {}).get("type", "")
    metric: str = params.get("metrics", {}).get("eval_metric", {}).get("type", "")
    stands_in = loss.startswith("PythonUserDefined") and metric.startswith((*_BINARY, "MultiClass"))
    return metric if stands_in else loss


def objective_of(loss: str) -> Objective | None:
    if loss.startswith(_RANKING):
        return "ranking"
    return "cox" if loss.startswith("Cox") else "aft" if loss.startswith("SurvivalAft") else None


def has_several_targets(params: Mapping[str, Any]) -> bool:
    several = (*_MULTILABEL, "MultiRMSE", "SurvivalAft", "PythonUserDefinedMultiTarget")
    return loss_of(params).startswith(several)


def meaning(saved: Saved) -> Meaning:
    loss, width = loss_of(saved.params), len(saved.bias)
    link = next((link for names, link in _LINKS.items() if loss.startswith(names)), None)
    if loss == "RMSEWithUncertainty" and link is not None:
        return Meaning(link, False, ("mean", "variance"))
    # A classifier that has lost its loss, as a sum of models may, is known by its classes.
    classes = bool(saved.class_params) and link is None
    if classes:
        link = links.LOGIT if width == 1 else links.SOFTMAX
    classifier = classes or loss.startswith((*_BINARY, "MultiClass"))
    labels = _labels(saved)
    count = 2 if classifier and width == 1 else width
    known = len(set(labels)) == len(labels) == count
    return Meaning(link or links.IDENTITY, classifier, labels if known else None)


def _labels(saved: Saved) -> tuple[str, ...]:
    """Classes that were declared but never seen have no output."""
    names = saved.class_params.get("class_names") or []
    seen = saved.class_params.get("class_to_label") or range(len(names))
    return tuple(label_text(names[int(at)] if names else at) for at in seen)
