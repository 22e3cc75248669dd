"""`Explainer.shap`: checks the options, chooses a method, and shapes its result."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whyframe.arrays import Floats
from whyframe.caching import cached_property
from whyframe.errors import WhyframeError, check_choice, check_count
from whyframe.frames.batch import Batch
from whyframe.frames.long import DIRECTIONS, Attribution
from whyframe.frames.sizing import sized_frame
from whyframe.games.called import Solved
from whyframe.games.keys import check_seed
from whyframe.methods.shap import kernel_shap, sampling
from whyframe.methods.shap.budget import Size, check_budget
from whyframe.outputs import Outputs
from whyframe.subject import Subject

_METHODS = ("auto", "tree", "linear", "exact", "sampling", "kernel")
#: Pairs of a row and a background row whose shares are held at a time.
_MOST_PAIRS = 1 << 22


def method_name(subject: Subject, method: str) -> str:
    """The long frame's `method`, which tells the two games of trees apart."""
    return "tree_background" if method == "tree" and subject.background is not None else method


@dataclass(frozen=True)
class Shap:
    subject: Subject
    method: str = "auto"
    budget: int | None = None
    top: int | None = None
    direction: str = "both"
    output: object = None
    dtype: type[pl.Float64 | pl.Float32] = pl.Float64
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, _METHODS)
        check_choice("direction", self.direction, DIRECTIONS)
        check_choice("dtype", self.dtype, (pl.Float64, pl.Float32))
        check_budget(self.budget)
        check_seed(self.seed)
        if self.top is not None:
            check_count("top", self.top)
        elif self.direction != "both":
            raise WhyframeError("direction= chooses among a row's leading features. Give top= too.")
        if self._own_class and not self.subject.model.classifier:
            raise WhyframeError(
                'output="predicted" picks each row\'s class, but the model is not a classifier. '
                "Leave it out, or name an output."
            )
        _ = self.outputs, self._chosen

    @property
    def _own_class(self) -> bool:
        return isinstance(self.output, str) and self.output == "predicted"

    @cached_property
    def outputs(self) -> Outputs:
        """The outputs to compute."""
        if self.output is None:
            return self.subject.outputs
        every = self.subject.all_outputs
        return every if self._own_class else every.choose(self.output, "output")

    @cached_property
    def _chosen(self) -> str:
        """The method. It never depends on the rows, so all batches of a query share it."""
        game, method = self.subject.game, self.method
        closed_form = game.closed_form(method)
        game.base()
        if closed_form is not None:
            return closed_form
        background = game.require_background(f'method="{method}"')
        if method == "auto":
            size = Size(len(background.players), len(background), game.model.n_outputs)
            fits = size.exact <= min(self.budget or size.default, size.limit)
            return "exact" if fits else "sampling"
        return method

    def attribute(self, batch: Batch, shares: Floats | None = None) -> Attribution:
        """`shares`, (rows, background rows), gives each row its own mean of the background."""
        subject, method = self.subject, self._chosen
        dtype = np.float32 if self.dtype == pl.Float32 else np.float64
        if method not in ("tree", "linear"):
            solved, errors = self._estimate(batch, shares)
        elif subject.game.solves_all:
            solved, errors = subject.game.shapley(batch, self.outputs.distinct, shares, dtype), None
        else:
            solved, errors = self._solve_and_sample(batch, shares)
        if solved.values.dtype != dtype:
            solved = solved._replace(values=solved.values.astype(dtype))
        name = method_name(subject, method)
        found = Attribution.of(name, subject, self.outputs, solved, shares, errors)
        if not self._own_class:
            return found
        classes = subject.model.predict_class(batch.rows)
        # Ties go to the first class, as in the libraries.
        return found.of_classes(found.prediction.argmax(axis=0) if classes is None else classes)

    def _estimate(self, batch: Batch, shares: Floats | None) -> tuple[Solved, Floats | None]:
        """Values from the scores of hybrid rows alone, and any standard errors."""
        outputs, size = self.outputs, sampling.size_of(batch)
        scores = self.subject.game.scores(batch.rows)
        if self._chosen == "exact":
            budget = sampling.exact_budget(batch, self.budget)
            found = sampling.estimate(batch, scores, outputs, budget, 0, shares)
            return Solved(found.values, scores), None
        if self._chosen == "kernel":
            budget = size.for_kernel(self.budget)
            found = kernel_shap.estimate(batch, scores, outputs, budget, self.seed)
        else:
            budget = size.for_sampling(self.budget)
            found = sampling.estimate(batch, scores, outputs, budget, self.seed, shares)
        return Solved(found.values, scores), found.std_error

    def _solve_and_sample(self, batch: Batch, shares: Floats | None) -> tuple[Solved, Floats]:
        """Exact against the background rows that the closed form takes, and sampled for others."""
        game, outputs, size = self.subject.game, self.outputs, sampling.size_of(batch)
        found, scores = (
            sampling.Estimate.blank(batch, outputs),
            np.empty((size.outputs, len(batch))),
        )
        budget, advance = size.for_sampling(self.budget), batch.advance
        for rows, part in sampling.spans(batch, _MOST_PAIRS // size.background):
            found.values[..., rows], scores[:, rows], left = game.shapley(
                part, outputs.distinct, None if shares is None else shares[rows]
            )
            if left is not None:
                chosen = np.flatnonzero(left.any(axis=1))
                # These rows have been counted as done, but a caller may still call the work off.
                pulse = None if advance is None else lambda _: advance(0)
                rest = Batch(self.subject, part.rows[chosen], part.keys[chosen], advance=pulse)
                places = rows.start + chosen
                sampled = sampling.estimate(
                    rest, scores[:, places], outputs, budget, self.seed, left[chosen]
                )
                found.values[..., places] += sampled.values
                found.std_error[..., places] = sampled.std_error
        return Solved(found.values, scores), found.std_error

    def __call__(self, batch: Batch) -> pl.DataFrame:
        cells = len(self.outputs) * len(batch.players)
        return sized_frame(
            batch, self.attribute, cells, self.top, self.direction, narrows=self._own_class
        )
