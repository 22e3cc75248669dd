"""What a report states about how its numbers came about."""

from datetime import UTC, datetime
from importlib.metadata import PackageNotFoundError

import polars as pl

import whyframe
from whyframe.errors import WhyframeError, listing
from whyframe.explainer import Explainer
from whyframe.plot.labels import number
from whyframe.reporting.content import Study

_METHODS = {
    "tree": "Shapley values from the trees, with their training rows as the reference",
    "tree_background": "Shapley values from the trees, against the background",
    "linear": "Shapley values of a linear model",
    "exact": "Shapley values from every coalition of features",
    "sampling": "Shapley values from sampled orders of the features",
    "kernel": "Shapley values from a regression on sampled coalitions",
    "break_down": "the change in the prediction as features are fixed one by one",
    "neighbourhood": "Shapley values against background rows near each row",
    "lime": "the terms of a linear stand-in for the model around each row",
    "tangent": "the terms of the model's tangent at each row",
    "imported": "values that another tool computed",
}
_UNSTATED = "Not stated by the author"


def state(study: Study, explainer: Explainer | None) -> dict[str, str]:
    """Each fact under its name."""
    ranked, weight = study.ranked, study.lines.weight
    method, outputs = ranked["method"][0], ranked["output"].unique().cast(pl.String).sort()
    rows = f"{study.rows:,}"
    if weight is not None:
        rows += f" of positive weight, weighted by {weight} (in all {number(study.total)})"
    errors = study.lines.frame.select(pl.col("std_error").mean()).collect().item()
    return {
        **_of_model(explainer, ranked["scale"][0], outputs.to_list()),
        "Method": method + (f": {_METHODS[method]}" if method in _METHODS else ""),
        **({"Sampling error": f"The mean standard error is {number(errors, 2)}"} if errors else {}),
        "Scale": ranked["scale"][0],
        "Outputs": ", ".join(outputs[:20]) + (f", … ({len(outputs):,})" * (len(outputs) > 20)),
        "Rows": rows,
        "Features": f"{pl.concat([ranked[name] for name in study.lines.term]).n_unique():,}",
        **({"Withheld": _withheld(study.withheld)} if study.withheld else {}),
        "Version": f"whyframe {_version()}",
        "Date": f"{datetime.now(UTC):%Y-%m-%d} (UTC)",
    }


def _withheld(features: list[str]) -> str:
    return f"The values of features that may be ids or have no effect: {listing(features, 10)}"


def _version() -> str:
    try:
        return str(whyframe.__version__)
    except PackageNotFoundError:
        return "from a source tree, of no known version"


def _of_model(explainer: Explainer | None, scale: str, outputs: list[str]) -> dict[str, str]:
    if explainer is None:
        return {"Model": _UNSTATED, "Background": _UNSTATED}
    subject = explainer._subject
    known = subject.all_outputs.labels
    if scale != "loss" and (scale != subject.unit or not set(outputs) <= set(known)):
        raise WhyframeError(
            f"The frame explains the {scale} of {listing(outputs, 5)}, but explainer= explains the "
            f"{subject.unit} of {listing(known, 5)}. Pass the Explainer that made the frame."
        )
    background = "None"
    if subject.background is not None:
        background = f"{subject.background.height:,} rows"
        background += f", weighted by {subject.weight}" * (subject.weights is not None)
    return {
        "Model": f"{explainer._model_name}, which reads {len(subject.model.features):,} columns",
        "Background": background,
    }
