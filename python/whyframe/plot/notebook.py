"""What a notebook stores for a chart, so that it shows with no network and runs no script."""

import json
from base64 import b64encode
from importlib.util import find_spec
from io import BytesIO
from typing import Any

#: JupyterLab, Notebook and VS Code draw this with a Vega of their own.
VEGA_LITE = "application/vnd.vegalite.v5+json"
#: The `description` of a beeswarm. Of one that would take more bytes, only the picture is stored.
BEESWARM, _MOST_BYTES = "A beeswarm of contributions", 248_000
_SCHEMA = "https://vega.github.io/schema/vega-lite/v5.json"


def bundle(spec: dict[str, Any], embed_options: Any) -> Any:
    """The chart's forms, with any metadata. A viewer without Vega shows the picture."""
    small = {**spec, "$schema": _SCHEMA}
    forms: dict[str, Any] = {VEGA_LITE: small, "text/plain": "<A chart from whyframe>"}
    if picture := _picture(small):
        forms["image/png"] = b64encode(picture).decode()
        # It is indented as deeply as in a notebook's file.
        size = len(json.dumps([[[[[forms]]]]], indent=1))
        if spec.get("description") == BEESWARM and size > _MOST_BYTES:
            del forms[VEGA_LITE]
    return (forms, {VEGA_LITE: {"embed_options": embed_options}}) if embed_options else forms


def _picture(spec: dict[str, Any]) -> bytes | None:
    if find_spec("vl_convert") is None:
        return None
    import vl_convert

    try:
        picture = vl_convert.vegalite_to_png(spec, allowed_base_urls=[])
    except ValueError:
        return None  # A chart that was combined with ours reads its data from elsewhere.
    if find_spec("PIL") is None:
        return picture
    from PIL import Image

    # A palette makes thousands of translucent dots a third of the size.
    smaller = BytesIO()
    colours = Image.open(BytesIO(picture)).convert("RGB")
    colours.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(smaller, "PNG")
    return smaller.getvalue()
