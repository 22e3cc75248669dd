"""`Explainer.shap`: checks the options, chooses a method, and shapes its result."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from whyframe.errors import WhyframeError, check_choice, check_count
from whyframe.frames.batch import Batch
from whyframe.frames.long import DIRECTIONS, Attribution
from whyframe.frames.sizing import sized_frame
from whyframe.methods import tree_shap
from whyframe.models.trees import TreeModel
from whyframe.outputs import Outputs, predicted_classes
from whyframe.subject import Subject


@dataclass(frozen=True)
class Shap:
    subject: Subject
    method: str = "auto"
    budget: int | None = None
    top: int | None = None
    direction: str = "both"
    output: object = None
    dtype: type[pl.Float64 | pl.Float32] = pl.Float64
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("auto", "tree"))
        check_choice("direction", self.direction, DIRECTIONS)
        check_choice("dtype", self.dtype, (pl.Float64, pl.Float32))
        if self.top is not None:
            check_count("top", self.top)
        elif self.direction != "both":
            raise WhyframeError("direction= chooses among a row's leading features. Give top= too.")
        if self._own_class and not self.subject.model.classifier:
            raise WhyframeError(
                'output="predicted" picks each row\'s class, but the model is not a classifier. '
                "Leave it out, or name an output."
            )
        _ = self.outputs, self.subject.base()

    @property
    def _own_class(self) -> bool:
        return isinstance(self.output, str) and self.output == "predicted"

    @cached_property
    def outputs(self) -> Outputs:
        """The outputs to compute."""
        if self.output is None:
            return self.subject.outputs
        every = self.subject.all_outputs
        return every if self._own_class else every.choose(self.output, "output")

    def attribute(self, batch: Batch) -> Attribution:
        model = self.subject.model
        if not (isinstance(model, TreeModel) and self.subject.additive):
            raise WhyframeError("Only tree models on the raw scale can be explained.")
        dtype = np.float32 if self.dtype == pl.Float32 else np.float64
        found = tree_shap.attribute(batch, model, self.outputs, dtype=dtype)
        return found.of_classes(predicted_classes(found.prediction)) if self._own_class else found

    def __call__(self, batch: Batch) -> pl.DataFrame:
        cells = len(self.outputs) * len(batch.players)
        return sized_frame(
            batch, self.attribute, cells, self.top, self.direction, narrows=self._own_class
        )
