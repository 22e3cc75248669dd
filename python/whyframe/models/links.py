"""From a model's raw score to its response, and the unit of each."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from whyframe.arrays import Floats


@dataclass(frozen=True)
class Link:
    """The response is `function(factor * raw)`. Arrays have a line for each output."""

    function: Literal[
        "identity",
        "sigmoid",
        "softmax",
        "exp",
        "softplus",
        "signed_square",
        "isolation",
        "step",
        "rising",
        "sorted",
        "mean_variance",
    ]
    raw_unit: str
    response_unit: str
    factor: float = 1.0

    @property
    def is_identity(self) -> bool:
        return self.function == "identity" and self.factor == 1

    def __call__(self, raw: Floats) -> Floats:
        if self.is_identity:
            return raw
        score = self.factor * raw
        response: Floats
        with np.errstate(over="ignore"):
            match self.function:
                case "identity":
                    response = score
                case "sigmoid":
                    response = 1 / (1 + np.exp(-score))
                case "softmax":
                    odds = np.exp(score - score.max(axis=0))
                    response = odds / odds.sum(axis=0)
                case "exp":
                    response = np.exp(score)
                case "softplus":
                    response = np.logaddexp(0, score)
                case "signed_square":
                    response = score * np.abs(score)
                case "isolation":
                    response = -np.exp2(-score)
                case "step":
                    response = (score > 0).astype(np.float64)
                case "rising":  # Each output exceeds the one before, as expectiles must.
                    gaps = np.logaddexp(0, score[1:]) + 1e-6
                    response = np.concatenate([score[:1], gaps]).cumsum(axis=0)
                case "sorted":
                    response = np.sort(score, axis=0)
                case "mean_variance":
                    response = np.stack([score[0], np.exp(2 * score[1])])
        return response


IDENTITY = Link("identity", "prediction", "prediction")
SCORE = Link("identity", "score", "score")
PROBABILITY = Link("identity", "probability", "probability")
LOGIT = Link("sigmoid", "log-odds", "probability")
SOFTMAX = Link("softmax", "score", "probability")
LOG = Link("exp", "log", "prediction")
