"""`blend`, `offset=`, and what an Explainer says of its route."""

import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, StackingRegressor, VotingRegressor
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import whyframe as wf
from oracles import shapley

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["a b", "c", "d"])
TABLE["zone"] = pd.Categorical(RNG.choice(["x", "y", "z"], 300), ["z", "x", "y"])
TABLE["shift"] = RNG.normal(size=300) / 2
NUMBERS, FEATURES = ["a b", "c", "d"], ["a b", "c", "d", "zone"]
SIGNAL = (TABLE["a b"] * TABLE["c"] + TABLE["d"] + (TABLE["zone"] == "x")).to_numpy()
COUNTS = RNG.poisson(np.exp(SIGNAL.clip(-2, 2) / 2 + TABLE["shift"]))
DATA, BACKGROUND = TABLE[:3], TABLE[3:8]
SMALL = {"n_estimators": 4, "num_leaves": 6, "min_data_per_group": 5, "n_jobs": 1, "verbose": -1}


def regressor(**options):
    return lightgbm.LGBMRegressor(**SMALL, **options)


def poisson(rows=slice(None)):
    table = TABLE[rows]
    model = regressor(objective="poisson")
    return model.fit(table[FEATURES], COUNTS[rows], init_score=table["shift"])


def cube(why, names):
    lines = why.pivot("feature", index="row", values="contribution")
    return lines.select(name.replace("_", " ") for name in names).to_numpy()


def assert_enumerated(explainer, predict, names):
    """Against Shapley values by their definition, on the user's own pandas rows."""
    row, other = np.indices((len(DATA), len(BACKGROUND))).reshape(2, -1)

    def worth(known):
        mixed = BACKGROUND.iloc[other].reset_index(drop=True)
        for at in known:
            mixed[names[at]] = DATA[names[at]].iloc[row].array
        return np.reshape(predict(mixed), (len(DATA), -1)).mean(axis=1)

    expected = shapley(worth, range(len(names))).T
    for made in (explainer, pickle.loads(pickle.dumps(explainer))):
        for data in (DATA, pl.from_pandas(DATA)):
            why = made.shap(data)
            assert_allclose(cube(why, names), expected, atol=2e-6)
            assert_allclose(why.unique("row").sort("row")["prediction"], predict(DATA), atol=2e-6)
    steps = explainer.break_down(DATA, order=names)
    gains = np.diff([worth(range(count)) for count in range(len(names) + 1)], axis=0)
    assert_allclose(cube(steps, names), gains.T, atol=2e-6)


def test_a_blend_of_members_that_read_different_columns():
    first = regressor().fit(TABLE[FEATURES], SIGNAL)
    second = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(TABLE[["d", "a b"]], SIGNAL)
    third = Ridge().fit(TABLE[["c", "shift"]], SIGNAL)

    def predict(rows):
        parts = first.predict(rows[FEATURES]), second.predict(rows[["d", "a b"]])
        return np.average([*parts, third.predict(rows[["c", "shift"]])], 0, [3, 1, 2])

    explainer = wf.Explainer(wf.blend([first, second, third], [3, 1, 2]), BACKGROUND)
    assert explainer.method == "tree_background"
    assert_enumerated(explainer, predict, list(TABLE))
    with pytest.raises(wf.WhyframeError, match="linear member needs a background"):
        wf.Explainer(wf.blend([first, third])).shap(DATA)


def test_a_sum_of_trees_needs_no_background(tmp_path):
    folds = [regressor().fit(TABLE[FEATURES][at::2], SIGNAL[at::2]) for at in (0, 1)]
    folds[1].booster_.save_model(tmp_path / "fold.txt")
    explainer = wf.Explainer(wf.blend([folds[0], tmp_path / "fold.txt"], [1, 3]))
    native = [fold.predict(DATA[FEATURES], pred_contrib=True)[:, :-1] for fold in folds]
    assert explainer.method == "tree"
    for data in (DATA, pl.from_pandas(DATA)):
        assert_allclose(cube(explainer.shap(data), FEATURES), np.average(native, 0, [1, 3]))
    assert len(explainer._subject.model.encoder.sources) == len(FEATURES)


