"""A case names one entry of each registry, so its `repr` is enough to run it again."""

from dataclasses import dataclass

from hypothesis import strategies as st
from sklearn.preprocessing import FunctionTransformer

from drawn.interfaces import INTERFACES
from drawn.models import ESTIMATORS, NUMBERS, TASKS, WRAPPERS
from drawn.steps import ENCODERS, NAMES_POLARS, TAILS
from drawn.tables import FORMS, NAMES, Sparse


@dataclass(frozen=True)
class Case:
    form: str
    #: Each column's kind, whether it has gaps, and its encoder. A continuous one follows them.
    columns: tuple
    names: str
    #: "bare" has no encoders. They sit in a "transformer" of columns, or in one "function".
    layout: str
    tail: str
    estimator: str
    task: str
    wrapper: str
    wraps_steps: bool
    scale: str
    background: bool
    interface: str
    #: Which of the data and the background are given in Polars, though the model was not.
    crossed: tuple
    #: Whether the columns come in another order, beside a spare one.
    disarranged: bool
    seed: int

    @property
    def named(self):
        return FORMS[self.form].named

    @property
    def features(self):
        return NAMES[self.names][: len(self.columns) + 1]

    @property
    def labelled(self):
        """The columns that reach the estimator as labels."""
        kinds = FORMS[self.form].kinds
        bare = self.columns if self.layout == "bare" else ()
        return [self.features[at] for at, c in enumerate(bare) if kinds[c[0]].role not in NUMBERS]


def shows_pandas(crossed, background):
    return not crossed or (background and "background" not in crossed)


def is_a_guess(case):
    """Whether Polars alone leaves open what a model fitted on pandas would have been given."""
    if case.form != "pandas" or shows_pandas(case.crossed, case.background):
        return False
    for kind, gaps, encoder in case.columns:
        role = FORMS["pandas"].kinds[kind].role
        codes = encoder is None and (role == "ordered" or "integer category" in kind)
        # XGBoost kept no labels before 3.1, so the order of the levels is all that it knows.
        unlabelled = encoder is None and role == "category" and case.estimator == "xgboost"
        marker = gaps and role in ("text", "flag")
        if codes or unlabelled or marker or (encoder and ENCODERS[encoder].typed):
            return True
    return False


def encoders_for(form, kind, layout, typed):
    return [
        name
        for name, encoder in ENCODERS.items()
        if form in encoder.forms
        and kind.role in encoder.roles
        and (typed or kind.twin or not encoder.typed)
        # An Enum does not say whether the category was ordered.
        and (typed or (name, kind.role) != ("type name", "category"))
        and (layout != "function" or isinstance(encoder.make(), FunctionTransformer))
    ]


@st.composite
def cases(draw, forms=tuple(FORMS)):
    """Cases that the libraries should be able to fit."""
    # Left to itself Hypothesis repeats most of a case, and a short run would cover little.
    random = draw(st.randoms(use_true_random=True))

    def pick(options):
        return random.choice(list(options))

    name = pick(forms)
    form, is_sparse = FORMS[name], isinstance(FORMS[name], Sparse)
    estimator = pick(e for e in ESTIMATORS if not (is_sparse and e == "histogram"))
    model, task = ESTIMATORS[estimator], pick(TASKS)
    layout = pick(["bare", "bare", "transformer", "transformer", "function"])
    layout = layout if form.named else "bare"
    tail = pick(["none", pick(TAILS)]) if layout != "bare" or not form.named else "none"
    wrapper = pick(["none", *3 * [pick(w for w in WRAPPERS if task in WRAPPERS[w].tasks)]])
    wrap = WRAPPERS[wrapper]
    wraps_steps = wrapper == "frozen" or (wrap.keeps_frames and pick([True, False]))
    scale = pick(["raw", "response"])
    is_trees = model.trees and wrap.transparent and layout != "function" and not TAILS[tail].mixes
    background = not (is_trees and scale == "raw" and pick([True, False]))

    interface = pick(i for i in INTERFACES if not (is_sparse and INTERFACES[i].polars))
    crossed = INTERFACES[interface].polars if name != "polars" else ()
    if name == "pandas":
        interface = pick([interface, "eager"])
        crossed = INTERFACES[interface].polars
        crossed = max(crossed, pick([(), (), (), (), ("data",), ("data", "background")]), key=len)

    def options(kind):
        if crossed and not kind.crosses:
            return []
        if layout != "bare":
            typed = name == "polars" or shows_pandas(crossed, background)
            return encoders_for(name, kind, layout, typed)
        # Some boosters abort the process on Polars' labels.
        roles = model.roles if name == "pandas" and wrap.keeps_frames else NUMBERS
        return [None] if kind.role in roles else []

    def column():
        usable = {key: kind for key, kind in form.kinds.items() if options(kind)}
        role = pick(dict.fromkeys(kind.role for kind in usable.values()))
        key = pick(key for key, kind in usable.items() if kind.role == role)
        reads_gaps = tail == "impute" or (model.takes_gaps and TAILS[tail].takes_gaps)
        reads_gaps &= not (estimator == "catboost" and role != "number")
        gaps = usable[key].gaps and (layout != "bare" or is_sparse or reads_gaps)
        return key, gaps and pick([True, True, False]), pick(options(usable[key]))

    count = pick([1, 2, 2, 3])
    columns = [column() for _ in range(count)] if form.named else [column()] * count
    return Case(
        form=name,
        columns=tuple(columns),
        names=pick(["plain", pick(NAMES)]),
        layout=layout,
        tail=tail,
        estimator=estimator,
        task=task,
        wrapper=wrapper,
        wraps_steps=wraps_steps,
        scale=scale,
        background=background,
        interface=interface,
        crossed=crossed,
        disarranged=pick([True, False]) and (name != "polars" or NAMES_POLARS),
        seed=random.randrange(1000),
    )
