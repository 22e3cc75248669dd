"""Hard but ordinary models with known answers, where that collection lies beside the project."""

import importlib.util
import sys

import numpy as np
import polars as pl
import pytest

import datasets
import oracles
import whyframe as wf

PATH = datasets.SHARED / "cases" / "tree_cases.py"
if not PATH.exists():
    pytest.skip("tree_cases.py is not beside the project", allow_module_level=True)
spec = importlib.util.spec_from_file_location("tree_cases", PATH)
cases = sys.modules["tree_cases"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(cases)


@pytest.fixture(scope="module", params=cases.CASES)
def case(request):
    try:
        return cases.CASES[request.param]()
    except cases.Unavailable as reason:
        pytest.skip(str(reason))
    except KeyError as error:
        if error.args != ("iteration_indptr",):
            raise
        pytest.skip("the known answers need a field that XGBoost saves from 2.0")


def by_output(why, explainer, expected):
    """Each output's lines, and its column in `expected`, which may list both of two classes."""
    skipped = expected.shape[-1] - len(explainer.outputs)
    return [(why.filter(output=label), at) for at, label in enumerate(explainer.outputs, skipped)]


def per_row(lines, column):
    return lines.unique("row").sort("row")[column].to_numpy()


def test_values_under_covers(case):
    try:
        explainer = wf.Explainer(case.model)
        why = explainer.shap(case.frame)
    except wf.WhyframeError:
        if case.may_refuse:
            return
        raise
    close = {"rtol": 0, "atol": case.tolerance}
    oracles.assert_sums(why, case.tolerance)
    for lines, at in by_output(why, explainer, case.raw):
        np.testing.assert_allclose(per_row(lines, "prediction"), case.raw[:, at], **close)
        if case.contributions is not None:
            expected = np.column_stack([own[:, at] for own in case.contributions.values()])
            np.testing.assert_allclose(
                oracles.wide(lines, list(case.contributions)), expected, **close
            )
            np.testing.assert_allclose(per_row(lines, "base"), case.base[at], **close)


def test_values_against_a_background(case):
    train = case.library_train.head(50)
    explainer = wf.Explainer(case.model, pl.from_pandas(train))
    why = explainer.shap(case.frame.head(20))
    close = {"rtol": 0, "atol": case.tolerance}
    oracles.assert_sums(why, case.tolerance)
    for lines, at in by_output(why, explainer, case.raw):
        np.testing.assert_allclose(
            per_row(lines, "base"), case.predict(train)[:, at].mean(), **close
        )
        np.testing.assert_allclose(per_row(lines, "prediction"), case.raw[:20, at], **close)
