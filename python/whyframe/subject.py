"""What an Explainer explains: a model, its outputs, scale, groups and background."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

import numpy as np
import polars as pl

from whyframe.arguments import as_list
from whyframe.arrays import Floats
from whyframe.columns.matching import model_columns
from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError, check_choice, listing
from whyframe.models import read_model
from whyframe.models.model import Model, ReadOptions
from whyframe.models.trees import TreeModel
from whyframe.outputs import Outputs
from whyframe.processes import check_not_forked
from whyframe.progress import Advance

Scale = Literal["raw", "response"]
Names = str | Iterable[str]
T = TypeVar("T")


def as_names(names: Names | None) -> tuple[str, ...]:
    """One name or several, as a tuple."""
    if names is None:
        return ()
    given = tuple(as_list(names))
    for name in given:
        if not isinstance(name, str):
            raise WhyframeError(
                f"Expected a column's name, or a list of names, but got {type(name).__name__}. "
                "Add the column to the data, and give its name as text."
            )
    return given


@dataclass(frozen=True, eq=False)
class Players:
    """The features that results speak of: single columns, and groups of them.

    A subject keeps one for each spelling of its columns, so identity serves as a quick key.
    """

    names: tuple[str, ...]
    #: The positions of each player's columns.
    members: tuple[tuple[int, ...], ...]
    #: Whether each player is one of `groups=`.
    grouped: tuple[bool, ...]

    def __len__(self) -> int:
        return len(self.names)

    def of_column(self) -> list[int]:
        """The player of each column."""
        pairs = ((column, player) for player, own in enumerate(self.members) for column in own)
        return [player for _, player in sorted(pairs)]


@dataclass(eq=False)
class Subject:
    model: Model
    #: Every label that could be explained, and those that are unless a call says otherwise.
    all_outputs: Outputs
    outputs: Outputs
    scale: Scale
    groups: Mapping[str, tuple[str, ...]]
    #: The model's columns of the reference rows.
    background: pl.DataFrame | None
    _cache: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @staticmethod
    def read(
        source: object,
        background: Any,
        scale: Scale,
        outputs: object,
        labels: Iterable[object] | None,
        groups: Mapping[str, Names] | None,
        features: Names | None,
        categories: Mapping[str, Any] | None,
    ) -> "Subject":
        """Check and resolve the arguments of `Explainer`."""
        check_not_forked()
        check_choice("scale", scale, ("raw", "response"))
        names = None if features is None else as_names(features)
        if names is not None and len(set(names)) != len(names):
            raise WhyframeError(f"features= repeats a name: {listing(names)}. List each once.")
        if isinstance(background, pl.LazyFrame) or hasattr(background, "read_next_batch"):
            background = as_frame(background)  # A query or a stream is read only once.
        table = None if background is None else as_frame(background)
        model = read_model(source, ReadOptions(names, _labels_in_code_order(categories), table))
        _check_categories(model, categories)

        every = Outputs.of(model, labels)
        if outputs is None:
            outputs = every.by_default(model.classifier)
        if not isinstance(groups, Mapping | None):
            raise WhyframeError(
                'groups= must name each group, as in {"size": ["width", "height"]}.'
            )
        members = {name: as_names(columns) for name, columns in (groups or {}).items()}
        subject = Subject(model, every, every.choose(outputs, "outputs"), scale, members, None)
        if background is not None:
            if not isinstance(background, pl.DataFrame):
                background = as_frame(background, model)
            if background.is_empty():
                raise WhyframeError("The background has no rows. Give at least one reference row.")
            subject.background = model_columns(model, background, (), "background")
            subject.players(subject.background.columns)
            subject.background_scores()
        elif model.features is not None and not model.underscores:
            subject.players(model.features)
        return subject

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_cache": {}}

    def cached(self, key: Hashable, make: Callable[[], T]) -> T:
        """Work that calls share. Threads that race each make it, and all then use the first."""
        check_not_forked()
        found: T = self._cache[key] if key in self._cache else self._cache.setdefault(key, make())
        return found

    @property
    def unit(self) -> str:
        """The long frame's `scale`."""
        return self.unit_on(self.scale)

    def unit_on(self, scale: Scale) -> str:
        return self.model.link.raw_unit if scale == "raw" else self.model.link.response_unit

    @property
    def additive(self) -> bool:
        """Whether the explained scale is the raw one, on which trees add up."""
        return self.scale == "raw" or self.model.link.is_identity

    def rows(self, frame: pl.DataFrame, spare: Sequence[str] = ()) -> pl.DataFrame:
        """The model's columns of a frame, in the model's order."""
        check_not_forked()
        return model_columns(self.model, frame, spare)

    def players(self, columns: Sequence[str]) -> Players:
        """The players among the model's columns, each group in the place of its first column."""
        names = tuple(columns)
        # Comparing thousands of names is quicker than hashing them.
        key = ("players", None if names == self.model.features else names)
        return self.cached(key, lambda: _players(names, self.groups))

    def model_scores(
        self, rows: pl.DataFrame, scale: Scale | None = None, advance: Advance | None = None
    ) -> Floats:
        """A line for each of the model's own outputs."""
        raw = (scale or self.scale) == "raw"
        return (
            self.model.predict(rows, advance) if raw else self.model.predict_response(rows, advance)
        )

    def predict(
        self, rows: pl.DataFrame, scale: Scale | None = None, advance: Advance | None = None
    ) -> Floats:
        """A line for each of `outputs`."""
        scores = self.model_scores(rows, scale, advance)
        return self.outputs.scores(scores, self.unit_on(scale or self.scale))

    def reference_rows(self, purpose: str) -> pl.DataFrame:
        """The background, which `purpose` cannot do without."""
        if self.background is None:
            raise WhyframeError(
                f"{purpose} needs a background: rows to compare with, such as a few hundred from "
                "the training data. Pass them as Explainer(model, background)."
            )
        return self.background

    def background_scores(self) -> Floats:
        """`model_scores` of the background."""
        return self.cached("scores", lambda: self.model_scores(self.reference_rows("This model")))

    def base(self) -> Floats:
        """The average prediction of each of the model's own outputs."""

        def average() -> Floats:
            if self.background is None and isinstance(self.model, TreeModel):
                if self.additive:
                    return np.array(self.model.ensemble.expectation())
                self.reference_rows('scale="response"')
            return np.asarray(self.background_scores().mean(axis=1))

        return self.cached("base", average)


