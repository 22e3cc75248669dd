import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import whyframe as wf

#: Sixteen squares of an 8 by 8 image.
SQUARES = np.kron(np.arange(16).reshape(4, 4), np.ones((2, 2), int))


def redness(images):
    return (images[..., 0].astype(float) - images[..., 2]).mean(axis=(1, 2))


def scene():
    image = np.full((40, 60, 3), 90, np.uint8)
    image[10:20, 40:50] = (250, 20, 20)
    return image


def pixels_of(line):
    return {at for start, end in line["spans"] for at in range(start, end)}


@pytest.mark.parametrize("method", ["lime", "shap"])
def test_a_linear_digits_classifier_gives_each_segment_its_pixels_terms(digits, method):
    model, images = digits
    why = wf.lime_image(model, images[3], segments=SQUARES, fill=0, scale="raw", method=method)
    assert why["output"].unique().to_list() == ["3"]
    terms = np.bincount(SQUARES.ravel(), model.coef_[3] * images[3].ravel())
    for line in why.iter_rows(named=True):
        segment = int(line["feature"].removeprefix("segment "))
        assert pixels_of(line) == set(np.flatnonzero(segment == SQUARES))
        assert line["contribution"] == pytest.approx(terms[segment], rel=0.01, abs=0.002)


def test_a_greyscale_image_needs_no_options(digits):
    model, images = digits
    why = wf.lime_image(model, images[3])
    assert why.equals(wf.lime_image(model, images[3]))
    assert why["value"].sum() == 64
    assert_allclose(why["probability"], model.predict_proba(images[3].reshape(1, -1)).max())
    assert why["contribution"].max() > 0.02
    assert why["r2"][0] > 0.9
    assert wf.lime_image(model, images[3], outputs=None, n_features=2).height == 20


@pytest.mark.parametrize("form", [np.asarray, Image.fromarray, lambda image: image / 255])
def test_superpixels_find_the_object(form):
    why = wf.lime_image(redness, form(scene()), samples=200, segments=24)
    found, red = pixels_of(why.row(0, named=True)), set(np.flatnonzero(scene()[..., 0] == 250))
    assert len(found & red) > 0.7 * len(found | red)


@pytest.mark.parametrize(
    ("fill", "expected"),
    [("mean", (97, 87, 87)), ("segment", (103, 84, 84)), (0, (0, 0, 0)), ((1, 2, 3), (1, 2, 3))],
)
def test_the_model_gets_batches_in_the_images_type_with_the_fill(fill, expected):
    batches, halves = [], np.broadcast_to(np.arange(60) >= 30, (40, 60))
    wf.lime_image(
        lambda images: batches.append(images) or redness(images),
        scene(),
        segments=halves,
        fill=fill,
        batch_size=3,
    )
    assert [batch.shape for batch in batches] == [(size, 40, 60, 3) for size in (1, 3, 1)]
    assert batches[1].dtype == np.uint8
    assert tuple(batches[1][0, 15, 45]) == expected


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        ("cat.png", {}, "Pass one image"),
        (np.zeros((2, 8, 8, 3)), {}, "Pass one image"),
        (np.zeros((3, 8, 8)), {}, "channels seem to come first"),
        (np.full((8, 8), np.nan), {}, "NaN"),
        (scene(), {"segments": SQUARES}, r"in shape \(40, 60\)"),
        (scene(), {"segments": 0}, "segments="),
        (scene(), {"fill": (1, 2)}, "does not fit"),
        (scene(), {"fill": 300}, "outside the image's type"),
        (scene(), {"fill": "blur"}, "fill="),
        (scene(), {"bandwidth": 0.001, "samples": 150}, r"bandwidth=0\.001"),
    ],
)
def test_bad_input_names_its_remedy(image, options, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.lime_image(redness, image, **options)
