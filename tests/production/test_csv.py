"""CSV as people, Windows and spreadsheets save it: read right, or refused with the remedy."""

import gzip
import io
import shlex
import unicodedata
from datetime import date
from pathlib import Path

import joblib
import lightgbm as lgb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

from production.frames import assert_same_lines
from whyframe.cli import run

TEXT = """\
id,age,income,score,city,vip
001,70,42464.94,0.11,Malmö,true
002,57,28240.35,,NA,false
003,34,27570.27,-0.5,"St. John, NL",true
004,58,37705.87,1.17,007,false
005,20,19151.5,0.25,,true
"""
ROWS = pl.read_csv(TEXT.encode(), schema_overrides={"id": pl.String})
GERMAN = ROWS.write_csv(separator=";", decimal_comma=True)


@pytest.fixture
def explain(model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def status(content, options="", name="rows.csv", model=model_file):
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
        return run(["explain", str(model), name, "-o", "why.parquet", *shlex.split(options)])

    return status


RIGHT = {
    "plain": (TEXT, ""),
    "windows": ("\ufeff" + TEXT.replace("\n", "\r\n"), ""),
    "empty rows": ("\n" + TEXT.replace("\n003", "\n\n,,,,,\n003") + ",,,,,\n\n", ""),
    "quoted": (ROWS.write_csv(quote_style="always"), ""),
    "padded": (TEXT.replace(",age,", ", age ,").replace(",70,", ", 70 ,").replace("ö", "ö "), ""),
    "spelled": (
        TEXT.replace(",,NA", ",#N/A,NA").replace("true", "TRUE").replace(",70", ",7e1"),
        "",
    ),
    "null level": (TEXT.replace(",,true", ",NULL,true"), ""),
    "decomposed": (unicodedata.normalize("NFD", TEXT), ""),
    "extra cells": (TEXT.replace("\n", ",,\n"), ""),
    "german": (GERMAN, "--separator ';' --decimal-comma"),
    "tabs": (ROWS.write_csv(separator="\t"), "--separator tab"),
    "skipped": ('The 5" report\n\n' + TEXT, "--skip-rows 2"),
    "semicolons": (ROWS.write_csv(separator=";"), ""),
    "decimal commas": (GERMAN, ""),
    "quoted decimal commas": (ROWS.write_csv(decimal_comma=True), ""),
    "bars": (ROWS.write_csv(separator="|"), ""),
    "tabs unannounced": (ROWS.write_csv(separator="\t"), ""),
    "title": ('The 5" report, by age; for May\n\n' + TEXT, ""),
    "hint": ("sep=;\n" + GERMAN, ""),
    "header case": (TEXT.replace("id,age,income", "ID,Age,INCOME"), ""),
    "old mac": (("Report\n" + TEXT).replace("\n", "\r"), ""),
    "level case": (TEXT.replace("Malmö", "MALMÖ").replace(",NA,", ",na,"), ""),
    "quoted after a space": (TEXT.replace("Malmö", ' "Malmö"').replace(",70", ', "70"'), ""),
    "spaces throughout": (
        ROWS[::-1, ::-1].write_csv().replace(",", ", ").replace(', "St. John,  ', ',"St. John, '),
        "",
    ),
}


@pytest.mark.parametrize("form", RIGHT)
def test_forms_that_are_read_right(explain, explainer, form):
    content, options = RIGHT[form]
    assert explain(content, f"--id id {options}") == 0
    assert_same_lines(pl.read_parquet("why.parquet"), explainer.shap(ROWS, id="id"))


def test_tabs_and_compression_follow_the_name(explain, explainer):
    assert explain(gzip.compress(ROWS.write_csv(separator="\t").encode()), name="rows.tsv.gz") == 0
    assert_same_lines(pl.read_parquet("why.parquet"), explainer.shap(ROWS))


LONG = TEXT + TEXT.partition("\n")[2] * 30_000
UNCLEAR = "age;income;score;city;vip\n70;{};1;NA;true\n"
REFUSED = {
    "commas": (GERMAN, "--no-decimal-comma", "add --decimal-comma"),
    "only 1,234": (UNCLEAR.format("1,234"), "", "add --decimal-comma"),
    "only 1.234": (UNCLEAR.format("1.234"), "", "add --no-decimal-comma"),
    "short row": (TEXT.replace("57,", ""), "", "line 3 has fewer cells"),
    "late short row": (LONG + "6,1,1,a,true\n6,1,1,1,a,true\n", "", "line 150,007 has fewer"),
    "no such column": ("Report\n" + GERMAN.replace("score", "mark"), "", "lacks 'score',"),
    "points": (GERMAN.replace("42464,94", "42.464"), "--separator ';' --decimal-comma", "'42.464'"),
    "thousands": (TEXT.replace("42464.94", '"42,464"'), "", "separates thousands"),
    "unit": (
        TEXT.replace(",57,", ",57 y,"),
        "",
        "row 2 below the header has '57 y' in column 'age'",
    ),
    "lost zeros": (TEXT.replace("007", "7"), "", "the model knows '007'"),
    "stray comma": (TEXT.replace('"', ""), "", "more cells than the header"),
    "late stray comma": (LONG + "6,1,1,1,a,true,b\n", "", "more cells than the header"),
    "stray quote": (TEXT.replace("NA", 'N"A').replace("007", '0"7'), "", "stray double quote"),
    "cut short": (TEXT[:-12], "", "fewer cells"),
    "total": (TEXT + "Total,239,155128.93,1.03,,\n", "", "holds totals"),
    "repeated": (TEXT.replace("id,", "age,"), "", "'age' twice"),
    "utf-16": (TEXT.encode("utf-16"), "", "CSV UTF-8"),
    "windows-1252": (TEXT.encode("cp1252"), "", "CSV UTF-8"),
    "empty": ("", "", "no header"),
}


@pytest.mark.parametrize("form", REFUSED)
def test_forms_that_are_refused_with_the_remedy(explain, capsys, form):
    content, options, message = REFUSED[form]
    assert explain(content, options) == 1
    assert message in capsys.readouterr().err
    assert not Path("why.parquet").exists()


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        (["1", "-2", "", "40", "0"], pl.Int64),
        (["1", "2.5", "", "4", "5"], pl.Float64),
        (["true", "false", "", "true", "true"], pl.Boolean),
        (["1", "2", "3", "4", "05"], pl.String),
        (["1.1", "1.10", "3", "4", "5"], pl.String),
        (["1", "2", "3", "4", "12345678901234567890123"], pl.String),
    ],
)
def test_kept_columns_are_typed_only_without_loss(explain, cells, dtype):
    rows = ROWS.with_columns(pl.Series("kept", [cell or None for cell in cells]))
    assert explain(rows.write_csv(), "--keep kept") == 0
    assert pl.read_parquet("why.parquet")["kept"].dtype == dtype


