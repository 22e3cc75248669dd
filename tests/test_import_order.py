"""Each layer of the package imports only those before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

import whyframe

ROOT = Path(whyframe.__file__).parent
ORDERS = [
    ["columns", "models", "games", "subject", "frames", "methods", "expressions"],
    ["views", "plot", "reporting"],
]
LATER = {layer: order[at + 1 :] for order in ORDERS for at, layer in enumerate(order[:-1])}


def layers_imported(source, package):
    """Wherever the import stands: at the top, in a function, or for a type checker alone."""
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return {name.split(".")[1] for name in names if name.startswith("whyframe.")}


def test_every_form_of_import_is_seen():
    source = """
import whyframe.plot.style
from whyframe import subject
def late():
    from whyframe.frames.batch import Batch
    from .. import methods
"""
    assert layers_imported(source, "whyframe.games") == {"plot", "subject", "frames", "methods"}


@pytest.mark.parametrize("layer", LATER)
def test_a_layer_imports_no_later_one(layer):
    files = list((ROOT / layer).rglob("*.py")) or [ROOT / f"{layer}.py"]
    faults = []
    for file in files:
        package = ".".join(file.parent.relative_to(ROOT.parent).parts)
        found = layers_imported(file.read_text(encoding="utf-8"), package)
        faults += [f"{file.relative_to(ROOT)}: {name}" for name in LATER[layer] if name in found]
    assert not faults
