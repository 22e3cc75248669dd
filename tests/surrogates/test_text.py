import numpy as np
import pandas as pd
import polars as pl
import pytest
from lime.lime_text import LimeTextExplainer
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import whyframe as wf

REVIEW = "the cast was superb and the music moving, but the plot was very slow"


def lengths(texts):
    return [len(text) for text in texts]


def test_weights_agree_with_the_lime_package_within_sampling_error(sentiment):
    why = wf.lime_text(sentiment, REVIEW, samples=20_000)
    peer = LimeTextExplainer(random_state=0)
    theirs = peer.explain_instance(
        REVIEW, sentiment.predict_proba, num_features=99, num_samples=20_000
    )
    expected = dict(theirs.as_list())
    assert set(why["feature"]) == set(expected)
    gaps = why["contribution"] - pl.Series(expected[word] for word in why["feature"])
    assert (gaps.abs() < 4 * 2**0.5 * why["std_error"]).all()
    assert why["std_error"].max() < 0.01 * why["contribution"].abs().max()
    assert why["r2"][0] == pytest.approx(theirs.score, abs=0.01)
    assert why.select("output", "scale", "method").unique().rows() == [
        ("good", "probability", "lime")
    ]
    assert_allclose(why["probability"], sentiment.predict_proba([REVIEW])[0, 1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't stop, café-goers!\n", ["Don't", "stop", "café", "goers"]),
        ("यह फ़िल्म अच्छी है", ["यह", "फ़िल्म", "अच्छी", "है"]),
        ("فيلم رائع", ["فيلم", "رائع"]),
        ("电影很好abc", ["电", "影", "很", "好", "abc"]),
        ("コーヒーが好き", ["コーヒー", "が", "好", "き"]),
        ("ดีมาก", ["ดี", "ม", "า", "ก"]),
        ("ok👍🏽 👩‍🚀🇳🇴", ["ok", "👍🏽", "👩‍🚀", "🇳🇴"]),
        ("great", ["great"]),
        ("so so good", ["so", "good"]),
    ],
)
def test_words_are_found_in_any_script_and_deleted_everywhere(text, words):
    why = wf.lime_text(lengths, text, samples=2_000)
    assert set(why["feature"]) == set(words)
    for line in why.iter_rows(named=True):
        assert {text[start:end] for start, end in line["spans"]} == {line["feature"]}
        assert line["value"] == text.count(line["feature"])
        assert line["contribution"] == pytest.approx(line["value"] * len(line["feature"]), rel=0.02)


def test_a_pattern_says_what_a_word_is():
    why = wf.lime_text(lengths, "One fish. Two fish!", pattern=r"\w[^.!]*", samples=50)
    assert set(why["feature"]) == {"One fish", "Two fish"}


def test_texts_without_words_have_no_lines_and_others_ignore_their_company(sentiment):
    texts = ["", None, "?!", REVIEW]
    why = wf.lime_text(sentiment, texts, samples=300)
    alone = wf.lime_text(sentiment, REVIEW, samples=300)
    assert why["row"].unique().to_list() == [3]
    assert_frame_equal(why.drop("row"), alone.drop("row"), check_exact=True)
    for column in (pl.Series(texts), pd.Series(texts), iter(texts)):
        assert wf.lime_text(sentiment, column, samples=300).equals(why)
    assert wf.lime_text(sentiment, []).schema == why.schema


@pytest.mark.parametrize(("samples", "method"), [(5_000, "exact"), (600, "sampling")])
def test_shapley_values_lead_from_the_empty_text_to_the_prediction(sentiment, samples, method):
    why = wf.lime_text(sentiment, REVIEW, method="shap", players="words", samples=samples)
    empty, whole = sentiment.predict_proba(["", REVIEW])[:, 1]
    assert why["method"][0] == method
    assert wf.waterfall(why, 0)["end"][-1] == pytest.approx(whole)
    assert why["base"][0] == pytest.approx(empty)
    assert (why["std_error"].null_count() > 0) == (method == "exact")
    assert set(why["feature"][:3]) == {"superb", "moving", "slow"}


