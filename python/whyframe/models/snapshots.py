"""Keeps an Explainer on the model as it was, whatever the user fits afterwards."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from whyframe.models.parts import library_of, members, parts

T = TypeVar("T")


def deep_snapshot(estimator: T) -> T:
    """A copy of anything that can be fitted. Any other object stays itself, and must be watched."""
    if hasattr(type(estimator), "fit") or library_of(estimator) is not None:
        with suppress(Exception):  # It may hold a lock or a connection.
            twin = copy.deepcopy(estimator)
            # CatBoost's copy is of its own class, and a booster's forgets what was set on it.
            if type(twin) is type(estimator) and vars(twin).keys() >= vars(estimator).keys():
                return twin
    return estimator


def shallow_snapshot(estimator: T) -> T:
    """Enough for a tree model: fitting replaces its attributes, or extends their lists."""
    twin = object.__new__(type(estimator))
    state = vars(estimator).items()
    vars(twin).update({name: [*value] if type(value) is list else value for name, value in state})
    return twin


@dataclass
class Watch:
    """Notices when an estimator that a model refers to may have been fitted again."""

    watched: list[Any]
    #: The attributes themselves are held, so that no other object can take their addresses.
    state: list[Any]

    @staticmethod
    def of(model: object) -> "Watch":
        watched = [part for root in _referred(model) for part, _ in parts(root)]
        return Watch(watched, _state(watched))

    def __reduce__(self) -> tuple[Any, ...]:
        return Watch, ([], [])  # A pickle holds copies that the user cannot reach.

    def has_changed(self) -> bool:
        state = _state(self.watched)
        return list(map(id, state)) != list(map(id, self.state))

    def accept(self) -> None:
        self.state = _state(self.watched)


def _state(watched: list[Any]) -> list[Any]:
    return [value for part in watched for value in getattr(part, "__dict__", {}).values()]


def _referred(model: Any) -> Iterator[Any]:
    """The model, and the estimators that it names if it is a function."""
    yield model
    values: list[Any] = [getattr(model, "__self__", None)]
    if isinstance(model, partial):
        values += [*model.args, *model.keywords.values(), *_referred(model.func)]
    if (code := getattr(model, "__code__", None)) is not None:
        values += [model.__globals__.get(name) for name in code.co_names]
        values += model.__defaults__ or ()
        for cell in model.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                values.append(cell.cell_contents)
    yield from members(_Holder(values))


@dataclass
class _Holder:
    values: list[Any]
