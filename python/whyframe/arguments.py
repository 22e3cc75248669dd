"""Arguments that take one value or several."""

from collections.abc import Iterable
from typing import Any, TypeGuard


def is_several(given: object) -> TypeGuard[Iterable[Any]]:
    """A text is one value."""
    return isinstance(given, Iterable) and not isinstance(given, str)


def as_list(given: object) -> list[Any]:
    return list(given) if is_several(given) else [given]
