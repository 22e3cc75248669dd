"""The shift from some rows to one other is that row's Shapley values against them."""

from dataclasses import replace

import polars as pl
from hypothesis import Phase, given, settings

from drawn.cases import cases
from drawn.check import check
from drawn.interfaces import INTERFACES, Interface, explainer_of, read


def shift(case, model, data, background):
    # Without a background of its own, the Explainer learns the types from the two tables alone.
    explainer = explainer_of(case, model, background if case.seed % 2 else None)
    rows = data.iloc if hasattr(data, "iloc") else data
    shifts = (
        explainer.shift(background, rows[at : at + 1]).with_columns(row=at) for at in range(3)
    )
    return read(case, pl.concat(shifts))


def test_a_shift_reads_both_tables_as_the_user_gave_them(monkeypatch):
    monkeypatch.setitem(INTERFACES, "shift", Interface(shift))
    outcomes = []

    @settings(max_examples=25, phases=[Phase.generate])
    @given(cases(["pandas", "pandas", "polars", "numpy", "csr"]))
    def run(case):
        outcomes.append(check(replace(case, interface="shift", background=True)))

    run()
    assert outcomes.count("explained") > len(outcomes) / 2
