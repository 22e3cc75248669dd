"""Estimators from each library, and the wrappers that people put around them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, model_selection, neighbors, tree
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from drawn import steps

try:
    import catboost
except ImportError:
    catboost = None
try:
    from sklearn.frozen import FrozenEstimator
except ImportError:  # Before scikit-learn 1.6.
    FrozenEstimator = None

TASKS = ("regression", "binary", "classes")
NUMBERS = ("number", "flag")


@dataclass(frozen=True)
class Estimator:
    #: Takes the case.
    make: Callable
    trees: bool = False
    takes_gaps: bool = False
    #: The roles of the pandas columns that it reads with no step in front.
    roles: tuple = NUMBERS


def either(regressor, classifier, **options):
    return lambda case: (regressor if case.task == "regression" else classifier)(**options)


def make_xgboost(case):
    options = {"n_estimators": 3, "max_depth": 3, "n_jobs": 1, "min_child_weight": 0}
    make = either(XGBRegressor, XGBClassifier, tree_method="hist", **options)
    return make(case).set_params(enable_categorical=bool(case.labelled))


def make_catboost(case):
    options = {"iterations": 3, "depth": 3, "thread_count": 1, "verbose": 0}
    if case.labelled:
        options["cat_features"] = tuple(case.labelled)
    pair = catboost.CatBoostRegressor, catboost.CatBoostClassifier
    return either(*pair, allow_writing_files=False, **options)(case)


def make_histogram(case):
    pair = ensemble.HistGradientBoostingRegressor, ensemble.HistGradientBoostingClassifier
    return either(*pair, max_iter=3, min_samples_leaf=3, categorical_features="from_dtype")(case)


LIGHTGBM = {
    "n_estimators": 3,
    "num_leaves": 6,
    "min_child_samples": 2,
    "min_data_in_bin": 1,
    "min_data_per_group": 2,
    "cat_smooth": 1,
    "n_jobs": 1,
    "verbose": -1,
}
SMALL = {"max_depth": 4, "random_state": 0}
BOOSTER = {"trees": True, "takes_gaps": True, "roles": (*NUMBERS, "category", "ordered")}

ESTIMATORS = {
    "lightgbm": Estimator(either(LGBMRegressor, LGBMClassifier, **LIGHTGBM), **BOOSTER),
    "xgboost": Estimator(make_xgboost, **BOOSTER),
    "histogram": Estimator(make_histogram, **BOOSTER),
    "tree": Estimator(
        either(tree.DecisionTreeRegressor, tree.DecisionTreeClassifier, **SMALL), True, True
    ),
    "forest": Estimator(
        either(
            ensemble.RandomForestRegressor, ensemble.RandomForestClassifier, n_estimators=2, **SMALL
        ),
        True,
        True,
    ),
    "boosting": Estimator(
        either(
            ensemble.GradientBoostingRegressor,
            ensemble.GradientBoostingClassifier,
            n_estimators=2,
            **SMALL,
        ),
        trees=True,
    ),
    "linear": Estimator(either(linear_model.Ridge, linear_model.LogisticRegression)),
    "neighbours": Estimator(either(neighbors.KNeighborsRegressor, neighbors.KNeighborsClassifier)),
}
if catboost:
    ESTIMATORS["catboost"] = Estimator(make_catboost, True, True, (*BOOSTER["roles"], "text"))


@dataclass(frozen=True)
class Wrapper:
    #: Takes the model, the case, and a function that fits a model.
    make: Callable
    tasks: tuple = TASKS
    #: Whether it predicts with one fitted estimator, and so is explained as that one.
    transparent: bool = False
    #: Whether it hands its estimator the table itself, and not a matrix.
    keeps_frames: bool = True


def voting(model, case, fit):
    if case.task == "regression":
        return ensemble.VotingRegressor([("a", model), ("b", model)], weights=[1, 2])
    return ensemble.VotingClassifier([("a", model), ("b", model)], voting="soft")


def stacking(model, case, fit):
    pair = ensemble.StackingRegressor, ensemble.StackingClassifier
    return either(*pair, estimators=[("a", model)], cv=2)(case)


def bagging(model, case, fit):
    pair = ensemble.BaggingRegressor, ensemble.BaggingClassifier
    return either(*pair, estimator=model, n_estimators=2, random_state=0)(case)


def calibration(method):
    return Wrapper(lambda m, *_: CalibratedClassifierCV(m, method=method, cv=2), TASKS[1:])


ONE_SPLIT = model_selection.ShuffleSplit(1, test_size=0.2, random_state=0)

WRAPPERS = {
    "none": Wrapper(lambda model, *_: model, transparent=True),
    "sigmoid": calibration("sigmoid"),
    "isotonic": calibration("isotonic"),
    "voting": Wrapper(voting),
    "stacking": Wrapper(stacking),
    "bagging": Wrapper(bagging, keeps_frames=False),
    "target": Wrapper(
        lambda m, *_: TransformedTargetRegressor(m, func=np.arcsinh, inverse_func=np.sinh),
        TASKS[:1],
    ),
    "search": Wrapper(
        lambda m, *_: model_selection.GridSearchCV(m, {}, cv=ONE_SPLIT), transparent=True
    ),
}
if FrozenEstimator:
    WRAPPERS["frozen"] = Wrapper(lambda m, _, fit: FrozenEstimator(fit(m)), transparent=True)
if hasattr(model_selection, "FixedThresholdClassifier"):
    WRAPPERS["threshold"] = Wrapper(
        lambda m, *_: model_selection.FixedThresholdClassifier(
            m, threshold=0.42, response_method="predict_proba"
        ),
        ("binary",),
        transparent=True,
    )


def fitted(case, table, signal):
    cuts = {"binary": [0.5], "classes": [1 / 3, 2 / 3]}.get(case.task)
    target = np.digitize(signal, np.quantile(signal, cuts)) if cuts else signal

    def fit(model):
        return model.fit(table, target)

    def piped(model):
        before = steps.make(case)
        return make_pipeline(*before, model) if before else model

    estimator, wrap = ESTIMATORS[case.estimator].make(case), WRAPPERS[case.wrapper].make
    if case.wraps_steps:
        return fit(wrap(piped(estimator), case, fit))
    return fit(piped(wrap(estimator, case, fit)))
