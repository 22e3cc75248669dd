"""Every public method and interface beside its fastest peer, worst ratio first.

A cell of one row times a prepared explainer, as a service calls it. Any other times the whole call.
"""

import os
import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import dalex
import polars as pl
import shap
import shapiq
from lime.lime_tabular import LimeTabularExplainer
from sklearn import inspection

import whyframe as wf
from benches import peers
from benches.cases import Case, case
from benches.harness import Timing, compare, measure, table

MILLION = 1_000_000
#: A peer whose cost is linear gets no more rows than it can do in about this long.
PEER_SECONDS = 2.0
Job = Callable[[pl.DataFrame], Callable[[], Any]]


@dataclass(frozen=True)
class Cell:
    title: str
    model: str
    rows: int
    #: From the case, and then the rows, to the call that is timed.
    ours: Callable[[Case], Job]
    peers: dict[str, Callable[[Case], Job]]
    #: 1 where the user's model or Python's start-up takes the time.
    target: float = 2


def ours(
    call: Callable[[wf.Explainer, Any], Any], background: int = 0, **options: Any
) -> Callable[[Case], Job]:
    def job(given: Case, rows: pl.DataFrame) -> Callable[[], Any]:
        build = partial(
            wf.Explainer,
            given.model,
            given.table.head(background) if background else None,
            **options,
        )
        if rows.height == 1:
            return partial(call, build(), rows)
        return lambda: call(build(), rows)

    return lambda given: partial(job, given)


def peer(
    call: Callable[[Any, Any], Any], build: Callable[[Case], Any] = lambda given: given.model
) -> Callable[[Case], Job]:
    """`call` takes what `build` gives, and the rows in pandas."""

    def job(given: Case, rows: pl.DataFrame) -> Callable[[], Any]:
        frame = rows.to_pandas()
        if rows.height == 1:
            return partial(call, build(given), frame)
        return lambda: call(build(given), frame)

    return lambda given: partial(job, given)


def reference(given: Case, rows: int = 100) -> Any:
    return given.table.head(rows).to_pandas()


def booster_on_array(**options: bool) -> Callable[[Case], Job]:
    """LightGBM's quickest route, which skips its checks of a frame."""
    return lambda given: (
        lambda rows: partial(
            given.model.booster_.predict,
            rows.to_numpy(order="c").astype(float),
            num_threads=1,
            **options,
        )
    )


def shap_explainer(
    kind: str, wrap: Callable[[Case], tuple[Any, ...]], **options: Any
) -> Callable[[Case], Job]:
    return peer(
        lambda built, rows: built(rows, **options), lambda given: getattr(shap, kind)(*wrap(given))
    )


def tree_cells() -> Iterator[Cell]:
    eager = ours(wf.Explainer.shap)
    lazy = ours(lambda explainer, rows: explainer.shap(rows.lazy()).collect())
    expression = ours(lambda explainer, rows: rows.select(explainer.expr.shap()))
    reasons = ours(lambda explainer, rows: rows.select(explainer.expr.reasons(3)))
    own, on_array = {"its own": peer(peers.own)}, {"its own": booster_on_array(pred_contrib=True)}
    woodelf = {"woodelf": peer(peers.woodelf)}
    quadrature = {
        "shapiq": peer(
            lambda built, rows: built.explain_X(rows.to_numpy(float)),
            lambda given: shapiq.TreeExplainer(given.model, index="SV", backend="shapiq"),
        )
    }
    classic = {
        "shap": shap_explainer(
            "TreeExplainer", lambda given: (given.model,), check_additivity=False
        )
    }
    few, many = own | quadrature, own | quadrature | woodelf
    for model, rows, rivals in [
        ("flights, LightGBM", 1, on_array),
        ("flights, XGBoost", 1, few),
        ("flights, LightGBM", 100, few),
        ("flights, XGBoost", 100, few),
        ("Adult, XGBoost of depth 2", 10_000, many),
        ("Adult, XGBoost of depth 2", MILLION, own | woodelf),
        ("Adult, CatBoost with statistics", 100, own),
        ("Adult, CatBoost with statistics", 10_000, own),
        ("crime (124 features), LightGBM", 10_000, many),
        ("2,000 features, LightGBM", 1, on_array),
        ("2,000 features, LightGBM", 100, few),
        ("2,000 features, LightGBM", 10_000, many),
        ("California, 2,000 LightGBM trees", 100, few),
        ("California, 2,000 LightGBM trees", 10_000, few),
        ("California, XGBoost of depth 12", 10_000, few),
        ("California, 20 full trees", 100, classic | quadrature),
        ("digits (10 classes), LightGBM", 10_000, own),
        ("digits (10 classes), forest", 100, classic),
    ]:
        yield Cell("`shap`", model, rows, eager, rivals)
    yield Cell("`shap`", "flights, LightGBM", MILLION, eager, woodelf, 10)
    yield Cell("`shap`", "flights, XGBoost", MILLION, eager, woodelf, 7)
    yield Cell("`shap`, lazy", "California, LightGBM", 100, lazy, few)
    yield Cell("`shap`, lazy", "California, LightGBM", MILLION, lazy, woodelf)
    yield Cell("`expr.shap`", "California, LightGBM", 100, expression, few)
    yield Cell("`expr.shap`", "Adult, LightGBM", MILLION, expression, woodelf)
    yield Cell("`expr.reasons`", "Adult, LightGBM", 10_000, reasons, many)
    yield Cell(
        "`predict`",
        "Adult, LightGBM",
        MILLION,
        ours(wf.Explainer.predict),
        {"its own": booster_on_array(raw_score=True)},
    )

    against = {
        "shap": shap_explainer(
            "TreeExplainer", lambda given: (given.model, reference(given)), check_additivity=False
        ),
        "woodelf": peer(
            lambda given, rows: peers.woodelf(given.model, rows, reference(given)),
            lambda given: given,
        ),
    }
    for rows in (1, 10_000):
        yield Cell(
            "`shap`, background of 100",
            "Adult, LightGBM",
            rows,
            ours(wf.Explainer.shap, 100),
            against,
        )
    pairs = {"its own": peer(peers.own_pairs), "woodelf": peer(peers.woodelf_pairs)}
    yield Cell(
        "`interactions`", "Adult, XGBoost of depth 2", 100, ours(wf.Explainer.interactions), pairs
    )
    pairs = {"woodelf": pairs["woodelf"]}
    yield Cell(
        "`interactions`", "California, LightGBM", 10_000, ours(wf.Explainer.interactions), pairs
    )


