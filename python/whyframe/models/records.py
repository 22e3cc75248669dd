"""What a fitted estimator recorded of its training table, for rows that cannot show it themselves.

Rows from pandas or NumPy go back to an estimator as they were. Rows from Polars need this.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from whyframe.columns.feature import Feature
from whyframe.columns.series import is_gap, object_text
from whyframe.libraries import home_of
from whyframe.models.parts import BOOSTERS, Names, booster_library, own_names, parts

if TYPE_CHECKING:
    from whyframe.models.encoders import Encoder


@dataclass(frozen=True)
class BoosterColumns:
    """A booster that was fitted on pandas categories, somewhere inside an estimator."""

    encoder: "Encoder"
    #: For each of its columns, the position of the estimator's column of that name, if any.
    positions: Sequence[int | None]
    #: It is an XGBoost before 3.1, which reads a category by its codes and keeps no labels.
    forgets_labels: bool

    def categories(self, rows: pl.DataFrame | None) -> dict[int, Feature]:
        """The estimator's columns that the booster reads as categories."""
        features = self.encoder.features()
        if rows is not None:
            nulls = pl.Series(dtype=pl.Null).clear(rows.height)
            names = [
                f"\0{at}" if p is None else rows.columns[p] for at, p in enumerate(self.positions)
            ]
            columns = (nulls if at is None else rows.to_series(at) for at in self.positions)
            frame = pl.DataFrame(dict(zip(names, columns, strict=True)))
            features = self.encoder.features_in(frame) or features
        return {
            at: feature
            for at, feature in zip(self.positions, features, strict=True)
            if at is not None and (feature.levels or (self.forgets_labels and feature.has_levels))
        }


@dataclass
class Records:
    #: By column, or None for all, a marker of missing values that is not NaN. Encoders tell them
    #: apart.
    gaps: dict[str | None, object] = field(default_factory=dict)
    #: For columns that were encoded as Python objects, each label by its text.
    labels: dict[str, Mapping[str, object]] = field(default_factory=dict)
    #: An encoder saw an array of Python objects, and cannot compare its labels with any other.
    objects: bool = False
    boosters: list[BoosterColumns] = field(default_factory=list)
    #: The libraries of all the boosters inside.
    libraries: set[str] = field(default_factory=set)
    #: A step shows that it saw pandas' NaN in text, or that it was told to make Polars frames.
    saw_pandas: bool = False
    makes_polars: bool = False
    #: Some part is code that whyframe does not know, which may depend on anything in a type.
    has_custom_code: bool = False

    @staticmethod
    def of(estimator: Any, names: Names | None, skipped: Any = None) -> "Records":
        """Whatever is inside `skipped` is left out."""
        records = Records()
        left_out = set() if skipped is None else {id(part) for part, _ in parts(skipped)}
        for part, columns in parts(estimator):
            if id(part) in left_out:
                continue
            if library := booster_library(part):
                records._learn_booster(part, library, names)
            else:
                records._learn(part, columns)
        return records

    def gap(self, name: str) -> object:
        return self.gaps.get(name, self.gaps.get(None, np.nan))

    def categories(self, rows: pl.DataFrame | None = None) -> dict[int, Feature]:
        return {at: f for booster in self.boosters for at, f in booster.categories(rows).items()}

    def _learn(self, part: Any, columns: Names | None) -> None:
        """Take what one fitted part says of `columns`, the nearest named ones before it."""
        state = getattr(part, "__dict__", {})
        foreign = home_of(type(part)) not in ("sklearn", *BOOSTERS)
        self.has_custom_code |= foreign or state.get("func") is not None
        self.makes_polars |= "polars" in state.get("_sklearn_output_config", {}).values()
        if foreign:
            return
        named = columns is not None and "feature_names_in_" in state
        for at, labels in enumerate(state.get("categories_", ())):
            if getattr(labels, "dtype", None) != np.object_:
                continue
            self.objects |= columns is None
            owners = columns[at : at + 1] if named and columns else columns
            # A step that makes text of a column spells its gaps.
            for label in labels:
                if (is_gap(label) and not isinstance(label, float)) or str(label) == "None":
                    self.gaps |= dict.fromkeys(owners or [None], label if is_gap(label) else None)
            self.saw_pandas |= any(str(label) == "nan" for label in labels)
            if named and owners:
                self.labels[owners[0]] = {object_text(label): label for label in labels}
        if "statistics_" in state and state["statistics_"].dtype == np.object_:
            if state.get("missing_values") is None:
                self.gaps |= dict.fromkeys(columns or [None])
            else:
                self.saw_pandas = True

    def _learn_booster(self, part: Any, library: str, names: Names | None) -> None:
        self.libraries.add(library)
        reader = import_module(f"whyframe.models.{library}")
        found = None if library == "catboost" or names is None else reader.category_encoder(part)
        if found is None or names is None:
            return
        places = {name.replace(" ", "_"): at for at, name in enumerate(names)}
        # A ColumnTransformer puts its branch's name before a column that it passes on.
        own = (name.replace(" ", "_") for name in own_names(part) or ())
        positions = [places.get(name, places.get(name.partition("__")[2])) for name in own]
        if positions and all(positions != known.positions for known in self.boosters):
            self.boosters.append(BoosterColumns(found[0], positions, found[1]))