@pytest.mark.parametrize("scale", ["raw", "response"])
@pytest.mark.parametrize("average", ["raw", "response"])
def test_a_blend_of_classifiers(average, scale):
    trees = lightgbm.LGBMClassifier(**SMALL).fit(TABLE[FEATURES], SIGNAL > 0)
    linear = LogisticRegression().fit(TABLE[NUMBERS], SIGNAL > 0)

    def predict(rows):
        both = (
            trees.predict(rows[FEATURES], raw_score=True),
            linear.decision_function(rows[NUMBERS]),
        )
        if average == "response":
            return expit(both).mean(axis=0)
        return np.mean(both, axis=0) if scale == "raw" else expit(np.mean(both, axis=0))

    explainer = wf.Explainer(wf.blend([trees, linear], average=average), BACKGROUND, scale=scale)
    assert_enumerated(explainer, predict, FEATURES)
    unit = "log-odds" if average == scale == "raw" else "probability"
    assert explainer.shap(DATA).select("output", "scale").unique().rows() == [("true", unit)]
    assert explainer.method == "tree_background"


def test_cross_validated_boosters_are_a_blend():
    settings = {"objective": "regression", "verbose": -1, "num_threads": 1, "learning_rate": 0.9}
    stop = [lightgbm.early_stopping(2, verbose=False)]
    table = lightgbm.Dataset(TABLE[FEATURES], SIGNAL)
    options = {"nfold": 3, "stratified": False, "return_cvbooster": True, "callbacks": stop}
    folds = lightgbm.cv(settings, table, 30, **options)["cvbooster"]
    explainer = wf.Explainer(folds, BACKGROUND)
    assert_enumerated(explainer, lambda rows: np.mean(folds.predict(rows[FEATURES]), 0), FEATURES)


def test_labels_reach_a_member_that_was_fitted_on_codes():
    coded = TABLE[FEATURES].assign(zone=TABLE["zone"].cat.codes)
    first, second = regressor().fit(TABLE[FEATURES], SIGNAL), Ridge().fit(coded, SIGNAL)
    third = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(coded, SIGNAL)

    def predict(rows):
        codes = rows[FEATURES].assign(zone=rows["zone"].cat.codes)
        return (first.predict(rows[FEATURES]) + second.predict(codes) + third.predict(codes)) / 3

    labels = {"zone": ["z", "x", "y"]}
    explainer = wf.Explainer(wf.blend([first, second, third]), BACKGROUND, categories=labels)
    assert_enumerated(explainer, predict, FEATURES)


def test_a_black_box_member_leaves_the_trees_exact():
    trees = regressor().fit(TABLE[NUMBERS], SIGNAL)
    voting = VotingRegressor([("trees", trees), ("near", KNeighborsRegressor())])
    voting.fit(TABLE[NUMBERS], SIGNAL)
    assert_enumerated(
        wf.Explainer(voting, BACKGROUND), lambda r: voting.predict(r[NUMBERS]), NUMBERS
    )
    assert "'near' is a black box" in repr(wf.Explainer(voting, BACKGROUND))
    # Any sample of a function that is a plain sum is exact, so only sampled trees would err.
    mixed = wf.Explainer(wf.blend([trees, pl.col("c") + pl.col("d")]), TABLE[:200])
    found = cube(mixed.shap(DATA, method="sampling", budget=200), NUMBERS)
    expected = cube(wf.Explainer(trees, TABLE[:200]).shap(DATA), NUMBERS)
    assert_allclose(2 * found[:, 0], expected[:, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: wf.blend([]), "one or more"),
        (lambda: wf.blend(Ridge()), "one or more"),
        (lambda: wf.blend([1, 2], [1]), "each of the 2"),
        (lambda: wf.blend([1, 2], [1, -1]), "negative"),
        (lambda: wf.blend([1, 2], [1, np.nan]), "missing"),
        (lambda: wf.blend([1], average="mean"), "average"),
        (lambda: wf.blend([poisson(), Ridge().fit(TABLE[["c"]], SIGNAL)], average="raw"), "link"),
        (lambda: wf.blend([poisson(), Ridge().fit(TABLE[["c"]], TABLE[NUMBERS])]), "1, 3 outputs"),
        (lambda: wf.blend([poisson(), Ridge().fit(SIGNAL[:, None], SIGNAL)]), "features="),
    ],
)
def test_models_that_do_not_blend_are_refused(make, words):
    with pytest.raises(wf.WhyframeError, match=words):
        wf.Explainer(make(), BACKGROUND)


