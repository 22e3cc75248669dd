"""Reads the target, and ties it to a loss for each line of the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from whyframe.arrays import Floats, Integers
from whyframe.columns.coding import Levels
from whyframe.columns.series import as_text, is_compound, nameless
from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError, listing
from whyframe.methods.permutation.losses import NEED_PROBABILITIES, OF_CLASSES, OF_NUMBERS
from whyframe.outputs import Outputs
from whyframe.subject import Subject

Loss = str | Callable[..., float] | None
#: The `output` of a loss over more than two classes.
ALL_CLASSES = "(all)"


@dataclass(frozen=True)
class Scorer:
    output: str
    #: From the response, with a line for each of the model's own outputs.
    loss: Callable[[Floats], float]


def read_targets(
    subject: Subject, frame: pl.DataFrame, target: Any
) -> tuple[list[pl.Series], list[str]]:
    """The true values, and their names if they are columns of the frame."""
    listed = isinstance(target, list | tuple) and all(isinstance(name, str) for name in target)
    # A classifier's list of texts holds its labels, unless it is a single name.
    named = isinstance(target, str) or (
        listed and (not subject.model.classifier or len(target) == 1 != frame.height)
    )
    if named:
        names = [target] if isinstance(target, str) else list(target)
        if missing := [name for name in names if name not in frame.columns]:
            raise WhyframeError(
                f"target= names {listing(missing, 5)}, which the data lacks. It has "
                f"{listing(frame.columns, 50)}."
            )
        columns = [frame[name] for name in names]
    else:
        columns, names = _columns(target), []
    columns = list(map(nameless, columns))
    for column in columns:
        if len(column) != frame.height:
            raise WhyframeError(
                f"target= has {len(column):,} values, but the data has {frame.height:,} rows. Give "
                "one for each row, or the name of a column."
            )
        if column.has_nulls() or (column.dtype.is_float() and not column.is_finite().all()):
            raise WhyframeError(
                "The target has missing or infinite values. Drop those rows from the data first."
            )
    return columns, names


def _columns(target: Any) -> list[pl.Series]:
    if isinstance(target, pl.DataFrame | pl.LazyFrame) or getattr(target, "ndim", 1) == 2:
        return as_frame(target).get_columns()
    try:
        plain = isinstance(target, np.ndarray) and target.dtype == object
        column = pl.Series(values=target.tolist() if plain else target, strict=False)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise WhyframeError(
            f"Cannot read a {type(target).__name__} as the target. Give the name of a column, or "
            "a Series."
        ) from error
    return [column]


def read_scorers(subject: Subject, targets: Sequence[pl.Series], loss: Loss) -> list[Scorer]:
    model, outputs = subject.model, subject.outputs
    if model.classifier:
        if len(targets) != 1:
            raise WhyframeError("A classifier needs one target column, which holds its labels.")
        return [_of_classes(subject, targets[0], loss)]
    if len(targets) == model.n_outputs:
        targets = [targets[index] for index in outputs.indices]
    if len(targets) != len(outputs):
        raise WhyframeError(
            f"The model has the outputs {listing(outputs.labels)}, but target= has {len(targets)} "
            "columns. List a column for each, in that order; outputs may share one."
        )
    chosen = zip(outputs.labels, outputs.indices, targets, strict=True)
    return [Scorer(label, _of_output(subject, at, target, loss)) for label, at, target in chosen]


def _of_classes(subject: Subject, target: pl.Series, loss: Loss) -> Scorer:
    every, unit = subject.all_outputs, subject.unit_on("response")
    classes, binary = _classes(target, subject), len(every) == 2
    output = subject.outputs.labels[-1] if binary else ALL_CLASSES
    if callable(loss):
        truth = target.to_numpy()

        def given_loss(scores: Floats) -> float:
            scores = every.scores(scores, unit)
            return _called(loss, truth, scores[1] if binary else scores.T)

        return Scorer(output, given_loss)
    valid = [name for name in OF_CLASSES if unit == "probability" or name not in NEED_PROBABILITIES]
    kind = "a classifier" if unit == "probability" else "a classifier without probabilities"
    measure = OF_CLASSES[_chosen(loss, valid, kind)]
    return Scorer(output, lambda scores: measure(classes, every.scores(scores, unit)))


def _of_output(
    subject: Subject, output: int, target: pl.Series, loss: Loss
) -> Callable[[Floats], float]:
    if callable(loss):
        given = target.to_numpy()
        return lambda scores: _called(loss, given, scores[output])
    if not (target.dtype.is_numeric() or target.dtype == pl.Boolean):
        raise WhyframeError(
            f"The target holds {target.dtype}, but the model predicts numbers. Give numbers or, "
            "if it predicts the probability of a label, whether each row has that label."
        )
    truth = target.cast(pl.Float64).to_numpy()
    valid, kind = list(OF_NUMBERS), "a model that predicts numbers, on this target"
    if np.isin(truth, (0, 1)).all():
        probability = subject.unit_on("response") == "probability"
        valid = [*OF_CLASSES, *valid] if probability else [*valid, *OF_CLASSES]
    name = _chosen(loss, valid, kind)
    if name in OF_NUMBERS:
        return lambda scores: OF_NUMBERS[name](truth, scores[output])
    classes = truth.astype(np.int64)

    def as_two_classes(scores: Floats) -> float:
        predicted = scores[output]
        if name != "auc" and not 0 <= predicted.min() <= predicted.max() <= 1:
            raise WhyframeError(
                f"loss={name!r} needs probabilities, but the model predicts from "
                f'{predicted.min():.3g} to {predicted.max():.3g}. Use "auc" or "rmse".'
            )
        return OF_CLASSES[name](classes, np.stack([1 - predicted, predicted]))

    return as_two_classes


def _chosen(loss: object, valid: Sequence[str], kind: str) -> str:
    """The first valid loss is the default."""
    if loss is not None and loss not in valid:
        raise WhyframeError(
            f"loss={loss!r} is not a loss for {kind}. Use one of {listing(valid)}, or a function "
            "of the true values and the predictions."
        )
    return valid[0] if loss is None else str(loss)


def _classes(target: pl.Series, subject: Subject) -> Integers:
    """The target may hold the names that `labels=` gave, or else those of the model itself."""
    labels = subject.all_outputs.labels
    if is_compound(target):
        raise WhyframeError(
            f"The target holds {target.dtype}. Give one of {listing(labels)} a row."
        )
    for names in (labels, Outputs.of(subject.model, None).labels):
        classes = _positions(target, names)
        if not classes.is_nan().any():
            return classes.to_numpy().astype(np.int64)
    unknown = as_text(target).filter(_positions(target, labels).is_nan())
    raise WhyframeError(
        f"The target holds {listing(unknown.unique(maintain_order=True), 5)}, but the model's "
        f"classes are {listing(labels)}. Use those, or name the classes with "
        "Explainer(model, labels=)."
    )


def _positions(target: pl.Series, labels: tuple[str, ...]) -> pl.Series:
    """NaN for a value that is none of the labels."""
    if target.dtype == pl.Boolean and "true" not in labels:
        target = target.cast(pl.UInt8)
    return Levels(labels).encode(as_text(target))


def _called(loss: Callable[..., float], truth: Any, predicted: Floats) -> float:
    # The copies keep a function's in-place edits from the next shuffle.
    found = np.asarray(loss(truth.copy(), predicted.copy()))
    if found.size != 1 or found.dtype.kind not in "biuf" or not np.isfinite(found).all():
        raise WhyframeError(
            f"loss= returned {str(found)[:60]}. It must return one finite number for all the rows."
        )
    return float(found.item())
