"""Other libraries' Shapley values of tree models, each as a matrix of rows by features."""

import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from benches.harness import Timing, measure

Peer = Callable[[Any, pd.DataFrame], np.ndarray]


def _is_xgboost(model: Any) -> bool:
    return hasattr(model, "get_booster")


def own(model: Any, rows: pd.DataFrame) -> np.ndarray:
    if _is_xgboost(model):
        from xgboost import DMatrix

        return model.get_booster().predict(DMatrix(rows), pred_contribs=True)[:, :-1]
    if hasattr(model, "get_cat_feature_indices"):
        from catboost import Pool

        pool = Pool(rows, cat_features=model.get_cat_feature_indices(), thread_count=1)
        return model.get_feature_importance(pool, type="ShapValues", thread_count=1)[:, :-1]
    return model.predict(rows, pred_contrib=True)[:, :-1]


def own_pairs(model: Any, rows: pd.DataFrame) -> np.ndarray:
    from xgboost import DMatrix

    return model.get_booster().predict(DMatrix(rows), pred_interactions=True)


def shap(model: Any, rows: pd.DataFrame, background: pd.DataFrame | None = None) -> np.ndarray:
    from shap import TreeExplainer
    from shap.maskers import Independent

    masker = None if background is None else Independent(background, max_samples=len(background))
    return TreeExplainer(model, masker).shap_values(rows, check_additivity=False)


def shapiq(model: Any, rows: pd.DataFrame) -> np.ndarray:
    from shapiq import TreeExplainer

    values = TreeExplainer(model, index="SV", backend="shapiq").explain_X(rows.to_numpy(float))
    unused = np.zeros(len(rows))
    return np.column_stack([values.values.get((at,), unused) for at in range(rows.shape[1])])


def woodelf(model: Any, rows: pd.DataFrame, background: pd.DataFrame | None = None) -> np.ndarray:
    from woodelf import WoodelfExplainer

    return WoodelfExplainer(model, background).shap_values(rows, verbose=False)


def woodelf_pairs(model: Any, rows: pd.DataFrame) -> pd.DataFrame:
    """Without main effects or the final array, which is its quickest form."""
    from woodelf import WoodelfExplainer

    return WoodelfExplainer(model).shap_interaction_values(
        rows, include_interaction_with_itself=False, as_df=True, verbose=False
    )


def treeshap(model: Any, rows: pd.DataFrame) -> np.ndarray:
    from treeshap import ShapExplainer, TreeEnsemble

    library, booster = (
        ("xgboost", model.get_booster()) if _is_xgboost(model) else ("lgbm", model.booster_)
    )
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "model.json"))
        booster.save_model(path)
        ensemble = TreeEnsemble.from_file(path, library)
    return ShapExplainer(ensemble).explain(np.ascontiguousarray(rows, float)).shap_values


def fasttreeshap(model: Any, rows: pd.DataFrame) -> np.ndarray:
    from fasttreeshap_fixed import TreeExplainer

    return TreeExplainer(model, algorithm="v2", n_jobs=1).shap_values(rows, check_additivity=False)


def time_peer(peer: Peer, model: Any, rows: pl.DataFrame, small: Any = None) -> Timing:
    """The whole call, from the peer's own kind of table. It warms up on the `small` model."""
    table = rows.to_pandas()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return measure(
            lambda: peer(model, table),
            len(table),
            warm_up=lambda: peer(small or model, table.head(2)),
        )


def matrix(why: pl.DataFrame, rows: int) -> np.ndarray:
    """Our first rows, in the peers' form."""
    first = why.filter(pl.col("row") < rows).sort("row", maintain_order=True)
    return first["contribution"].to_numpy().reshape(rows, -1)
