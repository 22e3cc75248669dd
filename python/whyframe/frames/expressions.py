"""`Explainer.expr`: the same results as columns of any Polars query."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import polars as pl
import pyarrow as pa

from whyframe.arrays import Reals
from whyframe.errors import check_choice, check_count
from whyframe.frames.batch import Batch
from whyframe.frames.long import DIRECTIONS, described, leaders
from whyframe.frames.matching import candidates
from whyframe.methods.predict import Predict
from whyframe.methods.shap import Shap
from whyframe.subject import Scale, Subject


def _struct(columns: Sequence[pl.Series], names: Sequence[str]) -> pl.Series:
    return pl.DataFrame(dict(zip(names, columns, strict=True))).to_struct()


def _by_output(columns: Sequence[pl.Series], labels: Sequence[str]) -> pl.Series:
    return columns[0] if len(columns) == 1 else _struct(columns, labels)


def _predictions(scale: Scale | None, batch: Batch) -> pl.Series:
    scores = Predict(scale)(batch)
    return _by_output(scores.get_columns(), scores.columns)


def _contributions(method: Shap, batch: Batch) -> pl.Series:
    found = method.attribute(batch)
    structs = [
        _struct([pl.Series(c) for c in own], batch.players.names) for own in found.contribution
    ]
    return _by_output(structs, found.labels)


def _reasons(method: Shap, top: int, direction: str, batch: Batch) -> pl.Series:
    def ranked_list(contribution: Reals) -> pl.Series:
        ranked, _ = leaders(contribution, top, direction)
        taken = ranked < len(contribution)
        row, player = np.nonzero(taken)[0], ranked[taken]
        fields = described(batch, row, player, ("feature", "value", "level"))
        fields.append(pl.Series("contribution", contribution[player, row]))
        reasons = pl.DataFrame(fields).to_struct().to_arrow(compat_level=pl.CompatLevel.newest())
        offsets = np.concatenate([[0], taken.sum(axis=1).cumsum()])
        return pl.Series(pa.LargeListArray.from_arrays(offsets, reasons))

    found = method.attribute(batch)
    return _by_output([ranked_list(own) for own in found.contribution], found.labels)


@dataclass(frozen=True)
class _OnRows:
    subject: Subject
    compute: Callable[[Batch], pl.Series]

    def __call__(self, rows: pl.Series) -> pl.Series:
        return self.compute(Batch.of(self.subject, rows.struct.unnest()))


class Expressions:
    """Polars expressions that read the model's columns by name.

    With several outputs, each result nests in a struct with a field for each label.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject

    def predict(self, *, scale: Scale | None = None) -> pl.Expr:
        """The prediction, on the Explainer's scale unless `scale` is given."""
        check_choice("scale", scale, (None, "raw", "response"))
        return self._expression("prediction", partial(_predictions, scale))

    def shap(
        self,
        *,
        method: str = "auto",
        budget: int | None = None,
        output: object = None,
        dtype: type[pl.Float64 | pl.Float32] = pl.Float64,
        seed: int = 0,
    ) -> pl.Expr:
        """A struct with each feature's contribution. See `Explainer.shap` for the options.

        Use `.struct.unnest()` to get at the fields: each `.struct.field()` computes them anew.
        """
        shap = Shap(
            self._subject, method=method, budget=budget, output=output, dtype=dtype, seed=seed
        )
        return self._expression("shap", partial(_contributions, shap))

    def reasons(
        self,
        k: int = 3,
        *,
        direction: Literal["both", "up", "down"] = "both",
        method: str = "auto",
        budget: int | None = None,
        output: object = None,
        dtype: type[pl.Float64 | pl.Float32] = pl.Float64,
        seed: int = 0,
    ) -> pl.Expr:
        """A ranked list of at most `k` structs `{feature, value, level, contribution}`.

        `"both"` ranks by size. `"up"` and `"down"` hold only that sign, so may give fewer than `k`.
        """
        check_count("k", k)
        check_choice("direction", direction, DIRECTIONS)
        shap = Shap(
            self._subject, method=method, budget=budget, output=output, dtype=dtype, seed=seed
        )
        return self._expression("reasons", partial(_reasons, shap, k, direction))

    def _expression(self, name: str, compute: Callable[[Batch], pl.Series]) -> pl.Expr:
        rows = pl.struct(candidates(self._subject.model))
        return rows.map_batches(_OnRows(self._subject, compute), is_elementwise=True).alias(name)
