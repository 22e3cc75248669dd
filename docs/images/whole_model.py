"""The pictures and the table of whole-model.md: `python -m docs.images.whole_model`."""

import polars as pl
from lightgbm import LGBMClassifier

import whyframe as wf
from benches.data import public
from docs.images.draw import save


def main() -> None:
    adult = public("adult")
    train, test = adult.filter(split="train"), adult.filter(split="test")
    table = train.drop("income", "split").cast({pl.String: pl.Categorical}).to_pandas()
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(table, train["income"].to_numpy())
    raw, response = wf.Explainer(model), wf.Explainer(model, scale="response")
    grouped = wf.Explainer(model, groups={"family": ["relationship", "marital_status"]})
    for explainer in (raw, grouped):
        shuffled = explainer.permutation_importance(test, "income")
        sizes = wf.importance(explainer.shap(test)).select("feature", shap="importance")
        print(shuffled.join(sizes, on="feature", maintain_order="left").head(5))

    ranking = raw.permutation_importance(test, "income")
    curves = response.ice(test, ["age", "occupation"])
    pair = response.partial_dependence(test, [("age", "hours_per_week")])
    save("permutation", wf.plot.permutation_importance(ranking, top=8))
    save("partial-dependence", wf.plot.partial_dependence(curves, data=test))
    save("partial-dependence-pair", wf.plot.partial_dependence(pair))
    save("ale", wf.plot.ale(raw.ale(test, ["age", "education_num"]), data=test))


if __name__ == "__main__":
    main()
