"""Fit a case's model, explain it, and compare with the model's own answers."""

import warnings
from functools import partial

import numpy as np
from numpy.testing import assert_allclose
from threadpoolctl import ThreadpoolController

import whyframe as wf
from drawn import models, oracle, tables
from drawn.cases import is_a_guess
from drawn.interfaces import INTERFACES

ROWS, BACKGROUND = [0, 1, 2], [3, 4, 5, 6]
#: Several libraries add in single precision.
TOLERANCE = 3e-5
THREADS = ThreadpoolController()


def check(case):
    """Raises if whyframe is at fault, and otherwise says what became of the case."""
    with warnings.catch_warnings(), THREADS.limit(limits=1):
        warnings.simplefilter("ignore")
        return _check(case)


def _check(case):
    form, width = tables.FORMS[case.form], len(case.features)
    table, signal, complete = tables.make(case)
    data, background = (tables.rows_of(form, table, rows) for rows in (ROWS, BACKGROUND))
    try:
        model = models.fitted(case, table, signal)
        score = partial(oracle.scores, case, model)
        prediction, others = score(data), score(background)
        # Some conversions in pandas make floats of integers only if the batch has a gap.
        single = score(tables.rows_of(form, table, [complete]))
        among = score(tables.rows_of(form, table, [complete, *ROWS]))[:1]
        classes = classes_of(model, data)
        worth = oracle.worths(score, partial(form.take, table), ROWS, BACKGROUND, width)
    except Exception as error:
        return f"rejected: the library raises {type(error).__name__}"
    close = {"atol": TOLERANCE * max(1, np.abs(worth).max()), "rtol": 0}
    alone = np.vstack([prediction, others, single])
    if not np.allclose(alone, np.vstack([worth[-1, :, 0], worth[0, 0], among]), **close):
        return "rejected: the model's answer depends on the batch"

    given = [as_given(case, data, "data"), as_given(case, background, "background")]
    try:
        answer = INTERFACES[case.interface].ask(
            case, model, given[0], given[1] if case.background else None
        )
    except wf.WhyframeError as error:
        if is_a_guess(case):
            return "refused as a guess"
        if "another batch" in str(error):
            singly = [score(tables.rows_of(form, table, [row])) for row in ROWS + BACKGROUND]
            if not np.allclose(np.vstack(singly), np.vstack([prediction, others]), **close):
                return "rejected: the model's answer depends on the batch"
        raise

    try:
        compare(case, answer, worth, classes, close)
    except AssertionError:
        if not is_a_guess(case):
            raise

        # Nothing shows that pandas was ever involved, so the model's own answer to Polars stands.
        def take(sources):
            return tables.to_polars(form.take(table, sources), case.features, True)

        worth = oracle.worths(score, take, ROWS, BACKGROUND, width)
        classes = classes_of(model, tables.to_polars(data, case.features, True))
        compare(case, answer, worth, classes, close)
        return "explained as the model reads Polars"
    return "explained" if np.ptp(worth, axis=(0, 1, 2)).any() else "explained, but constant"


def classes_of(model, rows):
    return [str(label) for label in np.ravel(model.predict(rows))]


def compare(case, answer, worth, classes, close):
    prediction, width = worth[-1, :, 0], len(case.features)
    assert_allclose(answer.prediction, prediction, err_msg="prediction", **close)
    total = answer.base + answer.contribution.sum(axis=2)
    assert_allclose(total, prediction, err_msg="sum", **close)
    if case.background:
        expected = oracle.contributions(worth, width)
        assert_allclose(answer.contribution, expected, err_msg="contribution", **close)
    assert answer.predicted in (None, classes), "predicted class"


def as_given(case, table, part):
    form = tables.FORMS[case.form]
    if part in case.crossed:
        # A pandas background shows the levels' order. Without one, only an Enum can.
        enums = case.seed % 2 or "background" in case.crossed or not case.background
        table, form = tables.to_polars(table, case.features, enums), tables.FORMS["polars"]
        if not case.named:
            return table
    return form.disarrange(table) if case.disarranged and part == "data" else table
