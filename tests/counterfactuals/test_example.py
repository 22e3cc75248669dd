"""The walk-through runs as its command does, and its plans change the model's decision."""

import runpy
import sys

import pytest

from datasets import SHARED
from examples.adult import FEATURES, LEVELS


@pytest.mark.usefixtures("adult")
def test_declined_applicants_get_reasons_and_plans(tmp_path, monkeypatch):
    data = SHARED / "data" / "adult.parquet"
    monkeypatch.setattr(sys, "argv", ["declined", str(tmp_path), "--data", str(data)])
    found = runpy.run_module("examples.declined", run_name="__main__")
    assert (found["reasons"]["contribution"] < 0).all()
    assert set(found["plans"]["status"]) == {"optimal", "impossible"}
    changed = found["changed"][FEATURES].to_pandas().astype(dict.fromkeys(LEVELS, "category"))
    assert (found["model"].predict(changed, raw_score=True) >= 0.5).all()
    assert (tmp_path / "declined-plans.png").exists()