def test_shapley_values_split_an_interaction_evenly():
    def model(texts):
        return [("good" in text) - 2 * ("not good" in text) for text in texts]

    why = wf.lime_text(model, "really not good", method="shap")
    assert dict(why["feature", "contribution"].rows()) == pytest.approx(
        {"not": -1, "good": 0, "really": 0}
    )


def test_outputs_and_scales(sentiment):
    texts = ["dull film", "great film"]
    why = wf.lime_text(sentiment, texts, outputs="predicted", scale="raw", n_features=1)
    assert why["feature", "output"].rows() == [("dull", "bad"), ("great", "good")]
    assert_allclose(why["prediction"], np.abs(sentiment.decision_function(texts)))
    assert (why["contribution"] > 0).all()
    both = wf.lime_text(
        sentiment.predict_proba, texts[0], labels=["no", "yes"], outputs=["no", "yes"]
    )
    assert_allclose(
        both.filter(output="no")["contribution"], -both.filter(output="yes")["contribution"]
    )


def test_the_model_gets_batches_and_no_variant_twice():
    batches = []
    wf.lime_text(lambda texts: batches.append(texts) or lengths(texts), "a b c d e", batch_size=10)
    assert [len(batch) for batch in batches] == [1, 10, 10, 10, 2]


@pytest.mark.parametrize(
    ("model", "texts", "options", "message"),
    [
        (lengths, REVIEW, {"bandwidth": 1e-3}, r"bandwidth=0\.001"),
        (lengths, REVIEW, {"method": "shap", "n_features": 3}, "Leave them out"),
        (lengths, REVIEW, {"method": "shap", "samples": 5}, "samples=28"),
        (lengths, REVIEW, {"pattern": "("}, "not valid"),
        (lengths, REVIEW, {"pattern": r"\w*"}, "matches empty text"),
        (lengths, REVIEW, {"outputs": "good"}, "outputs="),
        (lengths, [3], {}, "must be a string"),
        (lengths, "\ud800", {}, "not valid Unicode"),
        (lengths, pl.DataFrame({"a": ["b"]}), {}, "one column"),
        (lengths, " ".join(map(str, range(4_001))), {}, "at most 4,000 distinct words"),
        (lambda texts: texts, REVIEW, {}, "labels cannot be explained"),
        (lambda texts: [1 / len(t) if t else np.nan for t in texts], "a", {}, "NaN"),
        ("model.bin", REVIEW, {}, "gives no scores"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) and value.isascii() else "",
)
def test_bad_input_names_its_remedy(model, texts, options, message):
    with pytest.raises(wf.WhyframeError, match=message):
        wf.lime_text(model, texts, **options)


def test_each_occurrence_of_a_word_is_a_player_of_its_own():
    def model(texts):
        return [2 * ("not bad" in text) - 4 * ("not good" in text) for text in texts]

    apart = wf.lime_text(model, "not bad, not good", method="shap")
    apart = apart.sort(pl.col("spans").list.first().arr.first())
    assert apart["feature"].to_list() == ["not", "bad", "not", "good"]
    np.testing.assert_allclose(apart["contribution"], [1, 1, -2, -2])
    merged = wf.lime_text(model, "not bad, not good", method="shap", players="words")
    assert merged.filter(feature="not").select("value", "contribution").rows() == [(2, -1)]
    assert wf.lime_text(model, "not bad, not good", samples=50).height == 3
    assert wf.lime_text(model, "not bad, not good", samples=50, players="positions").height == 4


def test_a_repeated_label_is_named_among_a_thousand():
    labels = [f"class {at}" for at in range(1_000)]
    labels[134] = labels[517] = "crane"
    with pytest.raises(wf.WhyframeError, match="repeats 'crane'"):
        wf.lime_text(lambda texts: np.ones((len(texts), 1_000)), "a tall bird", labels=labels)
