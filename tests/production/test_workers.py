import multiprocessing
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import polars as pl
import pytest
import xgboost as xgb

import whyframe as wf
from production.frames import assert_same_lines

can_fork = pytest.mark.skipif(sys.platform != "linux", reason="forks")


def test_one_explainer_serves_many_threads_from_its_first_call(people):
    rows = people["age", "income", "score"]
    model = xgb.XGBRegressor(n_estimators=5, n_jobs=1).fit(rows, people["target"])
    explainer, parts = wf.Explainer(model), list(rows.iter_slices(20))
    calls = [explainer.shap, lambda part: explainer.interactions(part.lazy()).collect()]
    jobs = [(call, part) for part in parts for call in calls]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda job: job[0](job[1]), jobs))
    assert all(call(part).equals(own) for (call, part), own in zip(jobs, found, strict=True))


def test_spawned_workers(explainer, people):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert_same_lines(
            pool.apply_async(explainer.shap, [people]).get(120), explainer.shap(people)
        )


def test_joblib_workers(model_file, people):
    explainer, parts = wf.Explainer(model_file, people.head(20)), people.iter_slices(150)
    found = joblib.Parallel(2)(joblib.delayed(explainer.shap)(part, id="id") for part in parts)
    assert_same_lines(pl.concat(found), explainer.shap(people, id="id"))


@can_fork
@pytest.mark.filterwarnings("ignore:.*fork")
def test_every_use_in_a_forked_child_raises(model_file, people):
    explainer = wf.Explainer(model_file, people.head(20))
    explainer.shap(people)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for call, arguments in [
            (explainer.shap, [people]),
            (explainer.predict, [people.lazy()]),
            (explainer.expr.shap, []),
            (wf.Explainer, [model_file]),
        ]:
            with pytest.raises(wf.WhyframeError, match="spawn"):
                pool.apply_async(call, arguments).get(60)
        with pytest.raises(pl.exceptions.ComputeError, match="spawn"):
            pool.apply_async(explainer.shap(people.lazy()).collect).get(60)


@can_fork
def test_the_child_of_a_parent_that_only_imported_works(model_file):
    script = f"""
import os
import polars as pl
from whyframe import Explainer
if not os.fork():
    row = dict(age=[30], income=[1.0], score=[0.0], city=["NA"], vip=[True])
    print(Explainer({str(model_file)!r}).shap(pl.LazyFrame(row)).collect().height, flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script], timeout=120) == b"5\n"


def test_the_dask_example(explainer, people):
    dd = pytest.importorskip("dask.dataframe")
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "dask_partitions.py")
    partitions = dd.from_pandas(people.to_pandas(), npartitions=3)
    found = example["shap"](explainer, partitions, id="id", keep="team").compute()
    assert_same_lines(pl.from_pandas(found), explainer.shap(people, id="id", keep="team"))