def any_model_cells() -> Iterator[Cell]:
    network, boosted = "California, neural network", "California, LightGBM"

    def black_box(given: Case) -> tuple[Any, ...]:
        # KernelExplainer tampers with the owner of a bound method.
        return partial(given.model.predict), reference(given)

    def method(name: str, **options: Any) -> Callable[[Case], Job]:
        return ours(partial(wf.Explainer.shap, method=name, **options), 100)

    exact = shap_explainer("ExactExplainer", black_box, silent=True)
    yield Cell('`shap`, "exact"', network, 10, method("exact"), {"shap": exact}, 1)
    # Two pairs of orders, or 28 coalitions, for each of 100 background rows, on both sides.
    orders = shap_explainer("PermutationExplainer", black_box, max_evals=34, silent=True)
    yield Cell(
        '`shap`, "sampling"', network, 100, method("sampling", budget=2_800), {"shap": orders}, 1
    )
    # Calling this explainer goes row by row, where `shap_values` is one product.
    linear = peer(
        lambda built, rows: built.shap_values(rows),
        lambda given: shap.LinearExplainer(given.model, reference(given)),
    )
    yield Cell('`shap`, "linear"', "California, ridge", MILLION, method("linear"), {"shap": linear})

    def with_dalex(call: Callable[[Any, Any], Any]) -> dict[str, Callable[[Case], Job]]:
        return {
            "dalex": peer(
                call, lambda given: dalex.Explainer(given.model, reference(given), verbose=False)
            )
        }

    def kernel(built: Any, rows: Any) -> Any:
        return built.shap_values(rows, nsamples=100, l1_reg=False, silent=True)

    rival = peer(kernel, lambda given: shap.KernelExplainer(*black_box(given)))
    yield Cell('`shap`, "kernel"', network, 10, method("kernel", budget=10_000), {"shap": rival}, 1)
    steps = with_dalex(lambda built, rows: built.predict_parts(rows, type="break_down"))
    yield Cell("`break_down`", boosted, 1, ours(wf.Explainer.break_down, 100), steps)

    def lime(built: Any, rows: Any) -> Any:
        explainer, predict = built
        return [explainer.explain_instance(row, predict) for row in rows.to_numpy()]

    def build_lime(given: Case) -> Any:
        explainer = LimeTabularExplainer(reference(given, 1_000).to_numpy(), mode="regression")
        return explainer, given.model.booster_.predict

    for rows in (1, 100):
        yield Cell(
            "`lime`",
            boosted,
            rows,
            ours(wf.Explainer.lime, 1_000),
            {"lime": peer(lime, build_lime)},
        )

    def brute(kind: str) -> dict[str, Callable[[Case], Job]]:
        profile = partial(
            inspection.partial_dependence, features=["MedInc"], grid_resolution=50, kind=kind
        )
        return {"scikit-learn": peer(profile)}

    for name, kind in (("partial_dependence", "average"), ("ice", "individual")):
        profile = ours(partial(getattr(wf.Explainer, name), features="MedInc"))
        yield Cell(f"`{name}`", boosted, 10_000, profile, brute(kind))

    def accumulated(model: Any, rows: Any) -> Any:
        explainer = dalex.Explainer(model, rows, verbose=False)
        return explainer.model_profile(
            "accumulated", N=None, variables=["MedInc"], grid_points=20, verbose=False
        )

    yield Cell(
        "`ale`",
        boosted,
        10_000,
        ours(partial(wf.Explainer.ale, features="MedInc")),
        {"dalex": peer(accumulated)},
    )
    target = case(boosted).target
    shuffle = ours(
        lambda explainer, rows: explainer.permutation_importance(rows, target.tail(len(rows)))
    )
    rival = peer(
        lambda model, rows: inspection.permutation_importance(
            model, rows, target.tail(len(rows)).to_numpy(), n_repeats=10
        )
    )
    yield Cell("`permutation_importance`", boosted, 10_000, shuffle, {"scikit-learn": rival})


