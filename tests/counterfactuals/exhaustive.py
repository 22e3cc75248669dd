"""Small tables and models, and the cheapest plans by scoring every permitted row."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    StandardScaler,
)

import whyframe as wf

GRADES = ["low", "fair", "good"]
NUMBERS = ["age", "debt", "hours"]


@cache
def people(gaps=False):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(0, 7, 600),
            "debt": rng.integers(-2, 3, 600).astype(float),
            "hours": rng.integers(0, 5, 600).astype(np.int8),
            "city": pd.Categorical(rng.choice(["Oslo", "Rome", "Lima"], 600)),
            "grade": pd.Categorical(rng.choice(GRADES, 600), GRADES, ordered=True),
        }
    )
    if gaps:
        table.loc[::9, "debt"] = np.nan
    return table


def signal(table, seed):
    rng = np.random.default_rng(seed)
    codes = [table[name].cat.codes for name in ("city", "grade")]
    numbers = np.column_stack([*(table[name].fillna(1) for name in NUMBERS), *codes]).astype(float)
    waves = np.sin(numbers @ rng.normal(size=(5, 2))).prod(axis=1)
    return waves + (numbers - numbers.mean(axis=0)) @ rng.normal(size=5) / 3


def steps(number_step):
    one_hot = OneHotEncoder(sparse_output=False)
    return make_column_transformer((number_step, NUMBERS), (one_hot, ["city", "grade"]))


def lightgbm(kind, **options):
    library = pytest.importorskip("lightgbm")
    options = {"n_estimators": 12, "num_leaves": 8, "learning_rate": 0.3, **options}
    return getattr(library, f"LGBM{kind}")(min_data_per_group=5, verbose=-1, n_jobs=1, **options)


def xgboost(kind):
    options = {"n_estimators": 10, "max_depth": 3, "tree_method": "hist", "n_jobs": 1}
    return getattr(pytest.importorskip("xgboost"), f"XGB{kind}")(enable_categorical=True, **options)


def catboost(**options):
    options |= {"iterations": 25, "depth": 4, "thread_count": 1, "allow_writing_files": False}
    library = pytest.importorskip("catboost")
    return library.CatBoostRegressor(cat_features=["city", "grade"], verbose=0, **options)


def boosting():
    return GradientBoostingClassifier(n_estimators=8, learning_rate=0.5, random_state=0)


#: The number of classes, whether the table has gaps, and the estimator.
MODELS = {
    "lightgbm": (0, True, lambda: lightgbm("Regressor")),
    "lightgbm, two classes": (2, True, lambda: lightgbm("Classifier")),
    "lightgbm, three classes": (3, True, lambda: lightgbm("Classifier", n_estimators=6)),
    "xgboost": (0, True, lambda: xgboost("Regressor")),
    "xgboost, two classes": (2, True, lambda: xgboost("Classifier")),
    "catboost, combinations": (0, True, lambda: catboost(one_hot_max_size=1)),
    "scaled forest with ties": (
        2,
        False,
        lambda: make_pipeline(steps(StandardScaler()), RandomForestClassifier(6, random_state=0)),
    ),
    "forest, three classes": (
        3,
        False,
        lambda: make_pipeline(steps("passthrough"), RandomForestClassifier(4, random_state=0)),
    ),
    "sigmoid folds": (2, True, lambda: CalibratedClassifierCV(lightgbm("Classifier"), cv=2)),
    "isotonic folds": (
        2,
        True,
        lambda: CalibratedClassifierCV(lightgbm("Classifier"), method="isotonic", cv=2),
    ),
    "mean of probabilities": (
        2,
        False,
        lambda: VotingClassifier(
            [("a", lightgbm("Classifier")), ("b", make_pipeline(steps("passthrough"), boosting()))],
            voting="soft",
        ),
    ),
    "sine": (2, False, lambda: make_pipeline(steps(FunctionTransformer(np.sin)), boosting())),
    "bins": (
        0,
        False,
        lambda: make_pipeline(
            steps(KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform", subsample=None)),
            HistGradientBoostingRegressor(max_iter=10, max_leaf_nodes=8, learning_rate=0.3),
        ),
    ),
}


def fit(estimator, classes, table, seed=0):
    target = signal(table, seed)
    if classes:
        target = np.searchsorted(np.quantile(target, np.arange(1, classes) / classes), target)
    return estimator.fit(table, target)


def scores(model, table, output):
    if hasattr(model, "predict_proba"):
        return model.predict_proba(table)[:, output].astype(float)
    return model.predict(table).astype(float)


def meets(model, table, output=None, at_least=None, at_most=None, **_):
    if at_least is None and at_most is None:
        return np.ravel(model.predict(table)) == output
    found = scores(model, table, output)
    low, high = -np.inf if at_least is None else at_least, np.inf if at_most is None else at_most
    return (found >= low) & (found <= high)


def choices(column, value, fixed=(), rising=(), falling=(), allowed=None, costs=None, **_):
    """Each value that a column may take in a row, and its cost."""
    name, found = column.name, {value: 0.0}
    if name in fixed or pd.isna(value):
        return found
    is_level = isinstance(column.dtype, pd.CategoricalDtype)
    given = (allowed or {}).get(name)
    if is_level:
        rank = list(column.cat.categories).index
        values = given or column.cat.categories
    else:
        low, high = given if isinstance(given, tuple) else (column.min(), column.max())
        rank, values = float, given if isinstance(given, list) else range(int(low), int(high) + 1)
    for new in values:
        step = rank(new) - rank(value)
        if step and not (name in rising and step < 0) and not (name in falling and step > 0):
            size = 1 if is_level else abs(step) / column.std(ddof=0)
            found[new] = (costs or {}).get(name, 1) * (0.25 + size)
    return found


def every_plan(model, background, row, **options):
    """Each permitted row that meets the goal, as (values, cost, changed features)."""
    menus = [choices(background[name], row[name], **options) for name in background]
    values = list(itertools.product(*menus))
    costs = np.array(list(itertools.product(*(menu.values() for menu in menus))))
    table = pd.DataFrame(values, columns=background.columns).astype(background.dtypes)
    met = meets(model, table, **options) & (
        (costs > 0).sum(axis=1) <= options.get("max_changes", 9)
    )
    return [
        (values[at], costs[at].sum(), frozenset(background.columns[costs[at] > 0]))
        for at in np.flatnonzero(met)
    ]


def check_against_exhaustive(model, explainer, background, rows, **options):
    """Returns the statuses, so that a test can say how many must be proved."""
    result = explainer.counterfactual(rows, **options)
    changed = wf.changed_rows(rows, result)
    features = changed.drop(columns=["row", "plan"])
    assert features.dtypes.equals(rows.dtypes)
    if len(changed):
        assert meets(model, features, **options).all()
    for at in range(len(rows)):
        row = {name: rows[name].iloc[at] for name in rows}
        left, lines = every_plan(model, background, row, **options), result.filter(row=at)
        status = lines["status"][0]
        assert (status == "met") == any(cost == 0 for _, cost, _ in left)
        if lines["feature"][0] is None:
            assert lines.height == 1
            assert status != "impossible" or not left
            continue
        for plan in lines.partition_by("plan"):
            names = frozenset(plan["feature"])
            same = [cost for _, cost, changes in left if changes == names]
            assert np.isclose(same, plan["cost"][0]).any(), "it breaks a constraint"
            if plan["status"][0] == "optimal":
                assert plan["cost"][0] == pytest.approx(min(cost for _, cost, _ in left))
            left = [other for other in left if not other[2] >= names]
        if (lines["status"] == "optimal").all() and options.get("budget", 1000) > 1000:
            assert lines["plan"].max() + 1 == options.get("plans", 1) or not left
    return result.filter(pl.col("plan") == 0).unique("row")["status"].cast(pl.String).to_list()
