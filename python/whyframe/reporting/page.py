"""A report's content as one HTML text, with Vega and the charts' data inside it."""

import base64
import gzip
import json
import math
from importlib.resources import files
from typing import Any

import jinja2
import vl_convert

from whyframe.plot.figure import Figure
from whyframe.reporting.content import Content

#: Numbers in a table this long are places of dots, and keep only the digits that a screen shows.
_MANY_LINES = 200
_DIGITS = 4


def render(content: Content, title: str) -> str:
    source = files("whyframe.reporting").joinpath("page.html").read_text("utf-8")
    template = jinja2.Template(
        source, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    vega = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # Its stub lacks the default.
    return str(template.render(content=content, title=title, pack=_pack, vega=vega))


def _pack(chart: Figure) -> str:
    """A chart as gzip in base 64: small, and with nothing that HTML could take for a tag."""
    spec = chart.to_dict(validate=False)
    for lines in spec["datasets"].values():
        if len(lines) > _MANY_LINES:
            _round(lines)
    text = json.dumps(spec, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), mtime=0)).decode()


def _round(lines: list[dict[str, Any]]) -> None:
    for name in lines[0]:
        held = [line for line in lines if isinstance(line[name], float)]
        values = [line[name] for line in held]
        if values and (span := max(values) - min(values)):
            decimals = _DIGITS - math.floor(math.log10(span))
            for line in held:
                line[name] = round(line[name], decimals)
