"""What a step that works by column names says of itself."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from whyframe.columns.feature import Feature


@dataclass(frozen=True)
class Lineage:
    """An output that no input claims is the input of that name, passed on as it is."""

    inputs: Sequence[Any]
    outputs: Sequence[Any]
    #: For each input that the step works on, the outputs made from it alone. They need not all
    #: be in `outputs`.
    made: Mapping[Any, Sequence[Any]] = field(default_factory=dict)
    #: The inputs that the step reads as labels.
    labelled: Mapping[Any, Feature] = field(default_factory=dict)
    #: Another step inside this one, with its inputs and outputs.
    inner: tuple[Any, Sequence[Any], Sequence[Any]] | None = None


def in_place(names: Iterable[Any]) -> dict[Any, list[Any]]:
    """Each of these columns gives one output of the same name."""
    return {name: [name] for name in names}


def kind_of(labels: Iterable[Any]) -> Feature:
    """Labels without their list, which a step may have cut to the frequent ones."""
    return Feature("text" if any(isinstance(label, str) for label in labels) else "category")
