"""Drawn tables, steps, models and interfaces, against the model's own call on the same table.

For a long unseeded run, which goes on after a failure and prints each distinct one:

    WHYFRAME_DRAW_MINUTES=20 pytest -s tests/drawn

To add a column type, step, model or interface, add an entry to the registry in its file.
"""

import os
import re
import time
import traceback
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import Phase, event, given, settings

from drawn.cases import cases
from drawn.check import check

MINUTES = float(os.environ.get("WHYFRAME_DRAW_MINUTES", "0"))
#: The forms of table that each test draws, and the number of its cases.
SHARES = {
    "pandas": (["pandas"], 120),
    "polars": (["polars"], 40),
    "matrices": (["numpy", "numpy", "csr", "csr with zeros", "csc"], 40),
}


class Tally:
    def __init__(self):
        self.outcomes, self.failures = Counter(), Counter()

    def draw(self, forms, count, **options):
        @settings(max_examples=count, phases=[Phase.generate], **options)
        @given(cases(forms))
        def run(case):
            try:
                outcome = check(case)
            except (KeyboardInterrupt, SystemExit):
                raise
            except BaseException as error:  # A panic in Rust is no Exception.
                outcome = "failed"
                self.report(case, error)
            event(outcome)
            self.outcomes[outcome] += 1

        run()

    def report(self, case, error):
        place = traceback.extract_tb(error.__traceback__)[-1]
        message = " ".join(str(error).split())
        if isinstance(error, AssertionError):
            words = re.search(r"prediction|sum|contribution|predicted class|$", message)[0]
            kind = f"wrong {words}: {case.form}, {case.layout}, crossed={case.crossed}"
        else:
            words = re.sub(r"'[^']*'|\d+", "_", message)[:40]
            kind = f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {words}"
        self.failures[kind] += 1
        if self.failures[kind] == 1:
            again = f"from drawn.cases import Case; from drawn.check import check; check({case!r})"
            print(
                f'\n{kind}\n  {message[:400]}\n  PYTHONPATH=tests python -c "{again}"', flush=True
            )

    def conclude(self):
        for name, count in (*self.outcomes.most_common(), *self.failures.most_common()):
            print(f"{count:6} {name}")
        if self.failures:
            pytest.fail(f"{self.outcomes['failed']} cases failed; see the output.", pytrace=False)
        assert self.outcomes["explained"] > 0.7 * self.outcomes.total()


@pytest.mark.skipif(bool(MINUTES), reason="the long run takes its place")
@pytest.mark.parametrize("share", SHARES)
def test_a_model_is_explained_on_the_table_that_the_user_gave(share):
    tally = Tally()
    tally.draw(*SHARES[share])
    tally.conclude()


@pytest.mark.skipif(not MINUTES, reason="set WHYFRAME_DRAW_MINUTES")
def test_a_long_unseeded_run():
    tally, end = Tally(), time.monotonic() + 60 * MINUTES
    while time.monotonic() < end:
        for forms, count in SHARES.values():
            tally.draw(forms, count // 5, derandomize=False)
    tally.conclude()
