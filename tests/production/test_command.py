import json
import os
import pickle
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import joblib
import lightgbm as lgb
import numpy as np
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import whyframe as wf
from production.frames import assert_same_lines
from whyframe.cli import run

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals, links and limits")
COMMAND = [sys.executable, "-m", "whyframe"]
FORMATS = {
    "parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
    "arrow": (pl.DataFrame.write_ipc, pl.read_ipc),
    "ndjson": (pl.DataFrame.write_ndjson, pl.read_ndjson),
    "csv": (pl.DataFrame.write_csv, pl.read_csv),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, model_file, people):
    monkeypatch.chdir(tmp_path)
    Path("model.txt").write_bytes(model_file.read_bytes())
    people.write_parquet("people.parquet")


def explain(arguments):
    assert run(["explain", *shlex.split(arguments), "-o", "why.parquet"]) == 0
    return pl.read_parquet("why.parquet")


@pytest.fixture
def refusal(capsys):
    def message(arguments):
        before = sorted(Path().iterdir())
        assert run(shlex.split(arguments)) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert line.startswith("whyframe: error: ")
        assert sorted(Path().iterdir()) == before
        return line

    return message


@pytest.mark.parametrize("ending", FORMATS)
def test_each_format_in_and_out(explainer, people, ending):
    write, read = FORMATS[ending]
    write(people.head(100), f"a[1].{ending}")
    write(people[100:, ::-1], f"a2.{ending}")
    expected = explainer.shap(people, keep="team")
    for data in (f"a*.{ending}", f"a[1].{ending} a2.{ending}"):
        rows = pl.concat([people[100:], people[:100]]) if "*" in data else people
        assert (
            run(["explain", "model.txt", *data.split(), "-o", f"o.{ending}", "--keep", "team"]) == 0
        )
        assert_same_lines(
            read(f"o.{ending}").cast(dict(expected.schema)), explainer.shap(rows, keep="team")
        )
    assert run(["importance", f"o.{ending}", "--by", "team", "-o", "ranks.parquet"]) == 0
    assert_same_lines(
        pl.read_parquet("ranks.parquet").drop("team").sort("importance"),
        wf.importance(expected, by="team").drop("team").sort("importance"),
    )


def test_the_options_of_the_explainer_and_of_shap(classes_file, people):
    people.head(20).write_csv("background.csv")
    found = explain(
        f"{classes_file} people.parquet --background background.csv --labels low,mid,high "
        "--groups money=income,score --top 2 --direction up --output predicted --id id "
        "--keep team --keep city vip --dtype float32"
    )
    explainer = wf.Explainer(
        classes_file,
        people.head(20),
        labels=["low", "mid", "high"],
        groups={"money": ["income", "score"]},
    )
    options = {"top": 2, "direction": "up", "output": "predicted", "dtype": pl.Float32}
    assert_same_lines(
        found, explainer.shap(people, id="id", keep=["team", "city", "vip"], **options)
    )


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_weights_come_from_the_background_and_weigh_the_views(model_file, people, ending):
    rows = people.with_columns(years=pl.col("age") % 3 + 0.5)
    FORMATS[ending][0](rows, f"rows.{ending}")
    found = explain(f"model.txt rows.{ending} --background rows.{ending} --weight years")
    expected = wf.Explainer(model_file, rows, weight="years").shap(rows, keep="years")
    assert_same_lines(found, expected)
    assert found["base"][0] == pytest.approx(
        np.average(found["prediction"], weights=found["years"])
    )
    assert run(["importance", "why.parquet", "--weight", "years", "-o", "ranks.parquet"]) == 0
    assert_same_lines(pl.read_parquet("ranks.parquet"), wf.importance(expected, weight="years"))
    assert run(["report", "why.parquet", "--weight", "none", "-o", "page.html"]) == 1
    # New rows need no weights.
    assert "years" not in explain(
        f"model.txt people.parquet --background rows.{ending} --weight years"
    )


def test_an_offset_plays_as_a_feature(explainer, people):
    people.with_columns(start=pl.col("age") / 8).write_csv("rows.csv")
    found = explain("model.txt rows.csv --offset start").filter(feature="start").sort("row")
    assert found["contribution"].to_list() == pytest.approx((people["age"] / 8).to_list())
    margins = explainer.predict(people).to_series() + people["age"] / 8
    assert found["prediction"].to_list() == pytest.approx(margins.to_list())


def test_wide(classes_file, people):
    wide = explain(f"{classes_file} people.parquet --wide --id id --keep city")
    assert wide.columns[:5] == ["row", "city_value", "output", "base", "prediction"]
    long = wide.unpivot(wide.columns[5:], index=["row", "output", "base", "prediction"])
    long = long.rename({"variable": "feature", "value": "contribution"})
    assert_same_lines(long, wf.Explainer(classes_file).shap(people, id="id")[long.columns])


