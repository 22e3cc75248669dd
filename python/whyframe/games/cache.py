"""Work that calls share, within bounds."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from whyframe.processes import check_not_forked

T = TypeVar("T")


class Cache:
    """Keeps the newest few results of each kind. A key is a kind, or a tuple that starts with one.

    It takes no lock: threads that race each make the result, and all then use the first.
    """

    def __init__(self) -> None:
        self._kinds: dict[Hashable, dict[Hashable, Any]] = {}

    def get(self, key: Hashable, make: Callable[[], T], most: int = 4) -> T:
        check_not_forked()
        kept = self._kinds.setdefault(key[0] if isinstance(key, tuple) else key, {})
        found: T | None = kept.get(key)
        if found is None:
            made: T = kept.setdefault(key, make())
            for old in list(kept)[:-most]:
                kept.pop(old, None)
            return made
        return found

    def values(self) -> list[Any]:
        return [value for kept in list(self._kinds.values()) for value in list(kept.values())]