def test_a_model_without_names_needs_a_header(explain, capsys):
    rows = np.arange(100.0).reshape(50, 2)
    lgb.train({"verbose": -1}, lgb.Dataset(rows, rows[:, 0]), 1).save_model("nameless.txt")
    assert explain("1.5,2\n3,4\n", model="nameless.txt") == 1
    assert "Add a header" in capsys.readouterr().err
    assert explain("0,1\n3,4\n", model="nameless.txt") == 0


@pytest.mark.parametrize(
    ("option", "income"), [("--decimal-comma", "1,234"), ("--no-decimal-comma", "1.234")]
)
def test_an_option_settles_an_unclear_number(explain, option, income):
    assert explain(UNCLEAR.format(income), option) == 0
    assert pl.read_parquet("why.parquet").filter(feature="income")["value"].item() == 1.234


def test_a_kept_column_has_the_decimal_commas_of_its_file(explain):
    rows = ROWS.with_columns(kept=pl.lit(1.5))
    assert explain(rows.write_csv(separator=";", decimal_comma=True), "--keep kept") == 0
    assert set(pl.read_parquet("why.parquet")["kept"]) == {1.5}


def test_unseen_levels_are_counted(explain, explainer, capsys):
    text = TEXT.replace("Malmö", "Rome").replace("007", "Riga")
    assert explain(text) == 0
    assert "'city' has 2 cells with a level that the model never saw" in capsys.readouterr().err
    assert_same_lines(pl.read_parquet("why.parquet"), explainer.shap(pl.read_csv(text.encode())))
    assert explain(TEXT) == 0
    assert not capsys.readouterr().err


def test_a_level_like_two_known_ones_is_refused(explain, capsys):
    rows = pd.DataFrame({"size": pd.Categorical(["xl", "XL"] * 20)})
    lgb.train({"verbose": -1}, lgb.Dataset(rows, np.arange(40) % 2), 1).save_model("two.txt")
    assert explain("size\n XL\n", model="two.txt") == 0
    assert pl.read_parquet("why.parquet")["level"].item() == "XL"
    assert explain("size\nXl\n", model="two.txt") == 1
    assert "any of the levels 'XL', 'xl'" in capsys.readouterr().err


