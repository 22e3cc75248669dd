"""Models that can only be called: estimators, functions, networks and Polars expressions."""

from whyframe.errors import WhyframeError
from whyframe.models.black_box import estimators, functions, networks
from whyframe.models.black_box.model import BlackBox
from whyframe.models.links import Link
from whyframe.models.model import ReadOptions

__all__ = ["BlackBox", "read"]


def read(
    source: object, options: ReadOptions, reason: str | None = None, *, link: Link | None = None
) -> BlackBox:
    """Wrap anything that predicts.

    Args:
        reason: A sentence that says why a model of a tree library is not read as trees.
        link: A booster's link. Without it, the link is recognised from the background's scores.
    """
    if isinstance(source, type):
        raise WhyframeError(f"{source.__name__} is a class. Pass a fitted instance of it.")
    if networks.is_pipeline(source):
        raise WhyframeError("A Hugging Face pipeline reads texts. Explain it with wf.lime_text.")
    if expressions := functions.as_expressions(source):
        model = functions.read_expressions(expressions, options)
    elif estimators.predicts(source):
        model = estimators.read(source, options, link)
    elif (owner := estimators.owner_of(source)) is not None:
        model = estimators.read(owner, options, link, getattr(source, "__name__", None))
    elif networks.is_module(source):
        model = functions.read_function(networks.TableModule(source), options)
    elif callable(source):
        model = functions.read_function(source, options)
    else:
        raise WhyframeError(
            f"A {type(source).__name__} is not a model. Pass a fitted estimator, the path of a "
            "saved booster, a function of a Polars frame, or a Polars expression."
        )
    model.reason = reason
    return model
