"""The pricing walk-through finds the risks from which its claims were drawn."""

import runpy
import sys

import numpy as np
import pytest


@pytest.mark.slow
def test_pricing_recovers_the_true_risks(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["pricing", str(tmp_path)])
    found = runpy.run_module("examples.pricing", run_name="__main__")
    observed, with_offset, without = found["totals"].row(0)
    assert with_offset == pytest.approx(observed, rel=0.08)
    assert without > 1.4 * observed
    assert found["losses"]["feature"][-1] == found["ranking"]["feature"][-1] == "colour"

    regions = found["why"].filter(feature="region")
    city, town = (regions.filter(level=name)["contribution"].mean() for name in ("city", "town"))
    assert np.exp(city - town) == pytest.approx(1.6, rel=0.15)
    rate = found["tariff"].predict(found["book"].head(1), scale="response").item()
    assert found["premium"] == pytest.approx(2_400 * rate)
    assert "Claim frequency" in found["page"].read_text("utf-8")
