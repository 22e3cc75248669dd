"""One reader for each library, all producing a `Model`. No library is imported to recognise it."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from os import PathLike
from pathlib import Path

from whyframe.columns.feature import Features
from whyframe.errors import WhyframeError
from whyframe.libraries import home_of, is_from
from whyframe.models.boosters import READING_ERRORS
from whyframe.models.categories import by_position
from whyframe.models.model import Model, ReadOptions
from whyframe.models.parts import library_of

#: In XGBoost's old binary format, the booster's name follows its length.
_OLD_XGBOOST = (b"binf", b"\0\0\0gbtree", b"\0\0\0dart", b"\0\0\0gblinear")
_OTHERS = ("ngboost", "gpboost", "pyod", "econml", "skopt")


@dataclass(frozen=True)
class Reader:
    """A module here. It has `read` for objects, and `read_file` if it recognises files."""

    name: str
    recognises: Callable[[object], bool]
    #: Takes a file's start, without any white space, and its whole content.
    recognises_file: Callable[[bytes, bytes], bool] = lambda start, content: False

    def read(self, source: object, options: ReadOptions) -> Model:
        model: Model = import_module(f"{__name__}.{self.name}").read(source, options)
        return model

    def read_file(self, content: bytes, options: ReadOptions) -> Model:
        model: Model = import_module(f"{__name__}.{self.name}").read_file(content, options)
        return model


def _nearest(library: str) -> Callable[[object], bool]:
    return lambda source: library_of(source) == library


def _is_blend(source: object) -> bool:
    kinds = {(kind.__module__, kind.__name__) for kind in type(source).__mro__}
    return bool(kinds & {(f"{__name__}.blend", "Blend"), ("lightgbm.engine", "CVBooster")})


def _is_other(source: object) -> bool:
    """These libraries also have searches and other wrappers, which are scikit-learn's to read."""
    return home_of(type(source)) in _OTHERS and import_module(f"{__name__}.others").knows(source)


def _is_xgboost(start: bytes, content: bytes) -> bool:
    return start.startswith(b"{") and (b"learner" in start[:64] or b'"gradient_booster"' in content)


def _is_catboost(start: bytes, content: bytes) -> bool:
    is_json = start.startswith(b"{") and (b'"features_info"' in content or b'"ctr_data"' in start)
    return is_json or start.startswith(b"CBM1")


#: The first that recognises a model reads it.
_READERS = (
    Reader("blend", _is_blend),
    # XGBoost's models for Spark belong to both libraries.
    Reader("spark", lambda source: is_from(source, "pyspark")),
    Reader("others", _is_other),
    Reader("lightgbm", _nearest("lightgbm"), lambda start, _: start.startswith(b"tree")),
    Reader("xgboost", _nearest("xgboost"), _is_xgboost),
    Reader("catboost", _nearest("catboost"), _is_catboost),
    Reader("sklearn", _nearest("sklearn")),
    Reader("black_box", lambda _: True),
)


def reader_of(source: object) -> Reader:
    return next(reader for reader in _READERS if reader.recognises(source))


def read_model(source: object, options: ReadOptions, *, is_member: bool = False) -> Model:
    """Read an estimator, booster, Pipeline, blend, saved file, function or expression.

    A member of a blend takes only those of `features=` and `categories=` that suit it.
    """
    if isinstance(source, Model):
        model = source
    elif isinstance(source, str | PathLike):
        model = _read_file(Path(source), options)
    elif (reader := reader_of(source)).name == "blend":
        return reader.read(source, options)  # Its members have taken the options.
    else:
        model = reader.read(source, options)
    features, categories = model.features, options.categories
    names = options.features
    if names is not None and (not is_member or _suit(names, features)):
        model = model.copy(features=features.renamed(names))
    if is_member and isinstance(categories, dict) and model.features.names is not None:
        categories = {k: v for k, v in categories.items() if model.features.position(k) is not None}
    if given := by_position(categories, model.features):
        model = model.with_categories(given)
    if options.offsets:
        from whyframe.models.offset import with_offset

        model = with_offset(model, options)
    return model


def _suit(names: tuple[str, ...], features: Features) -> bool:
    """Whether these could be the names of a member's columns."""
    in_order = all(features.position(name) in (None, at) for at, name in enumerate(names))
    return len(names) == len(features) and in_order


def _read_file(path: Path, options: ReadOptions) -> Model:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WhyframeError(
            f"Cannot read the model file {str(path)!r}: {error.strerror}. Check its path."
        ) from error
    start = content[:4096].removeprefix(b"\xef\xbb\xbf").lstrip()
    reader = next((each for each in _READERS if each.recognises_file(start, content)), None)
    if reader is None and any(mark in content[:512] for mark in _OLD_XGBOOST):
        raise WhyframeError(
            f"{str(path)!r} is in XGBoost's old binary format, which whyframe cannot read. Load it "
            "with an XGBoost from 1.7 to 3.0, and save it under a name that ends in .json."
        )
    if reader is None:
        raise WhyframeError(
            f"{str(path)!r} is not a saved LightGBM, XGBoost or CatBoost model. Save the model "
            "with its `save_model` method, or pass the fitted object itself."
        )
    try:
        return reader.read_file(content, options)
    except WhyframeError:
        raise
    except READING_ERRORS as error:
        # A damaged file can break any assumption of a reader, and the remedy is always the same.
        raise WhyframeError(
            f"The model file {str(path)!r} is damaged or cut short "
            f"({type(error).__name__}: {str(error)[:200]}). Save or copy it again."
        ) from error