BIRDS = """\
sex,year,mass,seen
male,2007,3.75,2026-03-04
female,2008,4.5,2026-04-03
,2009,3.25,2026-11-25
female,2007,5.5,2026-01-02
"""


def _years_as_text(rows):
    return rows.astype(str)


def _months(rows):
    return rows["seen"].dt.month.to_frame()


def _months_of_text(rows):
    return rows["seen"].str[5:7].astype(int).to_frame()


@pytest.fixture
def birds(explain):
    """Runs the command, compares it with the Pipeline's own predictions, and gives the dates."""

    def predictions(text, options="", months=_months, last=None):
        rows = pd.read_csv(io.StringIO(BIRDS), parse_dates=["seen"] if months is _months else [])
        years = FunctionTransformer(_years_as_text), OneHotEncoder()
        steps = make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["sex"]),
            (make_pipeline(*years), ["year"]),
            (FunctionTransformer(months), ["seen"]),
            remainder="passthrough",
        )
        model = make_pipeline(steps, last or DecisionTreeRegressor(random_state=0)).fit(
            rows, [1, 2, 4, 8]
        )
        joblib.dump(model, "birds.pkl")
        if explain(text, f"--trust-pickle {options}", model="birds.pkl"):
            return None
        why = pl.read_parquet("why.parquet").filter(feature="seen").sort("row")
        assert why["prediction"].to_list() == pytest.approx(model.predict(rows)[: why.height])
        return why["level"].to_list()

    return predictions


DAYS = [date(2026, 3, 4), date(2026, 4, 3), date(2026, 11, 25), date(2026, 1, 2)]
ISO = list(map(str, DAYS))


def spelled(spelling, count=4):
    header, *lines = BIRDS.splitlines()
    rows = (
        f'{line[:-10]}"{day:{spelling}}"' for line, day in zip(lines, DAYS[:count], strict=False)
    )
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    "text",
    [
        BIRDS.replace(",", ", "),
        BIRDS.replace("\n,", "\nNA,").replace("\nmale", "\n MALE"),
        BIRDS.replace(",", ";").replace(".", ","),
        *map(spelled, ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"]),
    ],
)
def test_a_pipeline_gets_its_levels_integers_and_dates(birds, text):
    assert birds(text) == ISO


@pytest.mark.parametrize("clock", ["T13:05:00", " 1:05 PM"])
def test_dates_keep_their_times(birds, clock):
    assert [cell[:16] for cell in birds(spelled(f"%Y-%m-%d{clock}"))] == [f"{d} 13:05" for d in ISO]


def test_dates_that_could_go_either_way_need_the_option(birds, capsys):
    assert birds(spelled("%m/%d/%Y", 2)) is None
    assert "Add --dates dmy or --dates mdy" in capsys.readouterr().err
    assert birds(spelled("%m/%d/%Y", 2), "--dates mdy") == ISO[:2]
    assert birds(spelled("%d.%m.%Y", 2)) == ISO[:2]


def test_late_rows_settle_dates_and_integers(birds, monkeypatch):
    monkeypatch.setattr("whyframe.cli.csv_cells.SAMPLE_ROWS", 2)
    assert birds(spelled("%m/%d/%Y").replace("3.75", "4").replace("4.5", "5")) == ISO
    assert pl.read_parquet("why.parquet").filter(feature="mass", row=3)["value"].item() == 5.5


def test_steps_that_take_dates_as_text_get_text(birds):
    assert birds(BIRDS, months=_months_of_text) == ISO


@pytest.mark.parametrize("months", [_months, _months_of_text])
def test_a_black_box_reads_its_background_in_the_same_way(birds, months):
    assert birds(BIRDS, "--background rows.csv", months, KNeighborsRegressor(2)) == ISO


def test_a_stray_cell_is_named_for_a_pipeline_too(birds, capsys):
    assert birds(BIRDS.replace("4.5", "about 4")) is None
    assert "row 2 below the header has 'about 4' in column 'mass'" in capsys.readouterr().err


def test_an_encoder_of_dates_gets_dates(explain):
    rows = pd.DataFrame({"seen": pd.to_datetime(ISO)})
    model = make_pipeline(OneHotEncoder(handle_unknown="ignore"), DecisionTreeRegressor())
    joblib.dump(model.fit(rows, [1, 2, 4, 8]), "days.pkl")
    assert explain(BIRDS, "--trust-pickle", model="days.pkl") == 0
    assert pl.read_parquet("why.parquet").sort("row")["prediction"].to_list() == [1, 2, 4, 8]
