"""`Explainer.shap` and its relatives, through the public interface and on real models."""

import pickle

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from polars.testing import assert_frame_equal

import datasets
import oracles
import whyframe as wf

CITY = pl.Enum(datasets.CITIES)
FEATURES = ["age", "income", "score", "city"]
PEOPLE, TARGET = datasets.customers(5000)
CODES = PEOPLE.with_columns(pl.col("city").cast(CITY).cat.physical())
TIERS = np.array(["low", "mid", "high"])[np.digitize(TARGET, [-0.3, 1])]
#: Frames of these sizes are built by different routes, and take different kernels.
SIZES = pytest.mark.parametrize("rows", [1, 60, 5000])


def fit(kind, target):
    model = kind(n_estimators=12, num_leaves=12, verbose=-1, n_jobs=1)
    return model.fit(CODES.to_pandas(), target, categorical_feature=["city"])


REGRESSOR, BINARY = (
    fit(LGBMRegressor, TARGET),
    fit(LGBMClassifier, np.where(TARGET > 0, "yes", "no")),
)
MULTICLASS = fit(LGBMClassifier, TIERS)


def explain(model, *background, **options):
    return wf.Explainer(model, *background, categories={"city": CITY}, **options)


def ordered(why):
    return why.sort("row", pl.col("output", "feature").cast(pl.String))


