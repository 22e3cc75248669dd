import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.compose import make_column_transformer as by_column
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor, VotingRegressor
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.feature_selection import RFE, SelectKBest, VarianceThreshold, f_regression
from sklearn.impute import KNNImputer, MissingIndicator, SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline as chain
from sklearn.pipeline import make_union as union
from xgboost import XGBRegressor

import datasets
import oracles
import whyframe as wf
from scikit_oracles import against_background, cover_game, first_row
from versions import fits_on_polars, needs

pytestmark = pytest.mark.filterwarnings("error:.*feature names")
FRAME, TARGET = datasets.customers(200)
FRAME = FRAME.with_columns(
    city=pl.when(pl.col("age") % 9 > 0).then("city"),
    note=pl.format("age{} from {} paid{}", pl.col("age") // 20, "city", pl.col("income") > 35e3),
)
TABLE = FRAME.to_pandas()
NUMERIC = ["age", "income", "score"]
FOREST = RandomForestRegressor(3, max_depth=6, random_state=0)
XGBOOST = XGBRegressor(n_estimators=4, max_depth=4, n_jobs=1, tree_method="hist")
LIGHTGBM = LGBMRegressor(n_estimators=4, min_child_samples=3, n_jobs=1, verbose=-1)
CATBOOST = CatBoostRegressor(iterations=4, thread_count=1, verbose=0, allow_writing_files=False)


def one_hot(**options):
    return pre.OneHotEncoder(**{"handle_unknown": "ignore"} | options)


def on_numbers(*steps):
    return by_column((chain(SimpleImputer(), *steps), NUMERIC), (one_hot(), ["city"]))


def on_city(*steps, **options):
    return by_column(("passthrough", NUMERIC), (chain(*steps), ["city"]), **options)


def on_note(*steps):
    return by_column((chain(*steps), "note"), ("passthrough", NUMERIC))


def halved(table):
    return table / 2


class Lengths(TransformerMixin, BaseEstimator):
    """A user's own step, written for pandas."""

    def fit(self, table, target=None):
        return self

    def transform(self, table):
        return table.iloc[:, 0].str.len().to_frame()


STEPS = {
    "one-hot": on_city(one_hot()),
    "sparse": on_city(one_hot(), sparse_threshold=1),
    "dropped level": on_city(one_hot(drop="first", handle_unknown="error")),
    "infrequent": by_column(
        (one_hot(max_categories=4, drop="if_binary", handle_unknown="error"), ["age", "city"])
    ),
    "ordinal": on_city(pre.OrdinalEncoder(encoded_missing_value=-1)),
    "target": on_city(pre.TargetEncoder(target_type="continuous")),
    "imputed labels": on_city(SimpleImputer(strategy="constant", add_indicator=False), one_hot()),
    "indicators": by_column(
        (SimpleImputer(add_indicator=True), NUMERIC), (MissingIndicator(), ["age", "score"])
    ),
    "scalers": on_numbers(pre.StandardScaler(), pre.RobustScaler(), pre.MinMaxScaler()),
    "quantiles": on_numbers(pre.QuantileTransformer(n_quantiles=20), pre.PowerTransformer()),
    "bins": on_numbers(pre.KBinsDiscretizer([2, 5, 3], strategy="uniform")),
    "ordinal bins": on_numbers(
        pre.KBinsDiscretizer(encode="ordinal", strategy="uniform"), one_hot()
    ),
    "splines": on_numbers(pre.SplineTransformer(include_bias=False)),
    "ufunc": on_numbers(pre.FunctionTransformer(np.arcsinh)),
    "selector": chain(on_numbers(), VarianceThreshold(), SelectKBest(f_regression, k=5)),
    "union": on_numbers(union(pre.Binarizer(threshold=40), "passthrough", "drop")),
    "by dtype": by_column(
        (one_hot(), make_column_selector("city")), ("drop", ["note"]), remainder=SimpleImputer()
    ),
    "positions": by_column((one_hot(), [3]), ("passthrough", slice(0, 2)), (one_hot(), [])),
    "twice": by_column((one_hot(), ["age"]), ("passthrough", ["score", "age"])),
    "nested": by_column((on_city(one_hot()), ["city", *NUMERIC[::-1]])),
    "weights": ColumnTransformer([("a", "passthrough", NUMERIC)], transformer_weights={"a": 3}),
    "pandas output": chain(
        by_column((SimpleImputer(), NUMERIC), ("passthrough", ["city"])),
        by_column((one_hot(sparse_output=False), ["passthrough__city"]), remainder="passthrough"),
    ).set_output(transform="pandas"),
    "words": on_note(CountVectorizer()),
    "hashed words": on_note(HashingVectorizer(n_features=32)),
    "topics of one column": on_note(TfidfVectorizer(), TruncatedSVD(3, random_state=0)),
    "powers of one column": by_column((pre.PolynomialFeatures(3), ["age"]), (one_hot(), ["city"])),
    "function of one column": by_column((pre.FunctionTransformer(halved), ["income"])),
    "own step on one column": by_column((Lengths(), ["note"]), ("passthrough", NUMERIC)),
}


def assert_exact(model, table=TABLE, frame=FRAME, tolerance=1e-9):
    explainer = wf.Explainer(model)
    np.testing.assert_allclose(explainer.predict(frame)[:, 0], model.predict(table), atol=tolerance)
    oracles.assert_sums(explainer.shap(frame), tolerance)
    why = wf.Explainer(model, frame.tail(4)).shap(frame.head(1))
    assert why["method"][0] == "tree_background"
    expected = against_background(model.predict, table.head(1), table.tail(4))
    found = first_row(why, frame.columns, ["prediction"])
    np.testing.assert_allclose(found, expected, atol=tolerance)
    return explainer


@pytest.mark.parametrize("name", STEPS)
def test_column_wise_steps_are_exact_in_the_raw_columns(name):
    # Unlike the forest, XGBoost takes gaps in sparse input, and splits exactly on training values.
    model = chain(clone(STEPS[name]), clone(XGBOOST)).fit(TABLE, TARGET)
    explainer = pickle.loads(pickle.dumps(assert_exact(model, tolerance=1e-5)))
    # So many rows go through their distinct values.
    many = np.arange(2400) % len(FRAME)
    np.testing.assert_array_equal(explainer.predict(FRAME[many]), explainer.predict(FRAME)[many])
    assert explainer.shap(FRAME.clear()).is_empty()


@pytest.mark.parametrize(
    "last", [FOREST, XGBOOST, LIGHTGBM, CATBOOST], ids=lambda m: type(m).__name__
)
@pytest.mark.parametrize("threshold", [0, 1], ids=["dense", "sparse"])
def test_every_library_can_be_the_last_step(last, threshold):
    steps = on_numbers(pre.Binarizer(threshold=0.5)).set_params(sparse_threshold=threshold)
    model = chain(steps, clone(last)).fit(TABLE, TARGET)
    assert_exact(model, tolerance=1e-5 if last is XGBOOST else 1e-9)


@pytest.mark.parametrize(
    "last",
    [
        LIGHTGBM,
        pytest.param(
            clone(XGBOOST).set_params(enable_categorical=True), marks=needs("xgboost", (3, 1))
        ),
        HistGradientBoostingRegressor(max_iter=4, categorical_features="from_dtype"),
        CatBoostRegressor(**CATBOOST.get_params(), cat_features=("city",), one_hot_max_size=9),
    ],
    ids=lambda model: type(model).__name__,
)
def test_categories_pass_through_to_the_last_step(last):
    frame = FRAME.with_columns(pl.col("city").fill_null("Bern"))
    table = frame.to_pandas().astype({"city": "category"})
    steps = by_column(
        (pre.StandardScaler(), NUMERIC), ("passthrough", ["city"]), verbose_feature_names_out=False
    )
    model = chain(steps.set_output(transform="pandas"), clone(last)).fit(table, TARGET)
    assert_exact(model, table, frame, 1e-5)


def test_one_hot_columns_play_as_one():
    model = chain(on_city(one_hot()), clone(FOREST)).fit(TABLE, TARGET)
    row = model[:-1].transform(TABLE.head(1))[0]
    owners = [0, 1, 2] + [3] * (len(row) - 3)
    expected = oracles.shapley(cover_game(model[-1], row, owners), range(5))
    found = oracles.wide(wf.Explainer(model).shap(FRAME.head(1)), FRAME.columns)[0]
    np.testing.assert_allclose(found, expected, atol=1e-12)
    apart = oracles.shapley(cover_game(model[-1], row, range(len(row))), range(len(row)))
    assert abs(apart[3:].sum() - found[3]) > 1e-4


@pytest.mark.parametrize("output", ["default", "polars"])
@pytest.mark.parametrize("name", ["one-hot", "ordinal", "target", "imputed labels"])
@fits_on_polars
def test_fitted_on_polars_null_is_a_label(name, output):
    steps = clone(STEPS[name])
    steps.set_params(**{key: False for key in steps.get_params() if "sparse_output" in key})
    model = chain(steps.set_output(transform=output), clone(FOREST))
    model.fit(FRAME, TARGET + 5 * FRAME["city"].is_null().to_numpy())
    for frame in (FRAME, FRAME.cast({"city": pl.Categorical})):
        np.testing.assert_allclose(wf.Explainer(model).predict(frame)[:, 0], model.predict(FRAME))


def test_fitted_on_an_array_of_objects():
    steps = by_column((one_hot(), [0]), (one_hot(), [3]), (SimpleImputer(), [1, 2]))
    array = TABLE.to_numpy()
    model = chain(steps, clone(FOREST)).fit(array, TARGET)
    for data in (array, FRAME):
        np.testing.assert_allclose(wf.Explainer(model).predict(data)[:, 0], model.predict(array))


def test_a_pipeline_of_documents_has_one_feature():
    notes = FRAME["note"].to_list()
    model = chain(TfidfVectorizer(), clone(LIGHTGBM)).fit(notes, TARGET)
    why = wf.Explainer(model, features="note").shap(notes)
    np.testing.assert_allclose(why["prediction"], model.predict(notes))
    assert why["level"].to_list() == notes


def test_labels_of_any_type():
    table = TABLE.assign(
        band=pd.cut(TABLE["income"], 4),
        rich=(TABLE["income"] > 35e3).astype(object).where(TABLE.index % 5 > 0),
        shop=(TABLE["age"] % 4 * 10).astype("category"),
    )[["band", "rich", "shop"]]
    model = chain(one_hot(), clone(FOREST)).fit(table, TARGET)
    explainer = wf.Explainer(model)
    np.testing.assert_allclose(explainer.predict(table)[:, 0], model.predict(table))
    levels = explainer.shap(table.iloc[[1]])["level"].to_list()
    assert levels == [str(cell).lower() for cell in table.iloc[1]]


def test_rows_need_not_have_the_gaps_or_types_of_the_training_data():
    frame = FRAME.with_columns(age=pl.when(pl.col("age") > 20).then("age"))
    steps = by_column((SimpleImputer(strategy="constant"), ["age"]), (one_hot(), ["city"]))
    model = chain(steps, clone(FOREST)).fit(frame.to_pandas(), TARGET)
    explainer = wf.Explainer(model)
    rows = frame.drop_nulls().head(3)
    expected = model.predict(rows.to_pandas().astype({"age": float}))
    np.testing.assert_allclose(explainer.predict(rows)[:, 0], expected)
    expected = model.predict(TABLE.head(3).assign(age=np.nan, city=pd.Series(dtype="str")))
    found = explainer.predict(rows.with_columns(age=None, city=None))
    np.testing.assert_allclose(found[:, 0], expected)


@pytest.mark.filterwarnings("ignore:Skipping features")
def test_an_imputer_drops_a_column_that_was_empty():
    table = TABLE[NUMERIC].assign(age=np.nan)
    model = chain(SimpleImputer(add_indicator=True), clone(FOREST)).fit(table, TARGET)
    assert_exact(model, table, pl.from_pandas(table))


def test_a_target_encoder_gives_a_column_for_each_class():
    model = chain(pre.TargetEncoder(), clone(FOREST))
    table = TABLE[["city", "age"]]
    model.fit(table, np.digitize(TARGET, [0, 1]))
    assert model[-1].n_features_in_ == 6
    assert_exact(model, table, FRAME["city", "age"])


def test_wrappers_inside_and_around_a_pipeline():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(on_numbers().fit(TABLE))
    inner = chain(pre.StandardScaler(), "passthrough", RFE(FOREST, n_features_to_select=6))
    assert_exact(GridSearchCV(chain(frozen, inner), {}, cv=2).fit(TABLE, TARGET))


def test_a_model_for_each_target():
    targets = np.column_stack([TARGET, TABLE["age"] * TARGET])
    member = chain(on_city(one_hot()), LIGHTGBM)
    for model in (MultiOutputRegressor(member), chain(on_numbers(), MultiOutputRegressor(FOREST))):
        model = clone(model).fit(TABLE, targets)
        oracles.assert_sums(wf.Explainer(model).shap(FRAME))
        why = wf.Explainer(model, FRAME.tail(4)).shap(FRAME.head(1), method="tree")
        expected = against_background(model.predict, TABLE.head(1), TABLE.tail(4))
        np.testing.assert_allclose(first_row(why, FRAME.columns, "01"), expected, atol=1e-9)

    tags = MultiOutputClassifier(LGBMClassifier(**LIGHTGBM.get_params()))
    tags.fit(TABLE[NUMERIC], targets > 1)
    found = wf.Explainer(tags).predict(FRAME, scale="response")
    np.testing.assert_allclose(found["1"], tags.predict_proba(TABLE[NUMERIC])[1][:, 1])


@pytest.mark.parametrize("member", [LIGHTGBM, clone(XGBOOST).set_params(enable_categorical=True)])
def test_a_booster_inside_a_black_box_gets_its_categories(member):
    table = TABLE[["city", "income"]].assign(shop=TABLE["age"] // 20 * 10)
    table = table.astype({"city": "category", "shop": "category"})
    model = VotingRegressor([("only", member)]).fit(table, TARGET)
    found = wf.Explainer(model, table.head(3)).predict(table.tail(9))
    np.testing.assert_allclose(found[:, 0], model.predict(table.tail(9)))


@fits_on_polars
def test_a_step_written_for_polars_gets_polars():
    step = pre.FunctionTransformer(lambda frame: frame.select(pl.all().log()))
    model = chain(by_column((one_hot(), ["city"]), (step, ["income"])), clone(FOREST))
    model.fit(FRAME, TARGET)
    np.testing.assert_allclose(wf.Explainer(model).predict(FRAME)[:, 0], model.predict(FRAME))


def test_a_dropped_column_contributes_nothing_and_may_be_absent():
    model = chain(on_city(one_hot()), clone(FOREST)).fit(TABLE, TARGET)
    rows = FRAME.drop("note")
    why = wf.Explainer(model, rows.head(5)).shap(rows.lazy()).collect()
    assert (why.filter(feature="note")["contribution"] == 0).all()
    np.testing.assert_allclose(wf.Explainer(model).predict(rows)[:, 0], model.predict(TABLE))


def test_names_that_look_like_patterns():
    frame = FRAME.drop("note").rename({"city": "^city$", "score": "^s$", "age": "*"})
    steps = by_column((one_hot(), ["^city$"]), remainder="passthrough")
    table, many = frame.to_pandas(), np.arange(2400) % len(frame)
    model = chain(steps, clone(FOREST)).fit(table, TARGET)
    for rows in (table, table.iloc[many]):
        np.testing.assert_allclose(wf.Explainer(model).predict(rows)[:, 0], model.predict(rows))


def test_rows_in_several_blocks_keep_their_order():
    model = chain(SimpleImputer(), pre.StandardScaler(), clone(FOREST))
    model.fit(TABLE[NUMERIC], TARGET)
    many = FRAME[NUMERIC].sample(70_000, with_replacement=True, seed=0)
    np.testing.assert_allclose(
        wf.Explainer(model).predict(many)[:, 0], model.predict(many.to_pandas())
    )


def test_sparse_input_to_xgboost_behind_steps():
    matrix = sparse.csr_array(sparse.random(200, 4, 0.5, random_state=0))
    target = (matrix[:, [0]].toarray() == 0).ravel() * 2 + matrix.sum(axis=1)
    model = chain(pre.MaxAbsScaler(), clone(XGBOOST)).fit(matrix, target)
    found = wf.Explainer(model).predict(matrix)[:, 0]
    np.testing.assert_allclose(found, model.predict(matrix), atol=1e-5)
    model = chain(SimpleImputer(), clone(XGBOOST)).fit(matrix, target)
    found = wf.Explainer(model).predict(matrix)[:, 0]
    np.testing.assert_allclose(found, model.predict(matrix), atol=1e-5)


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (PCA(2), "PCA mixes several columns"),
        (pre.PolynomialFeatures(), "PolynomialFeatures mixes"),
        (pre.Normalizer(), "Normalizer mixes"),
        (KNNImputer(), "KNNImputer mixes"),
        (pre.FunctionTransformer(halved), r"FunctionTransformer\(halved\) may mix"),
    ],
)
def test_a_step_that_mixes_columns_makes_a_black_box(step, reason):
    model = chain(on_numbers(step), clone(FOREST)).fit(TABLE, TARGET)
    explainer = wf.Explainer(model, FRAME.tail(4))
    with pytest.raises(wf.WhyframeError, match=reason):
        explainer.shap(FRAME, method="tree")
    found = first_row(explainer.shap(FRAME.head(1)), FRAME.columns, ["prediction"])
    expected = against_background(model.predict, TABLE.head(1), TABLE.tail(4))
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_a_level_that_the_encoder_refuses_is_named():
    model = chain(on_city(pre.OneHotEncoder()), clone(FOREST)).fit(TABLE, TARGET)
    with pytest.raises(wf.WhyframeError, match=r"'city'.*Cairo"):
        wf.Explainer(model).shap(FRAME.with_columns(city=pl.lit("Cairo")))


def test_a_model_fitted_on_polars_needs_no_pandas():
    script = """
import sys
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name == "pandas" else find(name, *rest)
import polars as pl, whyframe as wf
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor
frame = pl.DataFrame({"city": ["a", "b", None]})
model = make_pipeline(OneHotEncoder(), DecisionTreeRegressor()).fit(frame, [0, 3, 6])
assert wf.Explainer(model).shap(frame)["contribution"].round(9).to_list() == [-3, 0, 3]
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
