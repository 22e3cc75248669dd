"""What a written report holds."""

import base64
import gzip
import json
import re


def unpacked(path, kind="chart"):
    packed = re.findall(f'data-{kind}="(.*?)"', path.read_text("utf-8"))
    return [json.loads(gzip.decompress(base64.b64decode(text))) for text in packed]


def prose(path):
    """The page without its scripts and charts."""
    page = path.read_text("utf-8")
    return re.sub(r'data-(chart|stories)=".*?"', "", page[: page.index("<script")])


def everything(path):
    return prose(path) + json.dumps([unpacked(path), unpacked(path, "stories")])