@SIZES
def test_the_long_frame_has_the_libraries_own_values(rows):
    people = PEOPLE.head(rows).with_columns(band=pl.col("age") // 20)
    why = explain(REGRESSOR).shap(people, keep="band")
    label, number = pl.Categorical(), pl.Float64()
    assert list(why.schema.items()) == [
        ("row", pl.get_index_type()),
        *{"feature": label, "value": number, "level": label, "band": pl.Int64}.items(),
        *dict.fromkeys(["output", "scale", "method"], label).items(),
        *dict.fromkeys(["base", "prediction", "contribution", "std_error"], number).items(),
    ]
    native = REGRESSOR.predict(CODES.head(rows), pred_contrib=True)
    np.testing.assert_allclose(oracles.wide(why, FEATURES), native[:, :-1], atol=1e-12)
    np.testing.assert_allclose(why["base"], native[0, -1])
    assert why.select("output", "scale", "method", "std_error").unique().rows() == [
        ("prediction", "prediction", "tree", None)
    ]
    score, city = (why.filter(feature=name).sort("row") for name in ("score", "city"))
    assert score["value"].to_list() == people["score"].to_list()
    assert city["level"].to_list() == people["city"].to_list()
    assert city["band"].to_list() == people["band"].to_list()
    assert city["prediction"].to_list() == REGRESSOR.predict(CODES.head(rows)).tolist()
    assert score["level"].null_count() == city["value"].null_count() == rows


@SIZES
def test_codes_labels_and_nan_show_alike(rows):
    explainer = explain(REGRESSOR)
    expected = explainer.shap(PEOPLE.head(rows))
    for people in (
        CODES,
        PEOPLE.cast({"city": pl.Categorical}),
        PEOPLE.cast({"city": pl.Enum(sorted(datasets.CITIES))}),
        PEOPLE.with_columns(pl.col("score").fill_null(np.nan)),
        PEOPLE.select(*reversed(FEATURES), extra=pl.lit("x")),
        pl.concat([PEOPLE.tail(7), PEOPLE.head(1), PEOPLE.slice(1)], rechunk=False).slice(7),
    ):
        assert_frame_equal(explainer.shap(people.head(rows)), expected, check_exact=True)


@pytest.mark.parametrize(
    "dtype", [pl.Int8, pl.UInt8, pl.UInt64, pl.Int128, pl.Float16, pl.Float32, pl.Decimal(9, 2)]
)
def test_any_numeric_type_is_read(dtype):
    explainer, people = explain(REGRESSOR), PEOPLE.head(40)
    assert_frame_equal(explainer.shap(people.cast({"age": dtype})), explainer.shap(people))


@pytest.mark.parametrize(
    "options", [{}, {"top": 2}, {"output": "predicted"}, {"dtype": pl.Float32}], ids=str
)
@pytest.mark.parametrize("rows", [0, 3, 5000])
def test_lazy_equals_eager(rows, options):
    explainer, people = explain(MULTICLASS), PEOPLE.head(rows)
    eager = explainer.shap(people, keep="city", **options)
    lazy = explainer.shap(people.lazy(), keep="city", **options)
    assert lazy.collect_schema() == eager.schema
    assert_frame_equal(
        ordered(lazy.collect()), ordered(eager), abs_tol=1e-5 if "dtype" in options else 1e-12
    )


@SIZES
def test_id_names_the_rows(rows):
    people = PEOPLE.head(rows).with_columns(name=pl.format("p{}", pl.int_range(pl.len())))
    explainer = explain(REGRESSOR)
    expected = explainer.shap(people).with_columns(row=pl.format("p{}", "row"))
    assert_frame_equal(explainer.shap(people, id="name"), expected)


@pytest.mark.parametrize(
    ("direction", "size"), [("both", np.abs), ("up", np.positive), ("down", np.negative)]
)
@pytest.mark.parametrize("top", [1, 3, 9])
def test_top_and_reasons_keep_the_leaders(top, direction, size):
    explainer, people = explain(REGRESSOR), PEOPLE.head(300)
    values = oracles.wide(explainer.shap(people), FEATURES)
    expected = [
        [
            FEATURES[at]
            for at in np.argsort(-size(row), kind="stable")[:top]
            if direction == "both" or size(row[at]) > 0
        ]
        for row in values
    ]
    why = explainer.shap(people, top=top, direction=direction)
    oracles.assert_sums(why)
    listed = why.group_by("row", maintain_order=True).agg("feature")["feature"].to_list()
    assert listed == [[*own, "(other)"] for own in expected]
    reasons = people.select(explainer.expr.reasons(top, direction=direction))
    assert [
        [reason["feature"] for reason in own] for own in reasons["reasons"].to_list()
    ] == expected
    flat = reasons.explode("reasons").drop_nulls().unnest("reasons")
    assert_frame_equal(flat, why.filter(pl.col("feature") != "(other)").select(flat.columns))


def test_either_of_two_classes_can_be_explained():
    people = PEOPLE.head(50)
    assert explain(BINARY).outputs == ["yes"]
    both = explain(BINARY, outputs=["no", "yes"])
    np.testing.assert_allclose(
        both.predict(people, scale="response"), BINARY.predict_proba(CODES.head(50))
    )
    yes, no = (both.shap(people, output=label) for label in ("yes", "no"))
    assert_frame_equal(
        no.select(-pl.col("base", "prediction", "contribution")),
        yes.select("base", "prediction", "contribution"),
    )
    assert both.base == {"no": no["base"][0], "yes": yes["base"][0]}
    assert set(no["scale"]) == {"log-odds"}


@SIZES
@pytest.mark.parametrize("model", [BINARY, MULTICLASS], ids=["binary", "multiclass"])
def test_predicted_takes_each_rows_own_class(model, rows):
    explainer, people = explain(model, outputs=model.classes_), PEOPLE.head(rows)
    own = pl.DataFrame({"output": model.predict(CODES.head(rows))}).with_row_index("row")
    expected = explainer.shap(people).join(
        own.cast({"output": pl.Categorical}), on=["row", "output"], how="semi"
    )
    assert_frame_equal(ordered(explainer.shap(people, output="predicted")), ordered(expected))


def test_outputs_choose_and_labels_rename():
    people = PEOPLE.head(20)
    whole = explain(MULTICLASS).shap(people)
    chosen = explain(MULTICLASS.booster_, labels=["h", "l", "m"], outputs=["m", "h"])
    assert chosen.outputs == ["m", "h"]
    assert explain(MULTICLASS.booster_).outputs == ["0", "1", "2"]
    for short, label in (("m", "mid"), ("h", "high")):
        found = chosen.shap(people).filter(output=short)
        assert_frame_equal(found.drop("output"), whole.filter(output=label).drop("output"))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_expressions_nest_by_output(engine):
    explainer, people = explain(MULTICLASS), PEOPLE.head(200)
    query = people.lazy().select(explainer.expr.shap(), explainer.expr.predict(scale="response"))
    found = pickle.loads(pickle.dumps(query)).collect(engine=engine)
    np.testing.assert_allclose(
        found["prediction"].struct.unnest(), MULTICLASS.predict_proba(CODES.head(200))
    )
    for label in explainer.outputs:
        expected = oracles.wide(explainer.shap(people, output=label), FEATURES)
        np.testing.assert_allclose(
            found["shap"].struct[label].struct.unnest()[FEATURES], expected, atol=1e-12
        )


def test_single_precision_is_close():
    explainer = explain(REGRESSOR)
    single, double = explainer.shap(PEOPLE, dtype=pl.Float32), explainer.shap(PEOPLE)
    assert single["contribution"].dtype == pl.Float32
    assert_frame_equal(single, double, check_dtypes=False, abs_tol=1e-5)


@pytest.mark.parametrize(
    "names", [["*", "^a.*$", "a b", "é|("], ["row", "value", "feature", "level"]]
)
def test_names_are_only_names(names):
    booster = LGBMRegressor(n_estimators=3, verbose=-1).fit(CODES.to_numpy(), TARGET)
    people = pl.DataFrame(dict(zip(names, CODES.head(5), strict=True)))
    expected = booster.booster_.predict(people.to_numpy(), pred_contrib=True)[:, :-1]
    for explainer in (wf.Explainer(booster), wf.Explainer(booster, features=names)):
        for why in (explainer.shap(people), explainer.shap(people.lazy()).collect()):
            np.testing.assert_allclose(
                why["contribution"].to_numpy().reshape(5, 4), expected, atol=1e-12
            )
            assert why["feature"].head(4).to_list() == names
        fields = people.select(explainer.expr.shap()).to_series().struct.unnest()
        assert fields.columns == names
        np.testing.assert_allclose(fields.to_numpy(), expected, atol=1e-12)


@SIZES
def test_a_name_like_a_pattern_survives_nan_and_codes(rows):
    names = ["a", "b", "^score$", "^city$"]
    model = LGBMRegressor(n_estimators=3, verbose=-1).fit(CODES.to_numpy(), TARGET)
    people = pl.DataFrame(CODES.head(rows).to_numpy(), schema=names)
    why = wf.Explainer(model, features=names, categories={"^city$": CITY}).shap(people)
    assert (
        why.filter(feature="^city$").sort("row")["level"].to_list()
        == PEOPLE["city"].head(rows).to_list()
    )
    assert (
        why.filter(feature="^score$").sort("row")["value"].to_list()
        == PEOPLE["score"].head(rows).to_list()
    )


def test_an_explainer_pickles_without_its_library():
    explainer = explain(MULTICLASS, PEOPLE.tail(20))
    pickled = pickle.dumps(explainer)
    assert b"lightgbm.basic" not in pickled
    assert_frame_equal(pickle.loads(pickled).shap(PEOPLE.head(9)), explainer.shap(PEOPLE.head(9)))


def test_a_model_that_predicts_something_else_is_refused():
    class Shifted(LGBMRegressor):
        def predict(self, *arguments, **options):
            return super().predict(*arguments, **options) + 1

    with pytest.raises(wf.WhyframeError, match="would be wrong"):
        explain(fit(Shifted, TARGET)).shap(PEOPLE.head(3))


FEW = PEOPLE.head(3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda e: e.shap(FEW.rename({"age": "Age"})), "lacks 'age'.*called 'Age'"),
        (lambda e: e.shap(FEW.drop("age").lazy()), "lacks 'age'"),
        (lambda e: FEW.drop("age").select(e.expr.shap()), "lacks 'age'"),
        (lambda e: FEW.select(e.expr.reasons(), other=1).select(e.expr.shap()), "lacks 'age'"),
        (lambda e: e.shap(FEW.cast({"age": pl.String})), "'age' holds String.*Cast it"),
        (lambda e: e.shap(FEW.cast({"age": pl.Date})), "'age' holds Date"),
        (lambda e: e.shap(FEW, id="name"), "lacks 'name'"),
        (lambda e: e.shap(FEW.with_columns(base=1), keep="base"), "'base'.*another name"),
        (lambda e: e.shap(FEW, id=FEW["age"]), "column's name.*got Series"),
        (lambda e: e.shap(FEW, keep=pl.col("age")), "column's name.*got Expr"),
        (lambda _: explain(BINARY, groups=[["age", "city"]]), "must name each group"),
        (lambda e: e.shap(FEW, top=0), "top= must be a whole number"),
        (lambda e: e.shap(FEW, direction="up"), "Give top= too"),
        (lambda e: e.shap(FEW, top=1, direction="left"), "'both', 'up', 'down'"),
        (lambda e: e.shap(FEW, dtype=pl.Int8), "Float64, Float32"),
        (lambda e: e.shap(FEW, output="predicted"), "not a classifier"),
        (lambda e: e.shap(FEW, output="yes"), "outputs are 'prediction'"),
        (lambda e: e.predict(FEW, scale="logit"), "'raw', 'response'"),
        (lambda e: e.expr.reasons(0), "k= must be"),
        (lambda e: e.shap(object()), "Polars DataFrame"),
        (lambda _: wf.Explainer(REGRESSOR).shap(FEW), "categories="),
        (lambda _: wf.Explainer(REGRESSOR, categories={"town": CITY}), "'town'"),
        (lambda _: wf.Explainer(REGRESSOR, categories={"city": pl.Categorical}), "Enum"),
        (lambda _: wf.Explainer(REGRESSOR, features=["a"]), "takes 4 columns"),
        (lambda _: wf.Explainer(REGRESSOR, features=FEATURES[::-1]), "another order"),
        (lambda _: explain(BINARY, labels=["yes"]), "2 classes"),
        (lambda _: explain(LGBMRegressor()), "not fitted"),
        (lambda _: explain("no such file.txt"), "Check its path"),
        (lambda _: explain(__file__), "not a saved"),
        (lambda _: explain(BINARY, FEW.clear()), "no rows"),
        (lambda _: explain(BINARY, FEW.drop("age")), "background lacks 'age'"),
        (lambda _: explain(BINARY, scale="response").shap(FEW), "needs a background"),
        (lambda _: explain(BINARY, FEW, scale="response").interactions(FEW), 'scale="raw"'),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(wf.WhyframeError, match=message):
        call(explain(REGRESSOR))


def test_the_training_schema_serves_as_categories():
    schema = (
        PEOPLE.cast({"city": CITY}).with_columns(tier=pl.Series(TIERS, dtype=pl.Categorical)).schema
    )
    assert_frame_equal(
        wf.Explainer(REGRESSOR, categories=schema).shap(FEW), explain(REGRESSOR).shap(FEW)
    )


@pytest.mark.parametrize("others", [1, 3000])
@pytest.mark.parametrize("rows", [2, 5000])
def test_a_background_gives_the_values_of_its_hybrid_rows(rows, others):
    why = explain(BINARY, PEOPLE.tail(others)).shap(PEOPLE.head(rows))
    assert set(why["method"]) == {"tree_background"}
    oracles.assert_sums(why)

    def margin(hybrid):
        return BINARY.booster_.predict(hybrid, raw_score=True)

    game = oracles.background_game(margin, CODES.to_numpy()[1], CODES.tail(others).to_numpy())
    np.testing.assert_allclose(
        oracles.wide(why, FEATURES)[1], oracles.shapley(game, range(4)), atol=1e-12
    )


@pytest.mark.parametrize("model", [BINARY, MULTICLASS], ids=["binary", "multiclass"])
def test_the_response_scale_is_exact(model):
    explainer = explain(model, PEOPLE.tail(30), scale="response", outputs=model.classes_)
    why = explainer.shap(PEOPLE.head(2))
    assert why.select("scale", "method", "std_error").unique().rows() == [
        ("probability", "tree_background", None)
    ]
    oracles.assert_sums(why)

    def chances(hybrid):
        return model.predict_proba(pl.DataFrame(hybrid, schema=FEATURES))

    game = oracles.background_game(chances, CODES.to_numpy()[1], CODES.tail(30).to_numpy())
    structs = PEOPLE.head(2).select(explainer.expr.shap()).to_series()
    for label, expected in zip(model.classes_, oracles.shapley(game, range(4)).T, strict=True):
        np.testing.assert_allclose(
            oracles.wide(why.filter(output=label), FEATURES)[1], expected, atol=1e-10
        )
        np.testing.assert_allclose(list(structs[1][label].values()), expected, atol=1e-10)


@SIZES
@pytest.mark.parametrize("background", [(), (PEOPLE.tail(40),)], ids=["covers", "background"])
def test_halved_pairs_add_up_to_shapley_values(background, rows):
    explainer, people = explain(MULTICLASS, *background), PEOPLE.head(rows)
    pairs = explainer.interactions(people, keep="age")
    assert pairs.columns[4:8] == ["age", "other", "other_value", "other_level"]
    assert pairs.height == rows * 3 * 10
    halves = [
        pairs.select("row", "output", pl.col("contribution") / 2, feature=side)
        for side in ("feature", "other")
    ]
    found = pl.concat(halves).group_by("row", "output", "feature").sum()
    assert_frame_equal(
        ordered(found), ordered(explainer.shap(people)).select(found.columns), abs_tol=1e-12
    )
    described = pairs.filter(feature="age", other="city", output="low").sort("row")
    assert described["value"].to_list() == people["age"].to_list()
    assert described["other_level"].to_list() == people["city"].to_list()
    leaders = explainer.interactions(people.lazy(), top=2).collect()
    assert leaders.height == rows * 3 * 3
    oracles.assert_sums(leaders)


@pytest.mark.parametrize("top", [None, 20_000])
def test_a_result_too_large_for_memory_is_refused_at_once(top):
    rng = np.random.default_rng(0)
    model = oracles.tree_model([oracles.random_tree(rng, 1000, 8) for _ in range(150)], 1000)
    zeros = pl.zeros(1_000_000, eager=True)
    with pytest.raises(wf.WhyframeError, match=r"top=.*LazyFrame"):
        wf.Explainer(model).interactions(
            pl.DataFrame(dict.fromkeys(model.features.names, zeros)), top=top
        )
