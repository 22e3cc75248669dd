"""PyTorch modules and Hugging Face pipelines, small and untrained."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import oracles
import whyframe as wf

pytestmark = pytest.mark.networks
ROWS = pl.DataFrame(np.random.default_rng(0).normal(size=(24, 3)), schema=list("abc"))
PRECISIONS = ["float64", "float32", "float16", "bfloat16"]


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_module_is_explained_without_its_dropout_and_left_as_it_was(torch, precision):
    nn, dtype = torch.nn, getattr(torch, precision)
    network = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Dropout(), nn.Linear(8, 1)).to(dtype)
    explainer = wf.Explainer(network, ROWS[4:].to_pandas())
    assert network.training

    def worth(known):
        mixed = ROWS[4:].with_columns(pl.lit(ROWS[name][0]).alias(name) for name in known)
        return network.eval()(torch.tensor(mixed.to_numpy(), dtype=dtype)).double().mean().item()

    expected = oracles.shapley(worth, ROWS.columns)
    network[0].weight.data.zero_()
    why = explainer.shap(ROWS[:1, ::-1])
    assert_allclose(oracles.wide(why, ROWS.columns)[0], expected, atol=4 * torch.finfo(dtype).eps)
    oracles.assert_sums(why)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_a_module_of_images_gets_its_channels_first(torch, precision):
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 1, (4, 6), bias=False), torch.nn.Flatten())
    network[0].weight.data.zero_()[0, 2, :, :3] = 1  # It adds up the blue of the left half.
    image, halves = np.full((4, 6, 3), 255, np.uint8), np.tile([0, 0, 0, 1, 1, 1], (4, 1))
    network = network.to(getattr(torch, precision))
    why = wf.lime_image(network, image, method="shap", segments=halves, fill=0)
    assert_allclose(why.sort("feature")["contribution"], [12, 0])


@pytest.fixture
def pipeline(torch, tmp_path):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "not", "bad", "good", ","]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    tokenizer = transformers.BertTokenizerFast.from_pretrained(tmp_path)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    labels = dict(enumerate(["sad", "calm", "glad"]))
    config = transformers.BertConfig(vocab_size=9, id2label=labels, initializer_range=1.0, **sizes)
    network = transformers.BertForSequenceClassification(config).eval()
    return transformers.pipeline("text-classification", network, tokenizer=tokenizer, device="cpu")


@pytest.mark.parametrize(("scale", "function"), [("response", "softmax"), ("raw", "none")])
def test_a_pipeline_sees_its_mask_for_each_hidden_word(pipeline, scale, function):
    words = ["not", "bad", "not", "good"]

    def worth(known):
        shown = (word if at in known else "[MASK]" for at, word in enumerate(words))
        lines = pipeline("{} {}, {} {}".format(*shown), top_k=None, function_to_apply=function)
        return next(line["score"] for line in lines if line["label"] == "glad")

    why = wf.lime_text(pipeline, "not bad, not good", method="shap", scale=scale)
    assert set(why["output"]) == {"sad", "calm", "glad"}
    glad = why.filter(output="glad").sort(pl.col("spans").list.first().arr.first())
    assert_allclose(glad["contribution"], oracles.shapley(worth, range(4)), atol=1e-4)


def test_a_pipeline_in_half_precision(torch, pipeline):
    pipeline.model.to(torch.bfloat16)
    why = wf.lime_text(pipeline, "not good", method="shap", outputs="predicted")
    best = pipeline("not good")[0]
    assert (why["output"][0], why["prediction"][0]) == (best["label"], pytest.approx(best["score"]))
    with pytest.raises(wf.WhyframeError, match="needs its inputs prepared"):
        wf.lime_text(pipeline.model, "not good")


def test_scores_may_be_bfloat16_tensors(torch):
    def scores(texts):
        return torch.tensor([text.count("good") for text in texts], dtype=torch.bfloat16)

    why = wf.lime_text(scores, ["a good film"], method="shap")
    assert why.filter(feature="good")["contribution"].item() == pytest.approx(1)


def test_our_views_take_deep_explainers_values(torch):
    shap = pytest.importorskip("shap")
    network, rows = torch.nn.Sequential(torch.nn.Linear(3, 2)), ROWS.to_torch(dtype=pl.Float32)
    theirs = wf.from_shap(shap.DeepExplainer(network, rows)(rows))
    ours = wf.Explainer(network, ROWS).shap(ROWS)
    assert_allclose(*(wf.importance(why)["importance"] for why in (theirs, ours)), atol=1e-5)