def _labels_in_code_order(categories: Mapping[str, Any] | None) -> dict[str, tuple[object, ...]]:
    if not isinstance(categories, Mapping | None):
        raise WhyframeError("categories= must map each column to its labels, or be a schema.")
    labels = {}
    for name, given in (categories or {}).items():
        if isinstance(given, pl.Enum):
            labels[name] = tuple(given.categories)
        elif not _is_dtype(given):
            labels[name] = tuple(given) if isinstance(given, Iterable) else ()
            if isinstance(given, str) or not 0 < len(set(labels[name])) == len(labels[name]):
                raise WhyframeError(
                    f"categories= needs a list of distinct labels for {name!r}, in code order."
                )
    return labels


def _is_dtype(given: object) -> bool:
    return isinstance(given, pl.DataType | pl.datatypes.DataTypeClass)


def _check_categories(model: Model, categories: Mapping[str, Any] | None) -> None:
    """A training schema may hold other columns, such as the target. Labels must find their own."""
    if not categories:
        return
    is_schema = isinstance(categories, pl.Schema) or any(
        _is_dtype(given) and not isinstance(given, pl.Enum) for given in categories.values()
    )
    for name, given in categories.items():
        labelled = isinstance(given, pl.Enum) or not _is_dtype(given)
        if model.features is None:
            if labelled:
                raise WhyframeError(
                    "categories= names columns, but the model was fitted without column names. "
                    "Name the model's columns, in order, with features=."
                )
        elif (name.replace(" ", "_") if model.underscores else name) not in model.features:
            if not is_schema:
                raise WhyframeError(
                    f"categories= names {name!r}, but the model's features are "
                    f"{listing(model.features)}. Use one of those names."
                )
        elif not labelled and given == pl.Categorical:
            raise WhyframeError(
                f"categories= gives Categorical for {name!r}, whose codes differ from one process "
                "to the next. Give an Enum, or the labels in the order of the codes used in "
                "fitting."
            )


def _players(columns: tuple[str, ...], groups: Mapping[str, tuple[str, ...]]) -> Players:
    places = {name: at for at, name in enumerate(columns)}
    group_of: dict[str, str] = {}
    for group, members in groups.items():
        if not members or any(name not in places for name in members):
            raise WhyframeError(
                f"The group {group!r} holds {listing(members)}, but the model's features are "
                f"{listing(columns)}. List one or more of those."
            )
        for name in members:
            if name in group_of:
                raise WhyframeError(f"groups= lists {name!r} twice. Put it in one group only.")
            group_of[name] = group
    if clashes := [group for group in groups if group in places and group not in group_of]:
        raise WhyframeError(
            f"The group {clashes[0]!r} has the name of a feature outside it. Rename the group."
        )
    names = tuple(dict.fromkeys(group_of.get(name, name) for name in columns))
    own = tuple(tuple(places[member] for member in groups.get(name, (name,))) for name in names)
    return Players(names, own, tuple(name in groups for name in names))
