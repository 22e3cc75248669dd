"""The plot and the command."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import whyframe as wf
from counterfactuals.exhaustive import fit, lightgbm, people
from whyframe import cli
from whyframe.plot.counterfactual import counterfactual


def test_the_plot_says_each_change_and_where_it_works():
    vl_convert = pytest.importorskip("vl_convert")
    name = "</script> datum['x'].y"
    table = pl.DataFrame({name: np.arange(10), "city": list("ab") * 5})
    score = pl.col(name).is_between(6, 8) + (pl.col("city") == "b")
    explainer = wf.Explainer(lambda rows: rows.select(score).to_series(), table)
    plans = explainer.counterfactual(table, at_least=2)
    drawn = vl_convert.vegalite_to_svg(counterfactual(plans).to_json())
    for text in ("0 → 6", "works from 6 to 8", "a → b", "&lt;/script&gt; datum['x'].y"):
        assert text in drawn
    assert "</script> datum" not in counterfactual(plans).to_html(inline=False)
    assert "met as it is" in counterfactual(plans, 7).to_json()
    with pytest.raises(wf.WhyframeError, match="no row 'z'"):
        counterfactual(plans, "z")


def test_the_command_writes_what_the_method_returns(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    model, table = fit(lightgbm("Classifier"), 2, people()), pl.from_pandas(people())
    model.booster_.save_model("model.txt")
    table.write_parquet("train.parquet")
    table[:20].write_csv("rows.csv")
    start = "counterfactual model.txt rows.csv --background train.parquet -o plans.parquet"
    limits = "--fixed debt --allowed age=2.. --allowed city=Rome,Lima --costs hours=2 --plans 2"
    assert cli.run(f"{start} --at-least 1 {limits}".split()) == 0
    allowed = {"age": (2, None), "city": ["Rome", "Lima"]}
    expected = wf.Explainer(model, table).counterfactual(
        table[:20], at_least=1, fixed="debt", allowed=allowed, costs={"hours": 2}, plans=2
    )
    assert "optimal" in expected["status"]
    assert_frame_equal(pl.read_parquet("plans.parquet"), expected)
    assert cli.run(f"{start} --at-least 1 --at-most 0".split()) == 1
    assert "--at-least" in capsys.readouterr().err
