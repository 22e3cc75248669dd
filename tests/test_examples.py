"""Each walk-through runs as its command does, and teaches what it says that it teaches."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from datasets import SHARED
from examples.adult import FEATURES, TARGET, tidy
from versions import fits_on_polars

ON_ADULT = ("--data", SHARED / "data" / "adult.parquet")


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run an example in an empty directory, and return its variables."""

    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_module(f"examples.{name}", run_name="__main__")

    return run


def pictures(folder):
    """The number of pictures that are not blank."""
    return sum(np.asarray(Image.open(path).convert("L")).std() > 5 for path in folder.glob("*.png"))


def markdown_table(text, heading):
    """The lines of the table whose first heading is given, by their first cell."""
    lines = re.search(rf"^\| {heading} .*?(?=\n\n|\Z)", text, re.DOTALL | re.MULTILINE)[0]
    cells = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines.splitlines()]
    return cells[0], {name: list(map(float, numbers)) for name, *numbers in cells[2:]}


@pytest.mark.usefixtures("adult")
def test_census_orders_disagree_and_their_mean_nears_shap(run, tmp_path):
    found = run("census", "plots", *ON_ADULT)
    manager, trainee = found["explainer"].predict(found["two"]).to_series()
    assert manager > 0.3 > 0.05 > trainee
    assert found["contrast"]["difference"].sum() == pytest.approx(manager - trainee)

    forwards, backwards = found["two_orders"].select("forwards", "backwards")
    assert forwards.sum() == pytest.approx(backwards.sum())
    assert (forwards - backwards).abs().max() > 0.05

    by_hand = found["by_hand"].join(found["two_orders"], on="feature")
    mean, *single = (
        (by_hand[name] - by_hand["exact"]).abs().mean()
        for name in ("by_hand", "forwards", "backwards")
    )
    assert mean < min(single) / 2
    assert found["exact"]["std_error"].is_null().all()

    assert set(found["ranking"]["rows"]) == {16_281}
    assert {"age", "capital_gain"} <= set(found["ranking"]["feature"][:4])
    assert pictures(tmp_path / "plots") == 7


def test_openml_and_a_file_give_the_same_people():
    names = (
        "age workclass fnlwgt education education-num marital-status occupation relationship "
        "race sex capital-gain capital-loss hours-per-week native-country class"
    )
    people = [
        (30, None, 9, "11th", 7, "Divorced", None, "Unmarried", "Black", "Male", 0, 0, 40, None),
        (
            51,
            "Private",
            4,
            "9th",
            5,
            "Widowed",
            "Sales",
            "Wife",
            "White",
            "Female",
            7,
            0,
            8,
            "Peru",
        ),
    ]
    rows = [(*person, income) for person, income in zip(people, ["<=50K", ">50K"], strict=True)]
    openml = pd.DataFrame(rows, columns=names.split())
    openml = openml.astype(dict.fromkeys(openml.select_dtypes(exclude="number"), "category"))
    in_file = names.replace("-", "_").replace(" class", " income").split()

    tidied = tidy(pl.from_pandas(openml))
    assert tidied.columns == [*FEATURES, TARGET]
    assert tidied["occupation", "hours_per_week", "income"].rows() == [
        ("Sales", 8, ">50K"),
        (None, 40, "<=50K"),
    ]
    from_file = tidy(pl.DataFrame(rows[::-1], schema=in_file, orient="row"))
    assert (from_file.schema, from_file.rows()) == (tidied.schema, tidied.rows())


@pytest.mark.usefixtures("adult")
def test_the_page_on_shapley_values_shows_what_its_script_prints(run, capsys):
    run("which_shapley", *ON_ADULT)
    page = Path(__file__).parents[1] / "docs" / "which-shapley-values.md"
    headings, printed = markdown_table(capsys.readouterr().out.rstrip(), "Line")
    page_headings, written = markdown_table(page.read_text("utf-8"), "Line")
    assert (page_headings, list(written)) == (headings, list(printed))
    # Other versions of LightGBM grow slightly different trees.
    slack = [0.15, 0.15, 0.15, 0.03]
    assert (np.abs(np.subtract([*written.values()], [*printed.values()])) < slack).all()
    assert printed["relationship"][2] == printed["sex"][2] == 0


@fits_on_polars
def test_penguins_classes_trade_probability_and_lime_agrees_with_shap(run, tmp_path):
    found = run("penguins")
    assert_allclose(found["by_class"].drop("feature", "value").sum_horizontal(), 0, atol=1e-12)

    beside, shap = found["beside"], found["shap"]
    assert beside["shap"].arg_max() == beside["lime"].arg_max()
    prediction, local_prediction, _ = found["fit"].row(0)
    assert shap["base"][0] + shap["contribution"].sum() == pytest.approx(prediction)
    assert abs(local_prediction - prediction) > 0.05

    def likeliest(feature, end):
        return found["ends"].filter(feature=feature).sort(end)["output"][-1]

    assert likeliest("bill_length_mm", "shortest") == "Adelie"
    assert likeliest("bill_length_mm", "longest") == "Chinstrap"
    assert likeliest("flipper_length_mm", "longest") == "Gentoo"
    assert pictures(tmp_path) == 4


def test_network_outputs_find_their_sensors_and_errors_are_as_stated(run, tmp_path):
    found = run("network", tmp_path)
    assert len(found["truth"]) == 5
    for output, formula in found["truth"].items():
        leading = found["ranking"].top_k(2, by=output)["feature"]
        assert set(leading) == set(formula.meta.root_names())

    accuracy = found["accuracy"]
    assert accuracy["real_error"].is_sorted(descending=True)
    assert (accuracy["real_error"] / accuracy["stated_error"]).is_between(0.5, 2).all()
    assert pictures(tmp_path) == 2


def test_how_local_only_a_narrow_look_finds_the_true_sign(run, tmp_path):
    found = run("how_local", tmp_path)
    slopes, bases = found["tangents"]["slope"], found["sweep"].sort("bandwidth")["base"]
    assert slopes[0] > 0
    assert slopes[-1] == pytest.approx(-4, abs=0.3)
    assert bases.is_sorted()
    assert bases[0] == pytest.approx(-4, abs=0.1)

    x2 = dict(found["methods"]["answer", "x2"].rows())
    assert min(x2["LIME"], x2["Tangent"]) > 1
    assert max(abs(x2["SHAP"]), abs(x2["Neighbourhood SHAP"])) < 0.5
    assert x2["Narrow tangent"] < -7
    assert pictures(tmp_path) == 2
