"""Each objective's link, and the way back from `base_score`, which is stored as a prediction."""

import numpy as np

from whyframe.arrays import Floats
from whyframe.errors import WhyframeError
from whyframe.models import links
from whyframe.models.links import Link
from whyframe.models.model import Objective

CLASSIFYING = ("binary:", "multi:")
#: XGBoost's margin of safety round 0 and 1.
_EPSILON = np.float32(1e-6)
#: From this version on, a row's quantiles are put in order, so that they never cross.
_SORTS_QUANTILES = [3, 4]
_REGRESSIONS = ["linear", "squarederror", "squaredlogerror", "pseudohubererror"]
_REGRESSIONS += ["absoluteerror", "quantileerror", "expectileerror"]
_SURVIVAL: dict[str, Objective] = {"survival:cox": "cox", "survival:aft": "aft"}
_LINKS = {
    **{f"reg:{name}": links.IDENTITY for name in _REGRESSIONS},
    **{f"rank:{name}": links.SCORE for name in ("pairwise", "ndcg", "map")},
    **dict.fromkeys(["binary:logistic", "reg:logistic"], links.LOGIT),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], links.SOFTMAX),
    **dict.fromkeys(["count:poisson", "reg:gamma", "reg:tweedie"], links.LOG),
    **dict.fromkeys(["survival:cox", "survival:aft"], links.LOG),
    "binary:logitraw": Link("identity", "log-odds", "log-odds"),
    "binary:hinge": Link("step", "score", "probability"),
}


def link_of(objective: str, width: int, version: list[int]) -> Link:
    if objective not in _LINKS:
        raise WhyframeError(
            f"The XGBoost objective {objective[:80]!r} is unknown to whyframe. If the model is "
            "sound, explain it as a function of a frame, with a background."
        )
    if objective == "reg:expectileerror" and width > 1:
        return Link("rising", "score", "prediction")
    if objective == "reg:quantileerror" and width > 1 and version >= _SORTS_QUANTILES:
        return Link("sorted", "score", "prediction")
    return _LINKS[objective]


def kind_of(objective: str) -> Objective | None:
    return "ranking" if objective.startswith("rank:") else _SURVIVAL.get(objective)


def intercept_of(base_score: str, link: Link, width: int) -> Floats:
    """Before version 3.1 there is one number for all outputs, and from then on a list."""
    # Single precision, as in XGBoost: near 1, the logit magnifies any difference in rounding.
    with np.errstate(all="ignore"):
        score = np.array(base_score.strip("[]").split(","), np.float32)
        score = np.broadcast_to(score, width)
        match link.function:
            case "sigmoid":
                score = -np.log(1 / np.clip(score, _EPSILON, 1 - _EPSILON) - 1)
            case "exp":
                score = np.log(score)
            case "rising":
                gaps = np.maximum(np.diff(np.maximum.accumulate(score)) - _EPSILON, _EPSILON)
                score = np.concatenate([score[:1], gaps + np.log(-np.expm1(-gaps))])
    return score.astype(np.float64)
