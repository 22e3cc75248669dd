"""Follows a PipelineModel's columns, by name, from the raw ones to the feature vector."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from whyframe.errors import WhyframeError
from whyframe.models.spark.stages import Chain, Complete, Imputer, Indexer, OneHot, Slot


def kind_of(stage: Any) -> str:
    """The name of one of Spark's own classes. A subclass may do anything, so it has none."""
    is_stock = type(stage).__module__.startswith(("pyspark.ml.", "xgboost.spark."))
    return type(stage).__name__ if is_stock else ""


def stages_of(model: Any) -> Iterator[Any]:
    if kind_of(model) == "PipelineModel":
        for stage in model.stages:
            yield from stages_of(stage)
    elif kind_of(model) in ("CrossValidatorModel", "TrainValidationSplitModel"):
        yield from stages_of(model.bestModel)
    else:
        yield model


def refusal(stage: Any) -> WhyframeError:
    if hasattr(stage, "fit"):
        return WhyframeError(
            f"This {type(stage).__name__} is not fitted. Pass the model that its fit returns."
        )
    return WhyframeError(
        f"whyframe cannot read Spark's {type(stage).__name__}. It reads decision trees, random "
        "forests, gradient-boosted trees and xgboost.spark's models, as the last stage behind "
        "StringIndexer, OneHotEncoder, Imputer and VectorAssembler. Make a PipelineModel of such "
        "stages alone, and apply any earlier stage to the data first."
    )


class Columns:
    """What each name stands for after some stages. Any other name is a raw column."""

    def __init__(self, stages: Sequence[Any]) -> None:
        self._scalars: dict[str, Chain] = {}
        self.vectors: dict[str, list[Slot]] = {}
        for stage in stages:
            self._add(stage)

    def scalar(self, name: str) -> Chain:
        return self._scalars.get(name, Chain(name))

    def slots(self, name: str) -> list[Slot]:
        return self.vectors.get(name, [Slot(self.scalar(name))])

    def _add(self, stage: Any) -> None:
        keeps = stage.hasParam("handleInvalid") and stage.getOrDefault("handleInvalid") == "keep"
        match kind_of(stage):
            case "StringIndexerModel":
                for (source, output), labels in zip(_pairs(stage), stage.labelsArray, strict=True):
                    self._scalars[output] = self.scalar(source).then(Indexer(tuple(labels), keeps))
            case "ImputerModel":
                surrogates = stage.surrogateDF.first()
                for source, output in _pairs(stage):
                    imputer = Imputer(surrogates[source], stage.getMissingValue())
                    self._scalars[output] = self.scalar(source).then(imputer)
            case "OneHotEncoderModel":
                for (source, output), size in zip(_pairs(stage), stage.categorySizes, strict=True):
                    chain = self.scalar(source).then(OneHot(size, keeps))
                    width = size + keeps - stage.getDropLast()
                    self.vectors[output] = [Slot(chain, code) for code in range(width)]
            case "VectorAssembler":
                slots = [slot for name in stage.getInputCols() for slot in self.slots(name)]
                if not keeps:
                    strict = {id(slot.chain): slot.chain.then(Complete()) for slot in slots}
                    slots = [replace(slot, chain=strict[id(slot.chain)]) for slot in slots]
                self.vectors[stage.getOutputCol()] = slots
            case _:
                raise refusal(stage)


def inputs_of(stage: Any) -> list[str]:
    return list(stage.getInputCols()) if stage.isSet("inputCols") else [stage.getInputCol()]


def _pairs(stage: Any) -> list[tuple[str, str]]:
    """Each input column with its output."""
    outputs = stage.getOutputCols() if stage.isSet("inputCols") else [stage.getOutputCol()]
    return list(zip(inputs_of(stage), outputs, strict=True))
