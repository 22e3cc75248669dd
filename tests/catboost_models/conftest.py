import catboost
import polars as pl
import pytest


class Library:
    """Fits and asks CatBoost, quietly and on one thread."""

    @staticmethod
    def pool(frame, target=None, categorical=None, **options):
        if categorical is None:
            categorical = [column.name for column in frame if not column.dtype.is_numeric()]
        table = frame.with_columns(pl.col(pl.Enum, pl.Categorical).cast(pl.String)).to_pandas()
        return catboost.Pool(table, target, cat_features=categorical, thread_count=1, **options)

    def fit(self, frame, target, kind="CatBoostRegressor", pool=None, **options):
        quiet = {"thread_count": 1, "verbose": 0, "allow_writing_files": False, "random_seed": 0}
        model = getattr(catboost, kind)(quiet | options) if kind == "CatBoost" else None
        if model is None:
            small = {"iterations": 8, "depth": 4, "learning_rate": 0.3, "border_count": 16}
            model = getattr(catboost, kind)(**(quiet | small | options))
        return model.fit(self.pool(frame, target, **(pool or {})))

    def raw(self, model, frame, kind="RawFormulaVal"):
        pool = self.pool(frame, categorical=model.get_cat_feature_indices())
        return catboost.CatBoost.predict(model, pool, kind, thread_count=1).reshape(len(frame), -1)

    def shap(self, model, frame):
        """(rows, outputs, features + 1), with the base last."""
        pool = self.pool(frame, categorical=model.get_cat_feature_indices())
        values = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
        return values.reshape(len(frame), -1, frame.width + 1)


@pytest.fixture(scope="session")
def library():
    return Library()


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """The path of a model, saved in a format."""

    def save(model, form):
        path = tmp_path_factory.mktemp("catboost") / f"model.{form}"
        model.save_model(str(path), format=form)
        return path

    return save
