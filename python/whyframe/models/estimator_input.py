"""Polars rows in the form that an estimator was fitted on: pandas, NumPy, Polars or documents."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from whyframe.columns.series import as_text, distinct_values, is_text, nan_as_null, object_text

Kind = Literal["pandas", "polars", "numpy", "documents"]
T = TypeVar("T")


def first_step(estimator: Any) -> Any:
    """What receives an estimator's input: itself, or the head of its Pipeline."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    steps = [step for _, step in getattr(estimator, "steps", ()) if not is_skipped(step)]
    return first_step(steps[0]) if steps else estimator


def is_skipped(step: Any) -> bool:
    """Whether a Pipeline ignores a step when it predicts. Samplers only act in fitting."""
    return step is None or isinstance(step, str) or hasattr(step, "fit_resample")


def fitted_names(estimator: Any) -> tuple[str, ...] | None:
    """The column names that an estimator was fitted on, if it had any."""
    first = first_step(estimator)
    names = getattr(first, "feature_names_in_", None)
    return None if names is None else tuple(map(str, names))


def fitted_width(estimator: Any) -> int | None:
    """The number of columns that an estimator takes, if it says."""
    first = first_step(estimator)
    return 1 if _reads_documents(first) else getattr(first, "n_features_in_", None)


def _reads_documents(step: Any) -> bool:
    branches = getattr(step, "transformer_list", ())
    return hasattr(step, "build_analyzer") or any(
        _reads_documents(first_step(branch)) for _, branch in branches
    )


