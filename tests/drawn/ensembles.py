"""Models of models, with members of several kinds."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn import calibration, ensemble, preprocessing
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline

from drawn.models import ESTIMATORS, TASKS, FrozenEstimator, Wrapper, either

CLASSES = TASKS[1:]


@dataclass(frozen=True)
class Kind(Wrapper):
    #: The estimators that it can hold, if not all that are trees.
    estimators: tuple | None = None
    #: Its other members, or its last step, take only complete numbers.
    needs_numbers: bool = False
    #: The tasks in which its raw score is a plain sum of trees, if its members' predictions are.
    sums: tuple = ()
    #: The methods that it may take by default.
    methods: tuple = ("tree", "tree_background")


def beside(model, case, name):
    """Another estimator behind the same steps."""
    other = ESTIMATORS[name].make(case)
    if name == "linear":
        other = make_pipeline(preprocessing.MaxAbsScaler(), other) if case.seed % 2 else other
    return make_pipeline(*clone(model[:-1]), other) if hasattr(model, "steps") else other


def vote(case, *members):
    named = [("gone", "drop"), *((f"m{at}", member) for at, member in enumerate(members))]
    weights = [5, *range(1, len(named))]
    if case.task == "regression":
        return ensemble.VotingRegressor(named, weights=weights)
    return ensemble.VotingClassifier(named, voting="soft", weights=weights)


def voting(*others):
    return lambda model, case, _: vote(case, model, *(beside(model, case, o) for o in others))


def stacking(*others, **options):
    def make(model, case, _):
        members = [("first", model), *((other, beside(model, case, other)) for other in others)]
        pair = ensemble.StackingRegressor, ensemble.StackingClassifier
        return either(*pair, estimators=members, cv=2, **options)(case)

    return make


def bagging(model, case, _):
    pair = ensemble.BaggingRegressor, ensemble.BaggingClassifier
    drawn = [{}, {"max_features": 0.7}, {"bootstrap_features": True}][case.seed % 3]
    return either(*pair, estimator=model, n_estimators=3, random_state=0, **drawn)(case)


def adaboost(model, case, _):
    pair = ensemble.AdaBoostRegressor, ensemble.AdaBoostClassifier
    return either(*pair, estimator=model.set_params(max_depth=2), n_estimators=4, random_state=0)(
        case
    )


def calibrated(method, frozen=False):
    def make(model, case, fit):
        if frozen:
            return calibration.CalibratedClassifierCV(FrozenEstimator(fit(model)), method=method)
        folds = case.seed % 3 > 0
        return calibration.CalibratedClassifierCV(model, method=method, cv=2, ensemble=folds)

    return Kind(make, CLASSES)


def target(**options):
    return lambda model, *_: TransformedTargetRegressor(model, **options)


def nested(model, case, fit):
    inner = vote(case, model, beside(model, case, "lightgbm"))
    if case.task == "regression":
        return target(transformer=preprocessing.RobustScaler())(inner)
    return calibration.CalibratedClassifierCV(inner, cv=2)


REGRESSION = TASKS[:1]
KINDS = {
    "voting of two libraries": Kind(voting("lightgbm"), needs_numbers=True, sums=REGRESSION),
    "voting alone": Kind(voting(), sums=REGRESSION),
    "voting with a linear member": Kind(voting("linear", "xgboost"), needs_numbers=True),
    "voting with a black box": Kind(voting("neighbours"), needs_numbers=True, methods=("exact",)),
    "stacking of trees": Kind(stacking("forest"), needs_numbers=True, sums=REGRESSION),
    "stacking with a linear member": Kind(stacking("linear"), needs_numbers=True),
    "stacking with passthrough": Kind(
        stacking(passthrough=True), keeps_frames=False, needs_numbers=True
    ),
    "bagging of columns": Kind(bagging, keeps_frames=False, sums=REGRESSION),
    "adaboost": Kind(
        adaboost, keeps_frames=False, estimators=("tree",), needs_numbers=True, sums=CLASSES
    ),
    "one against the rest": Kind(lambda model, *_: OneVsRestClassifier(model), CLASSES),
    "sigmoid folds": calibrated("sigmoid"),
    "isotonic folds": calibrated("isotonic"),
    "scaled target": Kind(
        target(transformer=preprocessing.StandardScaler()), REGRESSION, sums=REGRESSION
    ),
    "bent target": Kind(target(func=np.arcsinh, inverse_func=np.sinh), REGRESSION),
    "power of the target": Kind(target(transformer=preprocessing.PowerTransformer()), REGRESSION),
    "nested": Kind(nested, needs_numbers=True, sums=REGRESSION),
}
if hasattr(calibration, "_TemperatureScaling"):
    KINDS["temperature folds"] = calibrated("temperature")
if FrozenEstimator:
    KINDS["frozen and calibrated"] = calibrated("isotonic", frozen=True)


def suited(case, name):
    """The case with this kind of wrapper, or None if the two do not go together."""
    kind, estimator = KINDS[name], case.estimator
    if kind.estimators:
        estimator = kind.estimators[0]
    elif not ESTIMATORS[estimator].trees:
        estimator = "lightgbm"
    is_plain = kind.needs_numbers or not kind.keeps_frames
    has_gaps = any(gaps for _, gaps, _ in case.columns) and case.tail != "impute"
    if (
        case.layout == "function"
        or (is_plain and case.labelled)
        or (kind.needs_numbers and has_gaps)
    ):
        return None
    task = case.task if case.task in kind.tasks else kind.tasks[case.seed % len(kind.tasks)]
    alone = task in kind.sums and case.scale == "raw" and case.seed % 4 == 0
    alone &= not case.crossed and case.form != "polars"
    return replace(
        case,
        wrapper=name,
        estimator=estimator,
        task=task,
        wraps_steps=name.startswith("frozen") or (kind.keeps_frames and case.wraps_steps),
        background=not alone,
    )
