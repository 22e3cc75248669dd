"""What a chart holds, and what it shows once Vega has drawn it."""

import io
from xml.etree import ElementTree

import polars as pl
import vl_convert


def layers(chart, mark):
    """The data of each layer with this type of mark, in all panels."""
    spec = chart.to_dict()

    def visit(part, data):
        data = part.get("data", data)
        if part.get("mark", {}).get("type") == mark:
            yield pl.DataFrame(spec["datasets"][data["name"]], infer_schema_length=None)
        for child in [*part.get("layer", []), *part.get("concat", [])]:
            yield from visit(child, data)

    return list(visit(spec, None))


def texts(chart):
    """Every text of the drawn chart. Its lines are joined by spaces."""
    file = io.StringIO()
    chart.save(file, format="svg")
    drawing = ElementTree.fromstring(file.getvalue())
    return [" ".join(text.itertext()) for text in drawing.findall(".//{*}text")]


def marks(chart, kind):
    """The drawn items of one kind of mark, without those of axes and legends."""

    spec = chart if isinstance(chart, dict) else chart.to_dict()

    def walk(node):
        if node.get("role") in ("axis", "legend"):
            return
        if node.get("marktype") == kind:
            yield from node["items"]
        else:
            for child in node.get("items", []):
                yield from walk(child)

    return list(walk(vl_convert.vegalite_to_scenegraph(spec)["scenegraph"]))
