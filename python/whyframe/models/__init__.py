"""One reader for each library, all producing a `Model`. No library is imported to recognise it."""

from importlib import import_module
from os import PathLike
from pathlib import Path

from whyframe.errors import WhyframeError, listing
from whyframe.libraries import home_of
from whyframe.models.model import Model, ReadOptions

_LIBRARIES = ("lightgbm", "xgboost", "catboost", "sklearn")


def library_of(source: object) -> str | None:
    """Boosters' wrappers inherit from scikit-learn too, so the nearest library counts."""
    homes = map(home_of, type(source).__mro__)
    return next((home for home in homes if home in _LIBRARIES), None)


def read_model(source: object, hints: ReadOptions) -> Model:
    """Read an estimator, booster, Pipeline, saved file, function or expression."""
    if isinstance(source, Model):
        model = source
    elif isinstance(source, str | PathLike):
        model = _read_file(Path(source), hints)
    else:
        library = library_of(source) or "black_box"
        model = import_module(f"whyframe.models.{library}").read(source, hints)
    if hints.features is not None:
        if len(hints.features) != model.feature_count:
            raise WhyframeError(
                f"features= has {len(hints.features)} names, but the model takes "
                f"{model.feature_count} columns. Give one name for each, in the order of fitting."
            )
        _check_order(model, hints.features)
        model.features, model.underscores = hints.features, False
    return model


def _check_order(model: Model, features: tuple[str, ...]) -> None:
    """`features=` names columns by position, so the model's own names must not be shuffled."""
    own = model.features or ()
    given = [name.replace(" ", "_") if model.underscores else name for name in features]
    if any(name in own and own[at] != name for at, name in enumerate(given)):
        raise WhyframeError(
            f"features= is in another order than the model's own names, {listing(own)}. "
            "Leave it out: columns are matched by name."
        )


def _read_file(path: Path, hints: ReadOptions) -> Model:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WhyframeError(
            f"Cannot read the model file {str(path)!r}: {error.strerror}. Check its path."
        ) from error
    library = _saved_by(content)
    if library is None:
        raise WhyframeError(
            f"{str(path)!r} is not a saved LightGBM, XGBoost or CatBoost model. Save the model "
            "with its `save_model` method, or pass the fitted object itself."
        )
    try:
        model: Model = import_module(f"whyframe.models.{library}").read_file(content, hints)
    except WhyframeError:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        # A damaged file can break any assumption of a reader, and the remedy is always the same.
        raise WhyframeError(
            f"The model file {str(path)!r} is damaged or cut short "
            f"({type(error).__name__}: {str(error)[:200]}). Save or copy it again."
        ) from error
    return model


def _saved_by(content: bytes) -> str | None:
    start = content[:4096].removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"tree"):
        return "lightgbm"
    if start.startswith(b"CBM1"):
        return "catboost"
    if start.startswith(b"{"):
        if b"learner" in start[:64] or b'"gradient_booster"' in content:
            return "xgboost"
        if b'"features_info"' in content or b'"ctr_data"' in start:
            return "catboost"
    return None
