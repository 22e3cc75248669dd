"""Each kind of ensemble, on drawn tables, against enumeration through its own predict.

Set WHYFRAME_ENSEMBLE_CASES for more cases of each kind.
"""

import os
from collections import Counter

import pytest
from hypothesis import HealthCheck, Phase, given, settings

import whyframe as wf
from drawn import models
from drawn.cases import cases
from drawn.check import check
from drawn.ensembles import KINDS, suited
from drawn.steps import TAILS

COUNT = int(os.environ.get("WHYFRAME_ENSEMBLE_CASES", "2"))


@pytest.mark.parametrize("name", KINDS)
def test_an_ensemble_takes_the_route_of_its_members(name, monkeypatch):
    kind, outcomes, explainers = KINDS[name], Counter(), []

    def noted(*arguments, make=wf.Explainer, **options):
        explainers.append(make(*arguments, **options))
        return explainers[-1]

    monkeypatch.setitem(models.WRAPPERS, name, kind)
    monkeypatch.setattr(wf, "Explainer", noted)
    skip = list(KINDS).index(name)

    @settings(
        max_examples=20 * COUNT + skip,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(cases())
    def run(drawn):
        outcomes["drawn"] += 1
        case = suited(drawn, name)
        if outcomes["drawn"] <= skip or outcomes["explained"] >= COUNT:
            return
        if case is None or TAILS[case.tail].mixes:
            return
        explainers.clear()
        try:
            outcomes[check(case)] += 1
            for explainer in explainers:
                # CatBoost's statistics may combine columns.
                assert explainer.method in kind.methods or case.labelled, repr(explainer)
        except BaseException as error:
            error.add_note(repr(case))
            raise

    run()
    assert outcomes["explained"] == COUNT, outcomes
