import lightgbm as lgb
import numpy as np
import polars as pl
import pytest

import datasets
import whyframe as wf

LEVELS = {"Oslo": "Malmö", "Perth": "NA", "Accra": "007", "Quito": "St. John, NL"}


@pytest.fixture(scope="session")
def people():
    """Customers with awkward levels, an id, a cohort and the target."""
    frame, target = datasets.customers(300)
    return frame.with_columns(
        pl.col("city").replace(LEVELS),
        pl.col("income", "score").round(2),
        vip=pl.col("age") % 2 == 0,
        id=pl.int_range(1000, 1300),
        team=pl.Series(["red", "blue", None] * 100),
        target=target,
    )


def _fit(people, target, path, **params):
    table = people["age", "income", "score", "city", "vip"].to_pandas().astype({"city": "category"})
    params = {"verbose": -1, "n_jobs": 1, "num_leaves": 8, "min_data_per_group": 5, **params}
    lgb.train(params, lgb.Dataset(table, target), 8).save_model(path)
    return path


@pytest.fixture(scope="session")
def model_file(people, tmp_path_factory):
    target = (people["target"] + people["vip"] + (people["city"] == "007")).to_numpy()
    return _fit(people, target, tmp_path_factory.mktemp("model") / "model.txt")


@pytest.fixture(scope="session")
def classes_file(people, tmp_path_factory):
    path, classes = (
        tmp_path_factory.mktemp("model") / "classes.txt",
        np.digitize(people["target"], [0, 1]),
    )
    return _fit(people, classes, path, objective="multiclass", num_class=3)


@pytest.fixture(scope="session")
def explainer(model_file):
    return wf.Explainer(model_file)
