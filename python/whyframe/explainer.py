"""The front door: signatures, docstrings and delegation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

import polars as pl

from whyframe.errors import check_choice, listing
from whyframe.expressions import Expressions
from whyframe.frames.batch import LocalMethod
from whyframe.frames.lazy import run_local
from whyframe.games.scales import Scale
from whyframe.methods import break_down, interactions, neighbourhood, permutation, profiles, tangent
from whyframe.methods.lime import tabular
from whyframe.methods.permutation.targets import named_columns
from whyframe.methods.predict import Predict
from whyframe.methods.shap import Shap
from whyframe.subject import Names, Subject, as_names

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    #: A LazyFrame gives a LazyFrame, and any other table a DataFrame.
    Frame = TypeVar("Frame", pl.DataFrame, pl.LazyFrame, default=pl.DataFrame)


class Explainer:
    """Says why a model predicted what it did.

    `data` is a Polars DataFrame, or a pandas, Arrow, NumPy or SciPy table; columns match by name.
    The methods that explain single rows return the long frame, lazily if `data` is a LazyFrame,
    and share these options:

    - `id`: the column that names rows in the result. By default, a row's position does.
    - `keep`: columns to carry along, such as cohorts.
    - `progress`: force a progress bar on or off. By default, long calls show one to a person.
    - `seed`, where a method samples. A row's result never depends on the other rows.

    Every method explains the Explainer's `outputs`. Only `shap` can also choose one for a call.
    An exception inside a model that is called, and not read as trees, reaches you unchanged.

    An Explainer can serve many threads. It pickles, as transport between processes of one
    whyframe version.

    Args:
        model: A fitted LightGBM, XGBoost, CatBoost or scikit-learn model or Pipeline; the path of
            a saved booster; any object that predicts; a function from a Polars frame to
            predictions; or a Polars expression.
        background: Reference rows, all of which count. Trees need none: they then use their
            training counts.
        scale: `"raw"` explains the model's margin, such as log-odds. `"response"` explains what
            follows the link, such as a probability, and then needs a background.
        outputs: The labels to explain. By default all, but only the second of two classes.
        labels: Names for the classes or targets of a model that has none.
        groups: For example `{"family": ["relationship", "marital_status"]}`. Each group plays
            as one feature.
        features: Column names for a model fitted without any. Without them, such a model takes
            a frame of exactly its width, in order.
        categories: For a model fitted on codes: each column's labels in code order, or its Enum,
            or the whole training schema. Text is then read as labels, and integers as codes.
    """

    def __init__(
        self,
        model: object,
        background: Any = None,
        *,
        scale: Scale = "raw",
        outputs: object = None,
        labels: Iterable[object] | None = None,
        groups: Mapping[str, Names] | None = None,
        features: Names | None = None,
        categories: Mapping[str, Any] | None = None,
    ) -> None:
        self._subject = Subject.read(
            model, background, scale, outputs, labels, groups, features, categories
        )

    def __repr__(self) -> str:
        subject = self._subject
        rows = "no" if subject.background is None else f"{subject.background.height:,} rows of"
        return (
            f"<Explainer of the {subject.unit} of {listing(self.outputs, 5)}: "
            f"{len(subject.model.features)} features, {rows} background>"
        )

    @property
    def features(self) -> list[str] | None:
        """The columns that the model reads, in its order; None if it takes them by position."""
        background, names = self._subject.background, self._subject.model.features.names
        if names is None:
            return None
        return list(names) if background is None else background.columns

    @property
    def outputs(self) -> list[str]:
        """The labels that are explained."""
        return list(self._subject.outputs.labels)

    @property
    def base(self) -> dict[str, float]:
        """The average prediction of each output, with which rows are compared."""
        subject = self._subject
        return dict(
            zip(
                self.outputs,
                subject.outputs.scores(subject.game.base()[:, 0], subject.unit).tolist(),
                strict=True,
            )
        )

    @property
    def expr(self) -> Expressions:
        """`shap`, `reasons` and `predict` as Polars expressions."""
        return Expressions(self._subject)

    def predict(
        self, data: Frame | Any, *, scale: Scale | None = None, progress: bool | None = None
    ) -> Frame:
        """The model's predictions, in a column for each output, on either scale.

        Columns bear their outputs' labels, and lines follow the data's order. To put predictions
        beside other columns, use `expr.predict()`, which is one column named `prediction`.
        """
        check_choice("scale", scale, (None, "raw", "response"))
        return self._local(lambda _: Predict(scale), data, None, (), progress)

    def shap(
        self,
        data: Frame | Any,
        *,
        method: Literal["auto", "tree", "linear", "exact", "sampling", "kernel"] = "auto",
        budget: int | None = None,
        top: int | None = None,
        direction: Literal["both", "up", "down"] = "both",
        output: object = None,
        dtype: type[pl.Float64 | pl.Float32] = pl.Float64,
        id: str | None = None,
        keep: Names = (),
        seed: int = 0,
        progress: bool | None = None,
    ) -> Frame:
        """Shapley values: `base` plus a row's contributions is its `prediction`.

        Args:
            method: `"auto"` takes `"tree"` or `"linear"` where they apply, else `"exact"` if that
                fits the budget, else `"sampling"`.
            budget: The rows that a black box may score for each row explained.
            top: Keep each row's `top` largest contributions, and the sum of its others on a line
                named `(other)`. `expr.reasons(k)` lists the same ones, without that line.
            direction: With `top`, `"up"` and `"down"` keep only that sign. Ties go by position.
            output: One label, or `"predicted"` for each row's own class.
            dtype: The type of `contribution`. Trees are faster in `pl.Float32`.
        """
        shap = partial(
            Shap,
            method=method,
            budget=budget,
            top=top,
            direction=direction,
            output=output,
            dtype=dtype,
            seed=seed,
        )
        return self._local(shap, data, id, keep, progress)

    def interactions(
        self,
        data: Frame | Any,
        *,
        top: int | None = None,
        id: str | None = None,
        keep: Names = (),
        progress: bool | None = None,
    ) -> Frame:
        """A tree model's main effects and pairs, with `other`, `other_value` and `other_level`.

        Each unordered pair appears once, with its whole effect, unless no tree joins it. Main
        effects are the lines where `other == feature`. Sums reach the prediction.
        """
        return self._local(partial(interactions.Interactions, top=top), data, id, keep, progress)

    def break_down(
        self,
        data: Frame | Any,
        *,
        order: Sequence[str] | None = None,
        orders: int | None = None,
        id: str | None = None,
        keep: Names = (),
        seed: int = 0,
        progress: bool | None = None,
    ) -> Frame:
        """Fix features one by one, crediting each with its step.

        Adds `order`, `step` and `cumulative`. By default, the largest lone effects come first.

        Args:
            order: The features in the order to fix them.
            orders: A number of random orders to take instead, each kept in the result.
        """
        method = partial(break_down.BreakDown, order=order, orders=orders, seed=seed)
        return self._local(method, data, id, keep, progress)

    def neighbourhood_shap(
        self,
        data: Frame | Any,
        *,
        bandwidth: float | Sequence[float] | None = None,
        budget: int | None = None,
        id: str | None = None,
        keep: Names = (),
        seed: int = 0,
        progress: bool | None = None,
    ) -> Frame:
        """Shapley values against the background rows near each row, so `base` differs by row.

        Adds `bandwidth`, and `neighbours`: the effective number of background rows.

        Args:
            bandwidth: A background row `d` standard deviations away weighs `exp(-d² / bandwidth²)`.
                Several make a sweep. By default, each row has its own.
            budget: As in `shap`.
        """
        method = partial(
            neighbourhood.NeighbourhoodShap, bandwidth=bandwidth, budget=budget, seed=seed
        )
        return self._local(method, data, id, keep, progress)

    def lime(
        self,
        data: Frame | Any,
        *,
        n_features: int | None = 10,
        samples: int = 50_000,
        bins: int | None = 4,
        distance: Literal["euclidean", "gower"] = "euclidean",
        bandwidth: float | None = None,
        selection: Literal["auto", "forward", "highest", "lasso", "none"] = "auto",
        surrogate: Literal["ridge", "tree"] = "ridge",
        id: str | None = None,
        keep: Names = (),
        seed: int = 0,
        progress: bool | None = None,
    ) -> Frame:
        """The weights of a simple model fitted near each row.

        Adds `condition`; `local_prediction` and `r2`, which say how far to trust the fit; and
        `probability`, if the model gives one.

        Args:
            n_features: How many features the surrogate is fitted on, or None for all. Unlike
                `shap`'s `top`, it changes the contributions of those that are kept.
            samples: The size of the one sample, drawn like the background, that all rows share.
            bins: Quantile bins for numeric features, or None to fit their values.
            distance: How samples are compared with the row.
            bandwidth: A sample at distance `d` weighs `exp(-d² / (2 bandwidth²))`, so this kernel
                is √2 times as wide as that of `tangent` or `neighbourhood_shap`. By default 0.75
                times the root of the number of features; with Gower's distance, a weight is then
                `1 - d`.
            selection: How the features are chosen.
            surrogate: A ridge regression, or a small decision tree.
        """
        method = partial(
            tabular.Lime,
            n_features=n_features,
            samples=samples,
            bins=bins,
            distance=distance,
            bandwidth=bandwidth,
            selection=selection,
            surrogate=surrogate,
            seed=seed,
        )
        return self._local(method, data, id, keep, progress)

    def tangent(
        self,
        data: Frame | Any,
        *,
        method: Literal["kernel", "maple", "melime"] = "kernel",
        bandwidth: float | None = None,
        id: str | None = None,
        keep: Names = (),
        seed: int = 0,
        progress: bool | None = None,
    ) -> Frame:
        """Local slopes. Adds `slope`, in the feature's own units, and `r2`.

        `contribution` is the slope times the row's distance from the background's mean.

        Args:
            method: The neighbourhood: background rows weighted by distance (`"kernel"`) or by a
                forest (`"maple"`), or samples that stay near the data (`"melime"`).
            bandwidth: One number, in standard deviations. For `"kernel"`, a row at distance `d`
                weighs `exp(-d² / bandwidth²)`, as in `neighbourhood_shap`. For `"melime"`, it is
                the radius. By default, each row has its own.
        """
        slopes = partial(tangent.Tangent, method=method, bandwidth=bandwidth, seed=seed)
        return self._local(slopes, data, id, keep, progress)

    def permutation_importance(
        self,
        data: Any,
        target: Any,
        *,
        loss: str | Callable[..., float] | None = None,
        repeats: int = 10,
        kind: Literal["difference", "ratio"] = "difference",
        seed: int = 0,
        progress: bool | None = None,
    ) -> pl.DataFrame:
        """How much worse the loss gets when a feature, or a group, is shuffled.

        Returns `output`, `feature`, `importance`, `std_error` and `kind`.

        Args:
            target: The true values: a column's name, or a Series.
            loss: A name, or a function of the true values and the predictions. It always sees
                real predictions, which for a classifier are the probabilities of its classes.
            repeats: The number of shuffles.
            kind: Subtract the unshuffled loss, or divide by it.
        """
        return permutation.permutation_importance(
            *self._subject.admit(data, named_columns(target)),
            target,
            loss=loss,
            repeats=repeats,
            kind=kind,
            seed=seed,
            progress=progress,
        )

    def partial_dependence(
        self,
        data: Any,
        features: str | Sequence[str | tuple[str, str]],
        *,
        grid: int | Sequence[Any] | Mapping[str, Any] = 50,
        by: Names = (),
        progress: bool | None = None,
    ) -> pl.DataFrame:
        """The mean prediction over all rows, as a feature is set to each point of a grid.

        Args:
            features: A name, or a list with one curve for each. A tuple in the list is a pair.
            grid: A number of quantiles, or the points themselves, or either for each feature.
            by: Columns whose cohorts get curves of their own.
        """
        return profiles.partial_dependence(
            *self._subject.admit(data, as_names(by)),
            features,
            grid=grid,
            by=as_names(by),
            progress=progress,
        )

    def ice(
        self,
        data: Any,
        features: str | Sequence[str | tuple[str, str]],
        *,
        grid: int | Sequence[Any] | Mapping[str, Any] = 50,
        centre: bool = False,
        id: str | None = None,
        keep: Names = (),
        progress: bool | None = None,
    ) -> pl.DataFrame:
        """`partial_dependence` for each row alone. With `centre`, every curve starts at 0.

        Quantiles and levels come from the background, so that even one row gets a whole curve.
        Without a background they come from `data`.
        """
        return profiles.ice(
            *self._subject.admit(data, (*as_names(id), *as_names(keep))),
            features,
            grid=grid,
            centre=centre,
            id=id,
            keep=as_names(keep),
            progress=progress,
        )

    def ale(
        self,
        data: Any,
        features: Names,
        *,
        bins: int = 20,
        by: Names = (),
        progress: bool | None = None,
    ) -> pl.DataFrame:
        """Accumulated local effects, which never move a row beyond its own quantile bin."""
        return profiles.ale(
            *self._subject.admit(data, as_names(by)),
            features,
            bins=bins,
            by=as_names(by),
            progress=progress,
        )

    def _local(
        self,
        method: Callable[[Subject], LocalMethod],
        data: Frame | Any,
        id: str | None,
        keep: Names,
        progress: bool | None,
    ) -> Frame:
        return run_local(self._subject, method, data, id, as_names(keep), progress)  # type: ignore[return-value]
