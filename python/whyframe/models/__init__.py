"""One reader for each library, all producing a `Model`. No library is imported to recognise it."""

from importlib import import_module
from os import PathLike
from pathlib import Path

from whyframe.errors import WhyframeError
from whyframe.models.boosters import READING_ERRORS
from whyframe.models.categories import by_position
from whyframe.models.model import Model, ReadOptions
from whyframe.models.parts import library_of

#: In XGBoost's old binary format, the booster's name follows its length.
_OLD_XGBOOST = (b"binf", b"\0\0\0gbtree", b"\0\0\0dart", b"\0\0\0gblinear")


def read_model(source: object, options: ReadOptions) -> Model:
    """Read an estimator, booster, Pipeline, saved file, function or expression."""
    if isinstance(source, Model):
        model = source
    elif isinstance(source, str | PathLike):
        model = _read_file(Path(source), options)
    else:
        library = library_of(source) or "black_box"
        model = import_module(f"whyframe.models.{library}").read(source, options)
    if options.features is not None:
        model = model.copy(features=model.features.renamed(options.features))
    if given := by_position(options.categories, model.features):
        model = model.with_categories(given)
    return model


def _read_file(path: Path, options: ReadOptions) -> Model:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WhyframeError(
            f"Cannot read the model file {str(path)!r}: {error.strerror}. Check its path."
        ) from error
    library = _saved_by(content)
    if library is None and any(mark in content[:512] for mark in _OLD_XGBOOST):
        raise WhyframeError(
            f"{str(path)!r} is in XGBoost's old binary format, which whyframe cannot read. Load it "
            "with an XGBoost from 1.7 to 3.0, and save it under a name that ends in .json."
        )
    if library is None:
        raise WhyframeError(
            f"{str(path)!r} is not a saved LightGBM, XGBoost or CatBoost model. Save the model "
            "with its `save_model` method, or pass the fitted object itself."
        )
    try:
        model: Model = import_module(f"whyframe.models.{library}").read_file(content, options)
    except WhyframeError:
        raise
    except READING_ERRORS as error:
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
