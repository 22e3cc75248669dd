"""Altair's chart classes, made safe to combine, show and save.

Altair shares colour scales between combined charts, writes their text into a `<script>` as it is,
and loads Vega from the web. A chart that starts with one of ours stays one of ours, and does none
of that. Inside a chart of Altair's own class, ours still keeps its colours and disarms its text.
"""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import altair as alt

from whyframe.plot.concealment import Concealment
from whyframe.plot.embedded_data import conceal_in_tables
from whyframe.plot.notebook import bundle
from whyframe.plot.packing import packed
from whyframe.plot.redrawing import DRAWING, keep_data_in_layers

Spec = dict[str, Any]
Kind = TypeVar("Kind")

_CHANNELS = ("color", "fill", "stroke", "shape", "size", "opacity", "xOffset", "yOffset")
#: Scales that mean something in one panel only.
APART = {"scale": dict.fromkeys(_CHANNELS, "independent")}
#: In the context of `to_dict`: the outermost chart is ours, so it escapes what it writes.
_ESCAPED = "whyframe_escapes"
#: Also there: a set that collects the names of our own tables.
_TABLES = "whyframe_tables"
#: Also there: a `Concealment`, if rows may not go by their ids.
_CONCEAL = "whyframe_conceal"
#: All that can end a script early, or keep it from ending.
_ENDS_A_SCRIPT = re.compile(r"<(?=/script|!--)", re.IGNORECASE)


class ScriptSafeEncoder(json.JSONEncoder):
    """JSON that can sit in a `<script>`, whatever its strings hold."""

    def encode(self, o: Any) -> str:
        return super().encode(o).replace("<", "\\u003c")


def _disarmed(part: Any) -> Any:
    """The same to a reader, but with an invisible letter inside any tag that would end a script."""
    if isinstance(part, str):
        return _ENDS_A_SCRIPT.sub("<\N{WORD JOINER}", part)
    if isinstance(part, dict):
        return {key: _disarmed(value) for key, value in part.items()}
    return list(map(_disarmed, part)) if isinstance(part, list) else part


def parts(spec: Spec) -> Iterator[Spec]:
    """A specification, and all those inside it."""
    yield spec
    if "spec" in spec:
        yield from parts(spec["spec"])
    for kind in ("layer", "concat", "hconcat", "vconcat"):
        for child in spec.get(kind, ()):
            yield from parts(child)


@contextmanager
def _inline_data() -> Iterator[None]:
    """Our tables are small, so they stay in the chart whichever data transformer is on."""
    transformers = alt.data_transformers
    consolidate, transformers.consolidate_datasets = transformers.consolidate_datasets, True
    try:
        with transformers.enable("default"):
            yield
    finally:
        transformers.consolidate_datasets = consolidate


def _table_names(spec: Spec) -> set[str]:
    return {name for part in parts(spec) if (name := (part.get("data") or {}).get("name"))}


def small_spec(chart: Any, concealment: Concealment | None = None) -> Spec:
    """Any chart with its data inside it, in few bytes. Its text is not safe in a `<script>`."""
    ours: set[str] = set()
    context = {_ESCAPED: True, _TABLES: ours, _CONCEAL: concealment}
    with _inline_data():
        spec = chart.to_dict(validate=False, context=context)
    return packed(spec if concealment is None else conceal_in_tables(spec, concealment, ours), ours)