def test_features_and_categories_of_a_model_fitted_on_codes(people):
    labels = people["city"].unique().sort().to_list()
    rows = people.select("age", pl.col("city").cast(pl.Enum(labels)))
    codes = rows.with_columns(pl.col("city").to_physical())
    data = lgb.Dataset(codes.to_numpy(), people["target"].to_numpy(), categorical_feature=[1])
    lgb.train({"verbose": -1, "min_data_per_group": 5}, data, 5).save_model("codes.txt")
    expected = wf.Explainer("codes.txt", features=rows.columns, categories=rows.schema).shap(rows)
    rows.write_parquet("training.parquet")
    people.write_csv("labels.csv")
    codes.write_csv("codes.csv")
    Path("labels.json").write_text(json.dumps({"city": labels}))
    listed = shlex.quote("city=" + ",".join(f'"{label}"' for label in labels))
    for given in (
        "labels.json",
        "training.parquet",
        listed,
        shlex.quote(json.dumps({"city": labels})),
    ):
        assert_same_lines(
            explain(f"codes.txt labels.csv --features age,city --categories {given}"), expected
        )
    assert_same_lines(
        explain(f"codes.txt codes.csv --features age,city --categories {listed}"), expected
    )


def test_ndjson_whose_types_show_late(explainer, people, monkeypatch):
    monkeypatch.setattr("whyframe.cli.tables._BLOCK_BYTES", 1000)
    early = people.head(200).with_columns(pl.col("income").cast(pl.Int64)).drop("score")
    Path("late.jsonl").write_text(early.write_ndjson() + people.tail(3).write_ndjson(), "utf-8")
    rows = pl.concat([early, people.tail(3)], how="diagonal_relaxed")
    assert_same_lines(explain("model.txt late.jsonl"), explainer.shap(rows))


def test_pipelines_and_black_boxes_read_levels_from_csv(people):
    rows = people.filter(pl.col("city").is_in(["007", "NA"]))
    rows["age", "city"].write_csv("rows.csv")
    for last in (RandomForestRegressor(2, max_depth=3), KNeighborsRegressor()):
        encoder = make_column_transformer((OneHotEncoder(), ["city"]), remainder="passthrough")
        model = make_pipeline(encoder, last).fit(rows["age", "city"].to_pandas(), rows["target"])
        joblib.dump(model, "model.pkl")
        found = explain("model.pkl rows.csv --trust-pickle --background rows.csv")
        assert_same_lines(found, wf.Explainer(model, rows).shap(rows))


def test_a_partitioned_folder(explainer, people, refusal):
    people.write_parquet("parts", partition_by="vip")
    assert_same_lines(explain("model.txt parts --id id"), explainer.shap(people, id="id"))
    assert "join the input" in refusal("explain model.txt parts -o parts/why.parquet")


class Touch:
    def __reduce__(self):
        return Path.touch, (Path("touched"),)


def test_a_pickle_opens_only_when_trusted(people, refusal):
    for name in ("bad.txt", "bad.pkl"):
        Path(name).write_bytes(pickle.dumps(Touch(), protocol=4 if name == "bad.txt" else 0))
        assert "--trust-pickle" in refusal(f"explain {name} people.parquet -o why.parquet")
    forest = RandomForestRegressor(2, max_depth=3).fit(
        people["age", "score"].to_pandas(), people["target"]
    )
    joblib.dump(forest, "forest.joblib", compress=3)
    people.write_csv("people.csv")
    found = explain("forest.joblib people.csv --trust-pickle")
    assert_same_lines(found, wf.Explainer(forest).shap(people))


def test_csv_output_holds_no_formula_and_reads_back(people):
    teams = ["=1+1", "@SUM(A1)", " +x", "'=y", "-2", "\tz"]
    people.with_columns(pl.Series("=team", teams * 50)).write_parquet("odd.parquet")
    assert run(["explain", "model.txt", "odd.parquet", "-o", "why.csv", "--keep", "=team"]) == 0
    written = pl.read_csv("why.csv", infer_schema=False)["'=team"]
    assert set(written) == {"'=1+1", "'@SUM(A1)", "' +x", "''=y", "-2", "'\tz"}
    assert run(["importance", "why.csv", "--by", "=team", "-o", "ranks.parquet"]) == 0
    assert set(pl.read_parquet("ranks.parquet")["=team"]) == set(teams)


