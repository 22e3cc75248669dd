"""Drawn pandas tables through other libraries' steps, and drawn cases for their tree models."""

import random
from collections import Counter
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import pytest
from hypothesis import Phase, given, settings
from sklearn.pipeline import make_pipeline

from drawn import models, steps
from drawn.cases import cases
from drawn.check import check
from drawn.tables import PANDAS


def made(path, **options):
    module, _, name = path.rpartition(".")
    return getattr(import_module(module), name)(**options)


def engine():
    imputer = made("feature_engine.imputation.CategoricalImputer")
    return make_pipeline(imputer, made("feature_engine.encoding.OneHotEncoder"))


LABELS = ("text", "string", "category", "ordered")
#: A step on the whole table, and the roles of the columns that it takes.
STEPS = {
    "category_encoders target": (lambda: made("category_encoders.TargetEncoder"), LABELS),
    "category_encoders binary": (lambda: made("category_encoders.BinaryEncoder"), LABELS),
    "feature_engine": (engine, ("text", "category")),
    "skrub": (lambda: made("skrub.TableVectorizer"), (*LABELS, "number", "flag", "time")),
    "optbinning": (None, (*LABELS[:1], "number")),
}
FEW = {"n_estimators": 4, "random_state": 0}
ESTIMATORS = {
    "ngboost": ("ngboost.NGBRegressor", {"verbose": False, "learning_rate": 0.3}),
    "gpboost": ("gpboost.GPBoostRegressor", {"min_child_samples": 2, "n_jobs": 1, "verbose": -1}),
    "skopt": ("skopt.learning.ExtraTreesRegressor", {"max_depth": 4}),
    "econml": ("econml.grf.RegressionForest", {"min_samples_leaf": 2, "n_jobs": 1}),
}


def run(adapt, forms, count):
    outcomes = Counter()

    @settings(max_examples=count, phases=[Phase.generate])
    @given(cases(forms))
    def draw(case):
        outcomes[check(adapt(replace(case, task="regression", wrapper="none")))] += 1

    draw()
    assert outcomes["explained"] >= 0.5 * outcomes.total(), outcomes


def needing(names):
    def skip(name):
        return pytest.mark.skipif(not find_spec(name.split()[0]), reason="it is not installed")

    return [pytest.param(name, marks=skip(name)) for name in names]


@pytest.mark.slow
@pytest.mark.parametrize("name", needing(STEPS))
def test_a_step_on_the_whole_table(name, monkeypatch):
    make, roles = STEPS[name]
    kinds = [key for key, kind in PANDAS.items() if kind.role in roles]

    def adapt(case):
        pick = random.Random(case.seed).choice
        chosen = [pick(kinds) for _ in case.columns]
        columns = tuple((key, PANDAS[key].gaps and pick([True, False]), None) for key in chosen)
        names = list(case.features)
        step = make or (lambda: made("optbinning.BinningProcess", variable_names=names))
        monkeypatch.setitem(steps.TAILS, name, steps.Tail(step))
        estimator = pick(["lightgbm", "forest", "linear"])
        return replace(
            case,
            columns=columns,
            layout="bare",
            tail=name,
            estimator=estimator,
            background=estimator == "linear" or pick([True, True, False]),
            interface="eager",
            crossed=(),
        )

    run(adapt, ["pandas"], 12)


@pytest.mark.slow
@pytest.mark.parametrize("name", needing(ESTIMATORS))
def test_a_tree_model(name, monkeypatch):
    path, options = ESTIMATORS[name]
    estimator = models.Estimator(lambda _: made(path, **FEW, **options), trees=True)
    for other in list(models.ESTIMATORS):
        monkeypatch.delitem(models.ESTIMATORS, other)
    monkeypatch.setitem(models.ESTIMATORS, name, estimator)
    # A model that records no names learns them from the background.
    run(lambda case: replace(case, background=True), ["pandas", "numpy"], 12)
