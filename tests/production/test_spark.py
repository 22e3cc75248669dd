import datetime
import runpy
import sys
from pathlib import Path

import lightgbm as lgb
import polars as pl
import pytest

import whyframe as wf
from production.frames import assert_same_lines

pytestmark = pytest.mark.spark


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        }
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


def on_spark(spark, frame):
    return spark.createDataFrame(frame.to_arrow()).repartition(3)


def test_flights_equal_the_local_result(spark):
    example = runpy.run_path(Path(__file__).parents[2] / "examples" / "flights.py")
    flights = example["load_flights"]().gather_every(16).with_row_index("id").cast({"id": pl.Int64})
    table = flights[example["FEATURES"]].to_pandas()
    table = table.astype(dict.fromkeys(["carrier", "origin", "dest"], "category"))
    model = lgb.LGBMRegressor(n_estimators=20, n_jobs=1, verbose=-1)
    explainer = wf.Explainer(model.fit(table, flights[example["TARGET"]].to_numpy()))
    why = wf.spark.shap(explainer, on_spark(spark, flights), id="id", keep="origin")
    assert_same_lines(pl.DataFrame(why.toArrow()), explainer.shap(flights, id="id", keep="origin"))


def test_options_awkward_columns_and_empty_partitions(spark, classes_file, people):
    rows = people.head(2).with_columns(
        pl.col("id").cast(pl.String).alias("a.b `c`"),
        when=pl.lit(datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC)),
        tags=pl.lit(["x", "y"]),
        price=pl.lit("1.25").cast(pl.Decimal(5, 2)),
    )
    explainer = wf.Explainer(classes_file, people.head(10))
    options = {"id": "a.b `c`", "keep": ["when", "tags", "price"], "top": 2, "dtype": pl.Float32}
    why = wf.spark.shap(explainer, on_spark(spark, rows), output="predicted", **options)
    expected = explainer.shap(rows, output="predicted", **options)
    assert_same_lines(pl.DataFrame(why.toArrow()), expected)


def test_mistakes_are_found_before_any_job(spark, explainer, people):
    frame = on_spark(spark, people)
    for data, options, message in [
        (frame, {}, "id= must name"),
        (frame, {"id": "key"}, "lacks 'key'"),
        (frame.drop("age"), {"id": "id"}, "lacks 'age'"),
        (frame, {"id": "id", "top": 0}, "top="),
        (people, {"id": "id"}, "needs a Spark DataFrame"),
    ]:
        with pytest.raises(wf.WhyframeError, match=message):
            wf.spark.shap(explainer, data, **options)
