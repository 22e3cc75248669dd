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
from whyframe.methods import kernel, linear, sampling, tree_response, tree_shap
from whyframe.methods.budget import Size, check_budget
from whyframe.methods.hybrids import separable_trees
from whyframe.methods.keys import check_seed
from whyframe.methods.sampling import Estimate
from whyframe.models.trees import TreeModel
from whyframe.outputs import Outputs, predicted_classes
from whyframe.subject import Subject

_METHODS = ("auto", "tree", "linear", "exact", "sampling", "kernel")
#: Pairs of a row and a background row whose weights are held at a time.
MOST_WEIGHTS = 1 << 22


def check_base(subject: Subject) -> None:
    """Refuse a model that has nothing to compare rows with: only trees do without a background."""
    if not isinstance(subject.model, TreeModel):
        reason = getattr(subject.model, "reason", None)
        subject.reference_rows(f"{reason} So it" if reason else "A model other than trees")
    subject.base()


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
        subject, method, background = self.subject, self.method, self.subject.background
        model = subject.model
        if method == "tree" and not isinstance(model, TreeModel):
            reason = getattr(model, "reason", None) or "The model is not a sum of trees."
            raise WhyframeError(
                f'method="tree" does not apply. {reason} Leave method= out, and give a background.'
            )
        check_base(subject)
        if background is None:
            if method not in ("auto", "tree"):
                subject.reference_rows(f'method="{method}"')
            return "tree"
        players = subject.players(background.columns)
        if method in ("auto", "tree") and separable_trees(subject, players):
            return "tree"
        if method == "tree":
            raise WhyframeError(
                'method="tree" does not apply against a background, because the model\'s '
                "statistics combine columns. Leave out method= or the background, or fit with "
                "max_ctr_complexity=1."
            )
        if method in ("auto", "linear") and linear.applies(subject, insist=method == "linear"):
            return "linear"
        if method == "auto":
            size = Size(len(players), background.height, model.n_outputs)
            fits = size.exact <= min(self.budget or size.default, size.limit)
            return "exact" if fits else "sampling"
        return method

    def attribute(self, batch: Batch, weights: Floats | None = None) -> Attribution:
        """`weights`, (rows, background rows), gives each row its own mean of the background."""
        subject, model, outputs = self.subject, self.subject.model, self.outputs
        dtype = np.float32 if self.dtype == pl.Float32 else np.float64
        if self._chosen == "tree" and isinstance(model, TreeModel) and subject.additive:
            found = tree_shap.attribute(batch, model, outputs, dtype=dtype, weights=weights)
        else:
            scores = subject.model_scores(batch.rows)
            values, errors = self._solve(batch, scores, weights)
            base = subject.base()[:, None]
            if weights is not None:
                base = subject.background_scores() @ weights.T
            lines = [outputs.distinct.index(output) for output in outputs.indices]
            found = Attribution(
                "tree_background" if self._chosen == "tree" else self._chosen,
                outputs.labels,
                outputs.changes(values).astype(dtype, copy=False),
                outputs.scores(base, subject.unit),
                outputs.scores(scores, subject.unit),
                None if errors is None else errors[lines],
            )
        return found.of_classes(predicted_classes(found.prediction)) if self._own_class else found

    def _solve(
        self, batch: Batch, scores: Floats, weights: Floats | None
    ) -> tuple[Floats, Floats | None]:
        """Values and any standard errors, (distinct outputs, players, rows)."""
        outputs, size, model = self.outputs, sampling.size_of(batch), self.subject.model
        if self._chosen == "linear":
            return linear.values(batch, scores, outputs, weights), None
        if self._chosen == "exact":
            budget = sampling.exact_budget(batch, self.budget)
            return sampling.estimate(batch, scores, outputs, budget, 0, weights).values, None
        if self._chosen == "kernel":
            found = kernel.estimate(batch, scores, outputs, size.for_kernel(self.budget), self.seed)
        elif self._chosen == "tree" and isinstance(model, TreeModel):
            found = self._tree_response(batch, model, scores, weights)
        else:
            budget = size.for_sampling(self.budget)
            found = sampling.estimate(batch, scores, outputs, budget, self.seed, weights)
        return found.values, found.std_error

    def _tree_response(
        self, batch: Batch, model: TreeModel, scores: Floats, weights: Floats | None
    ) -> Estimate:
        """Exact against the background rows that leave few players, and sampled for the rest."""
        found, size = Estimate.blank(batch, self.outputs), sampling.size_of(batch)
        budget, advance = size.for_sampling(self.budget), batch.advance
        for rows, part in sampling.spans(batch, MOST_WEIGHTS // size.background):
            own = None if weights is None else weights[rows]
            found.values[..., rows], left = tree_response.exact_pairs(
                part, model, self.outputs, own
            )
            if left is not None:
                chosen = np.flatnonzero(left.any(axis=1))
                # These rows have been counted as done, but a caller may still call the work off.
                pulse = None if advance is None else lambda _: advance(0)
                rest = Batch(self.subject, part.rows[chosen], part.keys[chosen], advance=pulse)
                places = rows.start + chosen
                sampled = sampling.estimate(
                    rest, scores[:, places], self.outputs, budget, self.seed, left[chosen]
                )
                found.values[..., places] += sampled.values
                found.std_error[..., places] = sampled.std_error
        return found

    def __call__(self, batch: Batch) -> pl.DataFrame:
        cells = len(self.outputs) * len(batch.players)
        return sized_frame(
            batch, self.attribute, cells, self.top, self.direction, narrows=self._own_class
        )