@dataclass
class FittedForm:
    """How to hand rows to an estimator. It pickles, and holds no reference to the estimator."""

    #: Estimators don't record which library's frame they saw, so these are tried in order.
    #: The first that works is kept.
    kinds: tuple[Kind, ...]
    #: The estimator's own column names, which replace those of the rows.
    names: tuple[str, ...] | None = None
    #: Columns whose missing label was None, not NaN. Encoders tell the two apart.
    nones: set[str | None] = field(default_factory=set)
    #: For columns that were encoded as Python objects, each label by its text.
    labels: dict[str, Mapping[str, object]] = field(default_factory=dict)
    #: Columns that an imputer saw as floats. It may refuse the same values as integers.
    floats: set[str | None] = field(default_factory=set)
    #: An encoder saw an array of Python objects, and cannot compare its labels with any other.
    objects: bool = False
    #: A booster inside wants text as pandas categories.
    categories: bool = False
    #: Columns that it saw as pandas categories, which may well hold numbers.
    categorical: set[str] = field(default_factory=set)

    @staticmethod
    def of(estimator: Any) -> "FittedForm":
        names, first = fitted_names(estimator), first_step(estimator)
        parts = list(_parts(estimator, names, set()))
        frames: tuple[Kind, ...] = ("pandas", "polars") if find_spec("pandas") else ("polars",)
        settings = (vars(part).get("_sklearn_output_config", {}) for part, _ in parts)
        if any("polars" in setting.values() for setting in settings):
            frames = frames[::-1]
        if _reads_documents(first):
            form = FittedForm(("documents",))
        elif names is not None:
            form = FittedForm(frames, names)
        elif hasattr(first, "n_features_in_"):
            form = FittedForm(("numpy", *frames))
        else:
            form = FittedForm((*frames, "numpy"))
        for part, columns in parts:
            form._learn(part, columns)
        return form

    def call(self, function: Callable[[Any], T], rows: pl.DataFrame) -> T:
        """`function`, such as the estimator's `predict`, on all of its columns in its order."""
        if self.names is not None and tuple(rows.columns) != self.names:
            rows = rows.rename(dict(zip(rows.columns, self.names, strict=True)))
        return self.call_on_some(function, rows)

    def call_on_some(self, function: Callable[[Any], T], rows: pl.DataFrame) -> T:
        """The same for some columns, under the estimator's names. The first error is raised."""
        errors = []
        for kind in self.kinds:
            try:
                result = function(self.table(rows, kind))
            except Exception as error:  # The user's own steps can raise anything.
                errors.append(error)
            else:
                self.kinds = (kind,)
                return result
        raise errors[0]

    def table(self, rows: pl.DataFrame, kind: Kind) -> Any:
        columns = [self._plain(column) for column in rows.get_columns()]
        if kind == "polars":
            return pl.DataFrame(columns)
        if kind == "documents":
            return columns[0].to_list()
        if kind == "pandas":
            import pandas as pd

            return pd.DataFrame({column.name: self._pandas(column) for column in columns})
        if not (self.objects or any(map(self._needs_objects, columns))):
            return pl.DataFrame(columns).to_numpy(writable=True)
        return np.column_stack([self._objects(column) for column in columns])

    def _plain(self, column: pl.Series) -> pl.Series:
        """Doubles stand in for types that NumPy lacks, such as integers with nulls."""
        unusual = isinstance(column.dtype, pl.Null | pl.Decimal | pl.Int128 | pl.UInt128)
        if unusual or (
            column.dtype.is_integer()
            and column.name not in self.labels
            and column.name not in self.categorical
            and (column.has_nulls() or self.floats & {column.name, None})
        ):
            return column.cast(pl.Float64)
        return column

    def _needs_objects(self, column: pl.Series) -> bool:
        gaps = column.dtype == pl.Boolean and column.has_nulls()
        return gaps or is_text(column) or column.name in self.labels

    def _pandas(self, column: pl.Series) -> Any:
        import pandas as pd

        if column.name in self.categorical and column.dtype.is_numeric():
            return pd.Categorical(column.to_list())
        if not self._needs_objects(column):
            return column.to_numpy() if column.dtype.is_numeric() else column.to_pandas()
        if is_text(column) and self.categories and not self.nones & {column.name, None}:
            return pd.Categorical(self._objects(column))
        return pd.Series(self._objects(column), dtype=object, copy=False)

    def _objects(self, column: pl.Series) -> NDArray[np.object_]:
        """Each distinct value becomes a Python object once."""
        gap = None if self.nones & {column.name, None} else np.nan
        if not self._needs_objects(column):
            return column.to_numpy().astype(object)
        distinct, positions = distinct_values(column)
        distinct = nan_as_null(distinct)
        known = self.labels.get(column.name, {})
        pairs = zip(as_text(distinct), distinct, strict=True)
        values = (gap if value is None else known.get(text, value) for text, value in pairs)
        objects: NDArray[np.object_] = np.fromiter(values, object, len(distinct))[positions]
        return objects

    def _learn(self, part: Any, columns: tuple[str, ...] | None) -> None:
        """Take what one fitted part says of `columns`, the nearest named ones before it."""
        state = vars(part)
        named = columns is not None and "feature_names_in_" in state
        for at, labels in enumerate(state.get("categories_", ())):
            if getattr(labels, "dtype", None) != np.object_:
                continue
            self.objects |= columns is None
            own = columns[at : at + 1] if named and columns else columns
            if any(label is None for label in labels):
                self.nones.update(own or [None])
            if named and own:
                self.labels[own[0]] = {object_text(label): label for label in labels}
        if state.get("missing_values", np.nan) is None and "n_features_in_" in state:
            self.nones.update(columns or [None])
        if state.get("_fit_dtype") == np.float64:
            self.floats.update(columns or [None])
        if (positions := _category_positions(state.get("_Booster"))) is not None:
            self.categories = True
            if columns is not None and columns == fitted_names(part):
                self.categorical.update(columns[at] for at in positions)


def _category_positions(booster: Any) -> list[int] | None:
    """The columns that a booster is known to have seen as pandas categories, if it saw any."""
    if lists := getattr(booster, "pandas_categorical", None):  # LightGBM
        declared = list(booster.params.get("categorical_column", ()))
        return declared if len(declared) == len(lists) else []
    types = getattr(booster, "feature_types", None) or ()
    if "c" not in types:
        return None
    # XGBoost records no labels if it was fitted on codes, or before 3.1.
    recorded = hasattr(booster, "get_categories") and not booster.get_categories().empty()
    return [at for at, own in enumerate(types) if own == "c" and recorded]


def _parts(
    item: Any, columns: tuple[str, ...] | None, seen: set[int]
) -> Iterator[tuple[Any, tuple[str, ...] | None]]:
    """Every estimator inside another, with the names of the columns that lead to it."""
    if id(item) in seen:
        return
    if isinstance(item, list | tuple):
        for member in item:
            if not isinstance(member, str | int | float):
                yield from _parts(member, columns, seen)
    elif hasattr(type(item), "fit") and hasattr(item, "__dict__"):
        seen.add(id(item))
        columns = None if columns is None else fitted_names(item) or columns
        yield item, columns
        for member in vars(item).values():
            yield from _parts(member, columns, seen)