@pytest.mark.parametrize("scale", ["raw", "response"])
@pytest.mark.parametrize("linear_tree", [False, True])
def test_an_offset_plays_as_a_feature(scale, linear_tree):
    model = regressor(objective="poisson", linear_tree=linear_tree)
    model.fit(TABLE[FEATURES], COUNTS, init_score=TABLE["shift"])

    def predict(rows):
        margin = model.predict(rows[FEATURES], raw_score=True) + rows["shift"].to_numpy()
        return margin if scale == "raw" else np.exp(margin)

    explainer = wf.Explainer(model, BACKGROUND, scale=scale, offset="shift")
    assert explainer.method == ("exact" if linear_tree else "tree_background")
    assert_enumerated(explainer, predict, list(TABLE))


def test_without_a_background_an_offset_contributes_its_value():
    model = poisson()
    explainer = wf.Explainer(model, offset="shift")
    native = model.predict(DATA[FEATURES], pred_contrib=True)
    expected = np.column_stack([native[:, :-1], DATA["shift"]])
    assert_allclose(cube(explainer.shap(DATA), list(TABLE)), expected, atol=1e-12)
    assert_allclose(explainer.base["prediction"], native[0, -1])
    assert_allclose(cube(explainer.break_down(DATA, orders=1), ["shift"])[:, 0], DATA["shift"])
    pairs = explainer.interactions(DATA)
    assert_allclose(pairs.filter(feature="shift")["contribution"], DATA["shift"])
    totals = pairs.group_by("row").agg(pl.sum("contribution")).sort("row")["contribution"]
    assert_allclose(totals, expected.sum(axis=1))


def test_folds_with_categories_are_sampled_alike_after_pickling():
    folds = wf.blend([poisson(slice(200)), poisson(slice(100, None))])
    explainer = wf.Explainer(folds, BACKGROUND)
    copied = pickle.loads(pickle.dumps(explainer))
    assert copied.shap(DATA, method="sampling").equals(explainer.shap(DATA, method="sampling"))


def test_xgboost_takes_an_offset_in_the_place_of_its_base_score():
    model = xgboost.XGBRegressor(n_estimators=3, n_jobs=1, objective="count:poisson")
    model.fit(TABLE[NUMBERS], COUNTS, base_margin=TABLE["shift"])
    explainer = wf.Explainer(model, BACKGROUND, scale="response", offset="shift")

    def predict(rows):
        return model.predict(rows[NUMBERS], base_margin=rows["shift"])

    assert_enumerated(explainer, predict, [*NUMBERS, "shift"])


@pytest.mark.parametrize("kind", ["linear booster", "behind a step", "behind a mixing step"])
def test_so_does_any_model_that_ends_in_xgboost(kind):
    booster = "gblinear" if kind == "linear booster" else "gbtree"
    last = xgboost.XGBRegressor(
        n_estimators=3, n_jobs=1, objective="count:poisson", booster=booster
    )
    model = make_pipeline(PCA() if "mixing" in kind else "passthrough", last)
    model.fit(TABLE[NUMBERS], COUNTS, xgbregressor__base_margin=TABLE["shift"])
    expected = model.predict(DATA[NUMBERS], base_margin=DATA["shift"])
    explainer = wf.Explainer(model, BACKGROUND, scale="response", offset="shift")
    assert_allclose(explainer.predict(DATA)["prediction"], expected, rtol=1e-5)


