"""Real networks. These need torch, transformers and timm, and download their weights."""

import numpy as np
import pytest

import whyframe as wf

pytestmark = pytest.mark.pretrained


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)
    with torch.no_grad():
        yield torch


@pytest.mark.parametrize("method", ["lime", "shap"])
def test_a_sentiment_model_blames_the_right_words(torch, method, tmp_path):
    transformers = pytest.importorskip("transformers")
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(name)

    def model(texts):
        return network(**tokenizer(texts, padding=True, return_tensors="pt")).logits.softmax(1)

    text = "The cast is wonderful, but the plot is tedious."
    why = wf.lime_text(model, text, labels=["negative", "positive"], method=method, samples=300)
    words = why.sort("contribution")["feature"]
    assert (words[0], words[-1]) == ("tedious", "wonderful")
    wf.plot.lime_text(why).save(tmp_path / "words.html")


def test_a_resnet_knows_espresso_by_its_cup(torch, tmp_path):
    from skimage import data, transform

    timm = pytest.importorskip("timm")
    network = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    mean, spread = (np.array(network.pretrained_cfg[key], np.float32) for key in ("mean", "std"))
    info = timm.data.ImageNetInfo()
    labels = [f"{info.index_to_description(at)} ({at})" for at in range(1_000)]

    def model(images):
        return network(torch.from_numpy((images - mean) / spread).permute(0, 3, 1, 2)).softmax(1)

    image = transform.resize(data.coffee(), (160, 240)).astype(np.float32)
    why = wf.lime_image(model, image, labels=labels, samples=200, segments=30)
    wf.plot.lime_image(why, image).save(tmp_path / "overlay.png")
    assert why["output"][0].startswith("espresso")
    lines, columns = np.divmod(np.hstack([range(*span) for span in why["spans"][0]]), 240)
    assert ((lines < 110) & (columns > 65) & (columns < 175)).mean() > 0.9
