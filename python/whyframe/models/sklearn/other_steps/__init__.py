"""Steps of other libraries whose fitted state says which column each output comes from.

A step is known by its exact class. A subclass, or a newer step of the same library, may do
anything, and no trial on rows could show that it never mixes columns.
"""

from collections.abc import Sequence
from typing import Any

from whyframe.libraries import home_of
from whyframe.models.boosters import READING_ERRORS
from whyframe.models.sklearn.other_steps import category_encoders, feature_engine, optbinning, skrub
from whyframe.models.sklearn.other_steps.lineage import Lineage
from whyframe.models.sklearn.private import Unreadable

__all__ = ["Lineage", "lineage_of"]

_READERS = {
    "category_encoders": category_encoders.lineage_of,
    "feature_engine": feature_engine.lineage_of,
    "optbinning": optbinning.lineage_of,
    "skrub": skrub.lineage_of,
}


def lineage_of(step: Any, names: Sequence[str] | None) -> Lineage | None:
    """None for an unknown step. `names` are those of the columns that reach it, if known."""
    library = home_of(type(step))
    if library not in _READERS:
        return None
    try:
        return _READERS[library](step, names)
    except READING_ERRORS as error:
        raise Unreadable(
            f"The Pipeline's {type(step).__name__} is not fitted, or not laid out as whyframe "
            f"expects of {library} ({repr(error)[:200]}), so the Pipeline is a black box."
        ) from error
