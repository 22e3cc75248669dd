"""A damaged file is refused with a clear error, or is still a model whose values add up."""

import json

import numpy as np
import pytest

import whyframe as wf
from datasets import customers

FRAME, TARGET = customers(200)
ROWS = FRAME.head(3)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module", params=["SymmetricTree", "Lossguide"])
def model(library, request):
    options = {"iterations": 4, "depth": 3, "grow_policy": request.param, "max_ctr_complexity": 3}
    return library.fit(FRAME, TARGET > 0.3, "CatBoostClassifier", **options)


def is_refused(path, content):
    path.write_bytes(content)
    try:
        why = wf.Explainer(path).shap(ROWS)
    except wf.WhyframeError:
        return True
    first = why.filter(row=0, output=why["output"][0])
    size = max(1, first["contribution"].abs().max(), abs(first["base"][0]))
    gap = first["base"][0] + first["contribution"].sum() - first["prediction"][0]
    assert not abs(gap) > 1e-6 * size
    return False


@pytest.mark.parametrize("form", ["json", "cbm"])
def test_every_truncated_file_is_refused(model, saved, form):
    path = saved(model, form)
    content = path.read_bytes().rstrip()
    for end in [*range(12), *np.linspace(12, len(content) - 1, 100).astype(int)]:
        assert is_refused(path, content[:end])


def test_altered_bytes(model, saved):
    path, rng = saved(model, "cbm"), np.random.default_rng(0)
    content = np.frombuffer(path.read_bytes(), np.uint8)
    # Most of a small file is the text of its options, so aim at the rest.
    structure = np.flatnonzero((content < 32) | (content > 126))
    refused = 0
    for _ in range(250):
        altered = content.copy()
        altered[rng.choice(structure, 2)] = rng.choice([0, 1, 7, 127, 128, 255], 2)
        refused += is_refused(path, altered.tobytes())
    assert 25 < refused < 250


def test_altered_fields(model, saved):
    path, rng = saved(model, "json"), np.random.default_rng(0)
    whole = json.loads(path.read_text())
    info = whole["model_info"]
    loss = {"loss_function": info["params"]["loss_function"]}
    whole["model_info"] = {"params": loss, "class_params": info["class_params"]}

    def places(node):
        for key in node if isinstance(node, dict) else range(min(len(node), 3)):
            yield node, key
            if isinstance(node[key], dict | list):
                yield from places(node[key])

    strange = [None, -1, 10**6, 2**70, 1e308, 0.5, "x", [], {}, [[1]], float("nan")]
    refused = tried = 0
    for node, key in list(places(whole)):
        for at in rng.choice(len(strange), 2):
            kept, node[key] = node[key], strange[at]
            refused, tried = refused + is_refused(path, json.dumps(whole).encode()), tried + 1
            node[key] = kept
    assert tried / 4 < refused < tried