def test_catboost_takes_an_offset_as_its_baseline():
    catboost = pytest.importorskip("catboost")
    options = {"iterations": 3, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoostRegressor(loss_function="Poisson", **options)
    model.fit(TABLE[NUMBERS], COUNTS, baseline=TABLE["shift"].to_numpy())
    expected = model.predict(catboost.Pool(DATA[NUMBERS], baseline=DATA["shift"].to_numpy()))
    explainer = wf.Explainer(model, BACKGROUND, scale="response", offset="shift")
    assert_allclose(explainer.predict(DATA)["prediction"], expected, rtol=1e-6)


def test_each_fold_takes_the_offset_on_its_own_margin():
    folds = [poisson(slice(0, 200)), poisson(slice(100, 300))]

    def predict(rows):
        rates = np.mean([fold.predict(rows[FEATURES]) for fold in folds], axis=0)
        return rates * np.exp(rows["shift"].to_numpy())

    assert_enumerated(
        wf.Explainer(wf.blend(folds), BACKGROUND, offset="shift"), predict, list(TABLE)
    )


def test_methods_of_the_whole_model_see_the_offset():
    model = poisson()
    explainer = wf.Explainer(model, BACKGROUND, scale="response", offset="shift")
    curve = explainer.partial_dependence(TABLE, "c")
    at = curve["value"][0]
    rates = model.predict(TABLE[FEATURES].assign(c=at)) * np.exp(TABLE["shift"])
    assert_allclose(curve["prediction"][0], rates.mean())
    curve = explainer.partial_dependence(TABLE, "shift")
    rates = model.predict(TABLE[FEATURES]).mean() * np.exp(curve["value"])
    assert_allclose(curve["prediction"], rates)
    ranking = explainer.permutation_importance(TABLE.assign(count=COUNTS), "count")
    assert ranking["feature"][0] == "shift"


def test_a_function_reads_neither_the_weights_nor_the_offset():
    seen = set()

    def function(rows):
        seen.update(rows.columns)
        return rows["c"] * rows["d"]

    table = pl.from_pandas(TABLE[["c", "d", "shift"]]).with_columns(size=pl.lit(2.0))
    explainer = wf.Explainer(function, table[:5], offset="shift", weight="size")
    assert explainer.features == ["c", "d", "shift"]
    expected = table["c"] * table["d"] + table["shift"]
    assert_allclose(explainer.predict(table)["prediction"], expected)
    assert seen == {"c", "d"}


@pytest.mark.parametrize(
    ("model", "target", "words"),
    [
        (RandomForestClassifier(2), SIGNAL > 0, "does not show one"),
        (PoissonRegressor(), COUNTS, "does not show one"),
        (VotingRegressor([("a", regressor(objective="poisson"))]), COUNTS, "does not show one"),
        (TransformedTargetRegressor(regressor(), transformer=StandardScaler()), COUNTS, "not show"),
        (StackingRegressor([("a", regressor())], cv=2), COUNTS, "does not show one"),
        (
            make_pipeline(PCA(), VotingRegressor([("a", regressor(objective="poisson"))])),
            COUNTS,
            "does not show one",
        ),
        (lightgbm.LGBMClassifier(**SMALL), COUNTS.clip(0, 2), "3 margins"),
    ],
)
def test_an_offset_needs_a_margin_of_its_own(model, target, words):
    with pytest.raises(wf.WhyframeError, match=words):
        wf.Explainer(model.fit(TABLE[NUMBERS], target), BACKGROUND, offset="shift")


@pytest.mark.parametrize("value", [np.nan, -np.inf, "text"])
def test_an_offset_must_be_a_finite_number(value):
    with pytest.raises(wf.WhyframeError, match="The offset 'shift'"):
        wf.Explainer(poisson(), offset="shift").shap(DATA.assign(shift=value))


def test_a_wrapper_that_predicts_otherwise_is_not_explained_by_its_members(monkeypatch):
    voting = VotingRegressor([("a", regressor())]).fit(TABLE[NUMBERS], SIGNAL)
    explainer, stock = wf.Explainer(voting), VotingRegressor._predict
    monkeypatch.setattr(VotingRegressor, "_predict", lambda *given: stock(*given) ** 2)
    with pytest.raises(wf.WhyframeError, match="the model predicts"):
        explainer.shap(DATA)
    fallen = wf.Explainer(voting, BACKGROUND)
    assert fallen.method == "exact"
    assert_allclose(fallen.predict(DATA)["prediction"], voting.predict(DATA[NUMBERS]))


def test_the_explainer_names_what_prevents_the_tree_route():
    piped = make_pipeline(PCA(), regressor()).fit(TABLE[NUMBERS], SIGNAL)
    assert "PCA mixes several columns" in repr(wf.Explainer(piped, BACKGROUND))
    rounded = TransformedTargetRegressor(regressor(), func=abs, inverse_func=np.rint)
    rounded.set_params(check_inverse=False).fit(TABLE[NUMBERS], SIGNAL)
    assert "regressor_ instead" in repr(wf.Explainer(rounded, BACKGROUND))
    calibrated = CalibratedClassifierCV(lightgbm.LGBMClassifier(**SMALL), cv=2)
    explainer = wf.Explainer(calibrated.fit(TABLE[NUMBERS], SIGNAL > 0))
    assert "needs a background" in repr(explainer)
    assert explainer.method is None