class _Safe:
    def to_dict(self, *args: Any, **options: Any) -> Spec:
        context = dict(options.pop("context", None) or {})
        if context.get("top_level", True):
            context[_ESCAPED] = True
        spec: Spec = super().to_dict(*args, context=context, **options)  # type: ignore[misc]
        if _ESCAPED in context:
            return spec
        tables = context.get("datasets", {})
        for name in _table_names(spec) & tables.keys():
            tables[name] = _disarmed(tables[name])
        return dict(_disarmed(spec))

    def to_json(self, *args: Any, **options: Any) -> str:
        return str(super().to_json(*args, **options)).replace("<", "\\u003c")  # type: ignore[misc]

    def save(self, *args: Any, **options: Any) -> None:
        target = args[0] if args else options.get("fp")
        kind = args[1] if len(args) > 1 else options.get("format")
        if (kind or str(target).rpartition(".")[2]) == "html":
            options = _html_options(options)
        super().save(*args, **options)  # type: ignore[misc]

    def to_html(self, *args: Any, **options: Any) -> str:
        return str(super().to_html(*args, **_html_options(options)))  # type: ignore[misc]

    def _repr_mimebundle_(self, *_: Any, **__: Any) -> Any:
        ours: set[str] = set()
        spec = self.to_dict(context={"pre_transform": False, _TABLES: ours})
        # Colab draws only HTML, and always has a network.
        if alt.renderers.active == "default" and "google.colab" not in sys.modules:
            return bundle(packed(spec, ours), alt.renderers.options.get("embed_options"))
        render = alt.renderers.get()
        return render(_disarmed(spec)) if render else None

    def __or__(self, other: Any) -> Any:
        return _as(Row, alt.hconcat(*self._beside(Row, "hconcat"), other, resolve=APART))

    def __and__(self, other: Any) -> Any:
        return _as(Column, alt.vconcat(*self._beside(Column, "vconcat"), other, resolve=APART))

    def __add__(self, other: Any) -> Any:
        return _as(Overlay, alt.layer(self, other))  # type: ignore[arg-type]

    __ior__, __iand__, __iadd__ = __or__, __and__, __add__

    def _beside(self, kind: type, key: str) -> list[Any]:
        """The charts that one more goes beside: `a | b | c` is one row of three."""
        given = {name for name, value in vars(self)["_kwds"].items() if value is not alt.Undefined}
        plain = isinstance(self, kind) and given <= {key, "resolve"}
        return list(getattr(self, key)) if plain else [self]


def _as(kind: type[Kind], chart: Any) -> Kind:
    """Turn a chart that Altair combined into our subclass of its class."""
    object.__setattr__(chart, "__class__", kind)
    made: Kind = chart
    return made


def _html_options(options: dict[str, Any]) -> dict[str, Any]:
    json_kwds = {"cls": ScriptSafeEncoder, **(options.get("json_kwds") or {})}
    return {"inline": True, **options, "json_kwds": json_kwds}


class Layers(_Safe, alt.LayerChart):
    """A chart of one panel."""

    def __init__(self, *args: Any, **properties: Any) -> None:
        super().__init__(*args, **properties)
        if DRAWING in properties:  # Altair makes a copy by calling this.
            keep_data_in_layers(self)

    def to_dict(self, *args: Any, **options: Any) -> Spec:
        context, chart = options.get("context") or {}, self
        if context.get(_CONCEAL) and (drawing := getattr(self, DRAWING, None)):
            chart = drawing.again(self, context[_CONCEAL])
        options["ignore"] = [*(options.get("ignore") or ()), DRAWING]
        with _inline_data():
            spec = super(Layers, chart).to_dict(*args, **options)
        context.get(_TABLES, set()).update(_table_names(spec))
        if context.get("top_level", True) or not _has_colours(spec):
            return spec
        # The layers share their scales one level down, where no outer chart can merge them.
        inner = {key: spec.pop(key) for key in ("layer", "resolve") if key in spec}
        return {**spec, "layer": [inner], "resolve": APART}


def _has_colours(spec: Spec) -> bool:
    encodings = (part.get("encoding", {}) for part in parts(spec))
    return any("field" in used.get(name, {}) for used in encodings for name in _CHANNELS)


class Panels(_Safe, alt.ConcatChart):
    """A chart of several panels."""


class Row(_Safe, alt.HConcatChart):
    """`a | b`."""


class Column(_Safe, alt.VConcatChart):
    """`a & b`."""


class Overlay(_Safe, alt.LayerChart):
    """`a + b`."""
