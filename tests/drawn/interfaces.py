"""The ways to ask for an explanation. Each gives an `Answer`."""

import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import whyframe as wf
from whyframe.cli import run


@dataclass
class Answer:
    #: (rows, outputs)
    prediction: np.ndarray
    base: np.ndarray
    #: (rows, outputs, features)
    contribution: np.ndarray
    #: The class that `output="predicted"` explains for each row, where it was asked.
    predicted: list | None = None


@dataclass(frozen=True)
class Interface:
    #: Takes the case, the model, the data and the background.
    ask: Callable
    #: Which of the data and the background must be in Polars.
    polars: tuple = ()


def explainer_of(case, model, background):
    features = None if case.named else case.features
    return wf.Explainer(model, background, scale=case.scale, features=features)


def read(case, why):
    lines = {(line["row"], line["output"], line["feature"]): line for line in why.to_dicts()}
    rows, outputs = (sorted({key[at] for key in lines}) for at in (0, 1))
    assert len(why) == len(lines) == len(rows) * len(outputs) * len(case.features)

    def cube(column):
        return np.array(
            [[[lines[r, o, f][column] for f in case.features] for o in outputs] for r in rows]
        )

    return Answer(cube("prediction")[..., 0], cube("base")[..., 0], cube("contribution"))


def eager(case, model, data, background):
    explainer = explainer_of(case, model, background)
    answer = read(case, explainer.shap(data))
    if case.task != "regression":
        chosen = explainer.shap(data, output="predicted").unique("row").sort("row")
        answer.predicted = chosen["output"].to_list()
    return answer


def pickled(case, model, data, background):
    copy = pickle.loads(pickle.dumps(explainer_of(case, model, background)))
    return read(case, copy.shap(data))


def lazy(case, model, data, background):
    return read(case, explainer_of(case, model, background).shap(data.lazy()).collect())


def expression(case, model, data, background):
    explainer = explainer_of(case, model, background)
    found = data.select(p=explainer.expr.predict(), s=explainer.expr.shap())
    prediction, values = found["p"].to_list(), found["s"].to_list()
    if len(explainer.outputs) == 1:
        prediction, values = [[p] for p in prediction], [[v] for v in values]
    else:
        prediction, values = ([list(row.values()) for row in c] for c in (prediction, values))
    return Answer(
        np.array(prediction),
        np.tile(list(explainer.base.values()), (len(data), 1)),
        np.array([[[output[f] for f in case.features] for output in row] for row in values]),
    )


def command(case, model, data, background):
    with TemporaryDirectory() as folder:
        saved, rows, others, why = (
            Path(folder, name) for name in ("m.pkl", "rows.parquet", "bg.parquet", "why.parquet")
        )
        saved.write_bytes(pickle.dumps(model))
        data.write_parquet(rows)
        arguments = ["explain", saved, rows, "-o", why, "--trust-pickle", "--traceback"]
        if background is not None:
            background.write_parquet(others)
            arguments += ["--background", others]
        if not case.named:
            arguments += ["--features", *(f'"{name}"' for name in case.features)]
        assert run([*map(str, arguments), "--scale", case.scale, "--no-progress"]) == 0
        return read(case, pl.read_parquet(why))


INTERFACES = {
    "eager": Interface(eager),
    "pickled": Interface(pickled),
    "lazy": Interface(lazy, ("data",)),
    "expression": Interface(expression, ("data",)),
    "command": Interface(command, ("data", "background")),
}