def test_importance_prints_and_report_writes(explainer, people, capsys):
    explain("model.txt people.parquet")
    assert run(["importance", "why.parquet", "--top", "2"]) == 0
    features = [line.split("|")[2].strip() for line in capsys.readouterr().out.splitlines()[2:]]
    assert features == wf.importance(explainer.shap(people), top=2)["feature"].to_list()
    assert run(["report", "why.parquet", "-o", "page.html", "--title", "Our churn"]) == 0
    assert "Our churn" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("explain none.txt people.parquet -o o.csv", "no model file 'none.txt'"),
        ("explain people.parquet people.parquet -o o.csv", "not a saved LightGBM"),
        ("explain model.txt x*.csv -o o.csv", "No file matches 'x*.csv'"),
        ("explain model.txt people.parquet -o o.xlsx", "Cannot tell the format"),
        ("explain model.txt people.parquet -o none/o.csv", "folder that exists"),
        ("explain model.txt people.parquet -o ./people.parquet", "would overwrite"),
        ("explain model.txt *.parquet -o people.parquet", "would overwrite"),
        ("explain model.txt people.parquet -o model.txt", "would overwrite"),
        ("explain model.txt people.parquet -o o.csv --keep none", "--id and --keep name"),
        ("explain model.txt people.parquet -o o.csv --direction up", "Give --top too"),
        ("explain model.txt people.parquet -o o.csv --wide --top 2", "cannot take --top"),
        ("explain model.txt people.parquet -o o.csv --categories {city", "not valid JSON"),
        ("explain model.txt people.parquet -o o.csv --groups none.json", "there is no"),
        ("explain model.txt cut.parquet -o o.csv", "Cannot read 'cut.parquet'"),
        ("explain model.txt people.parquet codes.arrow -o o.csv", "has numbers in 'city'"),
        ("importance people.parquet", "the result of `whyframe explain`"),
        ("report people.parquet -o people.parquet", "would overwrite"),
    ],
)
def test_a_mistake_gets_one_line(people, refusal, arguments, message):
    Path("cut.parquet").write_bytes(Path("people.parquet").read_bytes()[:-9])
    people.with_columns(city=1).write_ipc("codes.arrow")
    assert message in refusal(arguments)


@posix
def test_an_input_under_another_name_is_not_overwritten(refusal):
    os.link("people.parquet", "hard.parquet")
    Path("soft.parquet").symlink_to("people.parquet")
    for name in ("hard.parquet", "soft.parquet"):
        assert "would overwrite" in refusal(f"explain model.txt people.parquet -o {name}")


def test_a_late_failure_leaves_the_earlier_file(people, refusal):
    Path("why.parquet").write_text("earlier")
    rows = pl.concat([people] * 40).cast({"age": pl.String})
    pl.concat([rows, rows.head(1).with_columns(age=pl.lit("old"))]).write_csv("late.csv")
    assert "row 12,001" in refusal("explain model.txt late.csv -o why.parquet")
    assert Path("why.parquet").read_text() == "earlier"


@posix
def test_a_private_file_stays_private():
    Path("why.parquet").touch(0o600)
    explain("model.txt people.parquet")
    assert Path("why.parquet").stat().st_mode & 0o777 == 0o600


@posix
def test_a_full_disk_leaves_the_earlier_file():
    Path("why.csv").write_text("earlier")
    limited = f"ulimit -f 8; exec {shlex.join(COMMAND)} explain model.txt people.parquet -o why.csv"
    done = subprocess.run(["sh", "-c", limited], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "Can't write 'why.csv'" in done.stderr
    assert (Path("why.csv").read_text(), list(Path().glob(".*"))) == ("earlier", [])


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interruption_leaves_the_earlier_file(people, name):
    Path("why.csv").write_text("earlier")
    people.sample(1_000_000, with_replacement=True).write_parquet("many.parquet")
    arguments = [*COMMAND, "explain", "model.txt", "many.parquet", "-o", "why.csv"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(p.stat().st_size for p in Path().glob(".*/draft")):
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        assert (process.stderr.read(), process.wait()) == ("whyframe: interrupted\n", 130)
    assert (Path("why.csv").read_text(), list(Path().glob(".*"))) == ("earlier", [])


def test_help_loads_nothing_heavy():
    script = """
import sys
sys.modules.update(polars=None, numpy=None, pyarrow=None)
from whyframe.cli import run
run(["explain", "--help"])
"""
    assert b"--trust-pickle" in subprocess.check_output([sys.executable, "-c", script])


def test_a_wrong_option_gets_one_line(capsys):
    with pytest.raises(SystemExit, match="2"):
        run(["explain", "model.txt", "people.parquet", "-o", "o.csv", "--top", "x"])
    assert capsys.readouterr().err.count("\n") == 1
