"""`Explainer.interactions`: main effects and pairs of a tree model."""

from dataclasses import dataclass
from functools import partial

import polars as pl

from whyframe.errors import WhyframeError, check_count, listing
from whyframe.frames.batch import Batch
from whyframe.frames.sizing import sized_frame
from whyframe.methods import tree_shap
from whyframe.models.trees import TreeModel
from whyframe.subject import Subject


@dataclass(frozen=True)
class Interactions:
    subject: Subject
    top: int | None = None

    def __call__(self, batch: Batch) -> pl.DataFrame:
        subject, model = self.subject, self.subject.model
        if self.top is not None:
            check_count("top", self.top)
        if not isinstance(model, TreeModel):
            raise WhyframeError(
                "Interactions need a tree model that whyframe can read, and this one is a black "
                "box. Use break_down(orders=25): features that interact vary with the order."
            )
        if not subject.additive:
            raise WhyframeError(
                'Interactions are exact only where the trees add up. Use scale="raw" for them.'
            )
        game = tree_shap.TreeGame.of(subject, model, batch.players, subject.outputs, True)
        mixed = game.blends
        if subject.background is not None:
            mixed = [own for own in tree_shap.column_players(model, batch.players) if len(own) > 1]
        if mixed or game.pairs is None:
            blended = sorted({batch.players.names[at] for own in mixed for at in own})
            raise WhyframeError(
                f"The model splits on statistics that combine {listing(blended)}, so their pairs "
                "cannot be told apart. Put them in one of groups=, or fit with "
                "max_ctr_complexity=1."
            )
        attribute = partial(
            tree_shap.attribute, model=model, outputs=subject.outputs, interactions=True
        )
        return sized_frame(batch, attribute, len(subject.outputs) * game.pairs.shape[1], self.top)
