"""One person's Shapley values, asked in four ways: the table of docs/which-shapley-values.md."""

import polars as pl

import whyframe as wf
from examples.adult import FEATURES, first_like, fit_income, load_adult
from examples.showing import arguments, show

train, test = load_adult(arguments(__doc__, data=True, plots=False).data)
model = fit_income(train)
person = first_like(test, age=48, occupation="Exec-managerial", relationship="Wife")
show("The person", person[FEATURES])

explainers = {
    "Training counts": wf.Explainer(model),
    "Everyone": wf.Explainer(model, train),
    "Wives": wf.Explainer(model, train.filter(relationship="Wife")),
    "Everyone, response": wf.Explainer(model, train, scale="response"),
}
answers = {name: explainer.shap(person) for name, explainer in explainers.items()}
table = pl.DataFrame({"Line": ["base", *FEATURES, "prediction"]}).with_columns(
    pl.Series(
        name,
        [
            why["base"][0],
            *(why.filter(feature=feature)["contribution"].item() for feature in FEATURES),
            why["prediction"][0],
        ],
    )
    for name, why in answers.items()
)
show("Her Shapley values", table)
