"""Steps of category_encoders, feature-engine, skrub and optbinning, with the real libraries."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from lightgbm import LGBMRegressor
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import whyframe as wf
from other_libraries.enumerated import assert_enumerated, made

TEXT = ["city", "job"]


def encoder(name, **options):
    return made(f"category_encoders.{name}", **options)


def engine(path, *arguments, **options):
    return made(f"feature_engine.{path}", *arguments, **options)


def trees():
    return LGBMRegressor(n_estimators=8, num_leaves=8, min_child_samples=3, n_jobs=1, verbose=-1)


def check(steps, table, target, last=None, method="tree_background"):
    pipeline = make_pipeline(*steps, trees() if last is None else last).fit(table, target)
    rows, background = table.iloc[:2], table.iloc[10:22]
    why = wf.Explainer(pipeline, background).shap(rows)
    assert why["method"].unique().to_list() == [method]
    assert_enumerated(why, pipeline.predict, rows, background, atol=1e-5)
    return pipeline


def with_gaps(table):
    places = np.arange(len(table))
    return table.assign(
        income=table["income"].mask(places % 7 == 0), city=table["city"].mask(places % 5 == 1)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "BackwardDifference",
        "BaseN",
        "Binary",
        "CatBoost",
        "Count",
        "CountTarget",
        "GLMM",
        "Gray",
        "Helmert",
        "JamesStein",
        "LeaveOneOut",
        "MEstimate",
        "MultiHot",
        "OneHot",
        "Ordinal",
        "Polynomial",
        "Quantile",
        "RankHot",
        "Sum",
        "Summary",
        "Target",
        "WOE",
    ],
)
def test_category_encoders(loans, name):
    table, target = loans
    cuts = {"WOE": [1.2], "CountTarget": [1, 2]}.get(name)
    target = pd.Series(np.digitize(target, cuts)) if cuts else target
    check([encoder(f"{name}Encoder", cols=TEXT)], with_gaps(table), target)


ENGINE = {
    "encoding.CountFrequencyEncoder": {},
    "encoding.DecisionTreeEncoder": {"cv": 2, "param_grid": {"max_depth": [2]}},
    "encoding.MeanEncoder": {},
    "encoding.OneHotEncoder": {"top_categories": 2},
    "encoding.OrdinalEncoder": {},
    "encoding.RareLabelEncoder": {"tol": 0.25, "n_categories": 2},
    "encoding.StringSimilarityEncoder": {},
    "encoding.WoEEncoder": {},
    "imputation.AddMissingIndicator": {},
    "imputation.ArbitraryNumberImputer": {},
    "imputation.CategoricalImputer": {},
    "imputation.EndTailImputer": {},
    "imputation.MeanMedianImputer": {},
    "discretisation.ArbitraryDiscretiser": {"binning_dict": {"income": [0, 0.3, 0.6, 1]}},
    "discretisation.DecisionTreeDiscretiser": {"cv": 2, "param_grid": {"max_depth": [2]}},
    "discretisation.EqualFrequencyDiscretiser": {},
    "discretisation.EqualWidthDiscretiser": {},
    "discretisation.GeometricWidthDiscretiser": {},
    "outliers.ArbitraryOutlierCapper": {"max_capping_dict": {"income": 0.7}},
    "outliers.Winsorizer": {"tail": "both", "fold": 1, "add_indicators": True},
    "transformation.ArcSinhTransformer": {},
    "transformation.ArcsinTransformer": {"variables": ["income"]},
    "transformation.BoxCoxTransformer": {},
    "transformation.LogCpTransformer": {},
    "transformation.LogTransformer": {},
    "transformation.PowerTransformer": {},
    "transformation.ReciprocalTransformer": {},
    "transformation.YeoJohnsonTransformer": {},
    "scaling.MeanNormalizationScaler": {},
    "creation.CyclicalFeatures": {},
    "preprocessing.MatchCategories": {},
    "preprocessing.MatchVariables": {"verbose": False},
    "selection.DropFeatures": {"features_to_drop": ["term"]},
    "selection.DropCorrelatedFeatures": {"threshold": 0.0001},
}


@pytest.mark.slow
@pytest.mark.parametrize("path", ENGINE)
def test_feature_engine(loans, path):
    table, target = loans
    steps = [engine(path, **ENGINE[path]), encoder("OrdinalEncoder")]
    table = with_gaps(table) if "imputation" in path else table
    check(steps, table, (target > 1.2).astype(int) if "WoE" in path else target)


def dated(table):
    days = pd.to_timedelta(table["term"] * 3 + np.arange(len(table)) % 5, unit="D")
    return table.assign(term=pd.Timestamp("2024-01-01") + days)


def binning(names):
    return made("optbinning.BinningProcess", names, max_n_prebins=4)


def one_hot():
    return preprocessing.OneHotEncoder(sparse_output=False)


CHAINS = {
    "hashing one column": lambda: [encoder("HashingEncoder", cols=["city"], max_process=1),
                                   encoder("CountEncoder")],
    "arrays out": lambda: [encoder("BinaryEncoder", drop_invariant=True, return_df=False),
                           preprocessing.StandardScaler()],
    "arrays in": lambda: [preprocessing.OrdinalEncoder(), encoder("TargetEncoder", cols=[1, 3])],
    "in a branch": lambda: [ColumnTransformer([("t", encoder("TargetEncoder"), TEXT[::-1])],
                                              remainder="passthrough")],
    "wrapped": lambda: [
        engine("wrappers.SklearnTransformerWrapper", one_hot(), TEXT[::-1]),
        engine("wrappers.SklearnTransformerWrapper", preprocessing.StandardScaler(), ["term"]),
    ],
    "vectorizer": lambda: [made("skrub.TableVectorizer"), made("skrub.SquashingScaler")],
    "long text": lambda: [made("skrub.TableVectorizer", cardinality_threshold=4,
                               high_cardinality=made("skrub.StringEncoder", 2))],
    "applied": lambda: [
        made("skrub.ApplyToCols", one_hot(), cols=["job"]),
        made("skrub.ApplyToCols", made("skrub.StringEncoder", 2), "city", keep_original=True),
        made("skrub.DropCols", ["city"]),
        made("skrub.Cleaner"),
        made("skrub.SelectCols", ["job_cook", "term", "city_1", "income"]),
    ],
    "binned": lambda: [binning(["income", "city", "term", "job"])],
    "binned by name": lambda: [ColumnTransformer([("b", binning(["income", "job", "city"]),
                                                   ["city", "income", "job"])])],
}  # fmt: skip


@pytest.mark.parametrize("name", CHAINS)
@pytest.mark.parametrize("last", ["trees", "linear"])
def test_steps_in_front_of_trees_and_linear_models(loans, name, last):
    check(CHAINS[name](), *loans, *((Ridge(), "linear") if last == "linear" else ()))


@pytest.mark.parametrize("name", ["DatetimeFeatures", "DatetimeOrdinal"])
def test_dates(loans, name):
    steps = [engine(f"datetime.{name}", variables=["term"]), encoder("OrdinalEncoder", cols=TEXT)]
    check(steps, dated(loans[0]), loans[1])


@pytest.mark.slow
@pytest.mark.parametrize("last", ["regressor", RandomForestRegressor(3, max_depth=4), Ridge()])
def test_skrubs_tabular_pipeline(loans, last):
    *steps, final = (part for _, part in made("skrub.tabular_pipeline", last).steps)
    method = "linear" if isinstance(last, Ridge) else "tree_background"
    final = final.set_params(max_iter=5) if last == "regressor" else final
    check(steps, dated(with_gaps(loans[0])), loans[1], final, method)


FIRST = {
    "category_encoders": lambda: encoder("TargetEncoder", cols=[*TEXT, "term"]),
    "feature_engine": lambda: engine("encoding.MeanEncoder"),
    "skrub": lambda: made("skrub.TableVectorizer", low_cardinality=made("skrub.ToCategorical")),
    "optbinning": lambda: binning(["job", "income", "city", "term"]),
}


@pytest.mark.parametrize("library", FIRST)
def test_many_polars_rows_need_no_background_and_survive_pickling(loans, library):
    table, target = loans
    pipeline = make_pipeline(FIRST[library](), trees()).fit(table, target)
    many = table.sample(3000, replace=True, random_state=0)
    explainer = pickle.loads(pickle.dumps(wf.Explainer(pipeline)))
    why = explainer.shap(pl.DataFrame(many.to_dict("list")))
    assert why["method"].unique().to_list() == ["tree"]
    assert why.filter(feature="city")["level"].to_list() == many["city"].tolist()
    sums = why.group_by("row", maintain_order=True).agg(
        pl.col("contribution").sum() + pl.col("base").first()
    )
    np.testing.assert_allclose(sums["contribution"], pipeline.predict(many), atol=1e-9)


@pytest.mark.parametrize("library", ["category_encoders", "feature_engine", "skrub"])
def test_a_pipeline_that_was_fitted_on_an_array(loans, library):
    array, target = loans[0][["income", "term"]].to_numpy(), loans[1]
    first = {
        "category_encoders": lambda: encoder("TargetEncoder", cols=[1]),
        "feature_engine": lambda: engine("transformation.LogTransformer"),
        "skrub": lambda: made("skrub.TableVectorizer"),
    }[library]()
    pipeline = make_pipeline(first, trees()).fit(array, target)
    np.testing.assert_allclose(wf.Explainer(pipeline).predict(array)[:, 0], pipeline.predict(array))


@pytest.mark.parametrize(
    ("name", "arguments", "kept"),
    [
        ("Cleaner", [], None),
        ("SelectCols", [["job", "income", "city"]], ["job", "income", "city"]),
        ("DropCols", [["term"]], ["income", "city", "job"]),
    ],
)
def test_skrub_may_clean_or_select_first(loans, name, arguments, kept):
    table, target = loans
    first, kept = made(f"skrub.{name}", *arguments), kept or list(table)
    pipeline = make_pipeline(first, encoder("OrdinalEncoder"), trees()).fit(table, target)
    rows, background = table.iloc[:2], table.iloc[10:22]
    why = wf.Explainer(pipeline, background).shap(rows, method="tree")
    assert_enumerated(why, pipeline.predict, rows[kept], background[kept])
    assert wf.Explainer(pipeline).shap(pl.from_pandas(rows))["method"][0] == "tree"


def test_a_category_of_numbers_with_an_unused_label(loans):
    table = loans[0].astype({"term": "category"})
    steps = [engine("imputation.CategoricalImputer"), engine("encoding.MeanEncoder", TEXT)]
    check(steps, table, loans[1], RandomForestRegressor(2, max_depth=4, random_state=0))


def subclassed():
    return type("Mine", (type(encoder("TargetEncoder")),), {})()


MIXING = {
    "HashingEncoder may mix": lambda: [encoder("HashingEncoder", max_process=1)],
    "TargetEncoder may mix": lambda: [
        encoder("TargetEncoder", cols=TEXT, composite_cols=[tuple(TEXT)], keep_components=True)
    ],
    "Mine may mix": lambda: [subclassed()],
    "MathFeatures may mix": lambda: [
        encoder("OrdinalEncoder"),
        engine("creation.MathFeatures", ["income", "term"], "prod"),
    ],
    "PCA mixes": lambda: [
        encoder("OrdinalEncoder"),
        made("skrub.ApplyToCols", PCA(1), cols=["income", "job"]),
    ],
}


@pytest.mark.parametrize("reason", MIXING)
def test_a_step_that_may_mix_columns_leaves_a_black_box(loans, reason):
    pipeline = check(MIXING[reason](), *loans, method="exact")
    with pytest.raises(wf.WhyframeError, match=f"{reason}.*one column at a time"):
        wf.Explainer(pipeline, loans[0].head(5)).shap(loans[0].head(1), method="tree")


def test_an_output_with_another_columns_name_leaves_a_black_box(loans):
    table = loans[0].rename(columns={"term": "income_sin"})
    steps = [encoder("OrdinalEncoder"), engine("creation.CyclicalFeatures", ["income"])]
    pipeline = make_pipeline(*steps, trees()).fit(table, loans[1])
    with pytest.raises(wf.WhyframeError, match="CyclicalFeatures"):
        wf.Explainer(pipeline).shap(table)


@pytest.mark.parametrize("last", [trees(), Ridge()])
def test_mixed_rows_catch_a_step_that_is_not_as_its_state_says(loans, last):
    table, target = loans
    pipeline = make_pipeline(encoder("TargetEncoder"), last).fit(table, target)
    pipeline[0].feature_names_out_ = pipeline[0].feature_names_out_[[0, 3, 2, 1]]
    with pytest.raises(wf.WhyframeError, match=r"TargetEncoder.*changes with other columns"):
        wf.Explainer(pipeline, table.head(20)).shap(table.head(3))
