"""What an Explainer explains: a model, its outputs, scale, groups and background."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from whyframe.arguments import as_list
from whyframe.arrays import Floats
from whyframe.caching import cached_property
from whyframe.columns.matching import model_columns
from whyframe.columns.tables import as_frame
from whyframe.errors import WhyframeError, check_choice, listing
from whyframe.games import Background, Game, game_for
from whyframe.games.cache import Cache
from whyframe.games.players import Players, players_among
from whyframe.games.scales import Scale, scores_on, unit_on
from whyframe.models import read_model
from whyframe.models.model import Model, ReadOptions
from whyframe.outputs import Outputs
from whyframe.processes import check_not_forked
from whyframe.progress import Advance

Names = str | Iterable[str]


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


@dataclass(eq=False)
class Subject:
    """All else is derived from the fields on first use, so a `replace`d copy starts afresh."""

    model: Model
    #: Every label that could be explained, and those that are unless a call says otherwise.
    all_outputs: Outputs
    outputs: Outputs
    scale: Scale
    groups: Mapping[str, tuple[str, ...]]
    #: The model's columns of the reference rows.
    background: pl.DataFrame | None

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
            subject.game.base()
        elif model.features is not None and not model.underscores:
            subject.players(model.features)
        return subject

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def game(self) -> Game:
        background, rows = None, self.background
        if rows is not None:
            background = Background(rows, self.players(rows.columns), self.model, self.scale)
        return game_for(self.model, background, self.scale)

    @cached_property
    def _spellings(self) -> Cache:
        return Cache()

    @property
    def unit(self) -> str:
        """The long frame's `scale`."""
        return self.unit_on(self.scale)

    def unit_on(self, scale: Scale) -> str:
        return unit_on(self.model, scale)

    def rows(self, frame: pl.DataFrame, spare: Sequence[str] = ()) -> pl.DataFrame:
        """The model's columns of a frame, in the model's order."""
        check_not_forked()
        return model_columns(self.model, frame, spare)

    def players(self, columns: Sequence[str]) -> Players:
        """The players among the model's columns, each group in the place of its first column."""
        names = tuple(columns)
        # Comparing thousands of names is quicker than hashing them.
        key = ("players", None if names == self.model.features else names)
        return self._spellings.get(key, lambda: players_among(names, self.groups), 16)

    def predict(
        self, rows: pl.DataFrame, scale: Scale | None = None, advance: Advance | None = None
    ) -> Floats:
        """A line for each of `outputs`."""
        scores = scores_on(self.model, scale or self.scale, rows, advance)
        return self.outputs.scores(scores, self.unit_on(scale or self.scale))

    def reference_rows(self, purpose: str) -> pl.DataFrame:
        """The background, which `purpose` cannot do without."""
        return self.game.require_background(purpose).rows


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
