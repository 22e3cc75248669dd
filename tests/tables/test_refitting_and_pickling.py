"""Nothing that happens after an Explainer is made gives a mixture of old and new."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whyframe as wf
from tables.samples import (
    LIGHTGBM,
    NUMBERS,
    TARGET,
    answer_or_refusal,
    assert_explains,
)


def month(shift):
    rng = np.random.default_rng(shift)
    rows = pd.DataFrame(rng.normal(3 * shift, 1 + shift, (300, 3)), columns=list("abc"))
    return rows, (rows.a * (2 + 3 * shift) + rows.b * rows.c).to_numpy()


MODELS = {
    "lightgbm": lambda: make_pipeline(StandardScaler(), lightgbm.LGBMRegressor(**LIGHTGBM)),
    "forest": lambda: make_pipeline(StandardScaler(), RandomForestRegressor(5, random_state=0)),
    "linear": lambda: make_pipeline(StandardScaler(), Ridge()),
    "black box": KNeighborsRegressor,
}


@pytest.mark.parametrize("used", [False, True], ids=["unused", "used"])
@pytest.mark.parametrize("name", MODELS)
def test_a_refitted_model_is_not_half_old_and_half_new(name, used):
    (rows, target), later = month(0), month(1)
    model, few = MODELS[name]().fit(rows, target), rows.tail(5)
    background = rows.head(30) if name in ("linear", "black box") else None
    before = wf.Explainer(model, background).shap(few)
    explainer = wf.Explainer(model, background)
    if used:
        explainer.shap(few)
    after = wf.Explainer(model.fit(*later), background).shap(few)
    assert_explains(after, model.predict(few))
    found = answer_or_refusal(lambda: explainer.shap(few))
    if isinstance(found, str):
        assert "fit" in found or "changed" in found
    else:
        numbers = ["base", "prediction", "contribution"]
        assert any(np.allclose(found[numbers], whole[numbers]) for whole in (before, after))


class Exponentiated(lightgbm.LGBMRegressor):
    def predict(self, X, **options):
        return np.expm1(super().predict(X, **options))


@pytest.mark.parametrize("pickled", [False, True], ids=["direct", "pickled"])
def test_a_subclass_with_its_own_predict_is_explained_against_a_background(pickled):
    model = Exponentiated(**LIGHTGBM).fit(NUMBERS, TARGET)
    explainer = wf.Explainer(model, NUMBERS.tail(10))
    explainer = pickle.loads(pickle.dumps(explainer)) if pickled else explainer
    assert_explains(explainer.shap(NUMBERS.head(5)), model.predict(NUMBERS.head(5)))


def test_pickling_does_not_skip_the_comparison_with_the_library():
    """The trees are not this model, and there is no background against which to call it."""
    model = Exponentiated(**LIGHTGBM).fit(NUMBERS, TARGET)
    with pytest.raises(wf.WhyframeError):
        pickle.loads(pickle.dumps(wf.Explainer(model))).shap(NUMBERS.head(5))


def test_a_later_edit_of_nullable_columns_leaves_the_background_alone():
    background = NUMBERS.head(20).astype("Float64")
    model = 2 * pl.col("a") * pl.col("b")
    expected = wf.Explainer(model, background.copy()).shap(NUMBERS.tail(3))
    explainer = wf.Explainer(model, background)
    background.iloc[:10, 0] = 100.0
    found = explainer.shap(NUMBERS.tail(3))
    assert_allclose(found["contribution"], expected["contribution"])