SCRIPT = """
import sys, lightgbm, pandas
model, rows = lightgbm.Booster(model_file=sys.argv[1]), pandas.read_parquet(sys.argv[2])
if len(rows) < 10_000:
    values = model.predict(rows, pred_contrib=True)[:, :-1]
else:
    import woodelf
    values = woodelf.WoodelfExplainer(model).shap_values(rows, verbose=False)
pandas.DataFrame(values, columns=rows.columns).to_parquet(sys.argv[3])
"""


def command_cells(folder: Path) -> Iterator[Cell]:
    model, source, out = (
        str(folder / name) for name in ("model.txt", "rows.parquet", "out.parquet")
    )

    def command(*words: str) -> Callable[[Case], Job]:
        def job(given: Case, rows: pl.DataFrame) -> Callable[[], Any]:
            given.model.booster_.save_model(model)
            rows.write_parquet(source)
            return partial(
                subprocess.run, [sys.executable, *words], check=True, capture_output=True
            )

        return lambda given: partial(job, given)

    explain = command("-m", "whyframe", "explain", model, source, "-o", out)
    script = command("-c", SCRIPT, model, source, out)
    yield Cell("Command", "California, LightGBM", 100, explain, {"a script on its own": script}, 1)
    yield Cell("Command", "California, LightGBM", MILLION, explain, {"a script on woodelf": script})


def time_peer(name: str, job: Job, rows: pl.DataFrame) -> Timing:
    """A slow peer's time is that of two smaller calls, extended along their straight line."""
    job(rows.head(2) if rows.height > 1 else rows)()
    if rows.height <= 100 or name not in ("its own", "shap", "shapiq"):
        return measure(job(rows), rows.height)
    fixed = measure(job(rows.head(20)), 20)
    count = 200
    while (
        timing := measure(job(rows.head(count)), count)
    ).seconds < PEER_SECONDS / 4 + 2 * fixed.seconds:
        if count == rows.height:
            return timing
        count = min(8 * count, rows.height)
    slope = (timing.seconds - fixed.seconds) / (count - 20)
    return Timing(timing.seconds + slope * (rows.height - count), rows.height, None)


def run() -> None:
    """Set WHYFRAME_CELLS to run only the cells whose names match that pattern."""
    warnings.simplefilter("ignore")
    results = []
    with tempfile.TemporaryDirectory() as folder:
        for cell in (*tree_cells(), *any_model_cells(), *command_cells(Path(folder))):
            name = f"{cell.title}: {cell.model}, {cell.rows:,} row{'s' * (cell.rows > 1)}"
            if not re.search(os.environ.get("WHYFRAME_CELLS", ""), name):
                continue
            given = case(cell.model)
            rows = given.rows(cell.rows)
            cell.ours(given)(rows.head(2))()
            mine = replace(measure(cell.ours(given)(rows), cell.rows), result=None)
            rivals = {peer: time_peer(peer, job(given), rows) for peer, job in cell.peers.items()}
            fastest = min(rivals, key=lambda peer: rivals[peer].per_row)
            results.append(
                (name, mine, fastest, replace(rivals[fastest], result=None), cell.target)
            )
            print(f"{name}: {rivals[fastest].per_row / mine.per_row:.1f}x", file=sys.stderr)
    table("Every method beside its fastest peer")
    for result in sorted(results, key=lambda result: result[3].per_row / result[1].per_row):
        compare(*result)
