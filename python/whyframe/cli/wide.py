"""`--wide`: a line for each row and output, with a column for each feature."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from whyframe.columns.series import take
from whyframe.frames.batch import Batch
from whyframe.frames.schema import LABEL
from whyframe.frames.wide import wide_frame
from whyframe.methods.shap import Shap


@dataclass(frozen=True)
class Wide:
    shap: Shap

    def __call__(self, batch: Batch) -> pl.DataFrame:
        found = self.shap.attribute(batch)
        outputs, _, rows = found.contribution.shape
        row, output = np.indices((rows, outputs)).reshape(2, -1)
        labels = pl.Series("output", found.labels, dtype=LABEL)
        leading = [
            take(batch.keys, row),
            *(take(column, row) for column in batch.kept),
            take(labels, output if found.classes is None else found.classes[row]),
            pl.Series("base", np.broadcast_to(found.base, (outputs, rows))[output, row]),
            pl.Series("prediction", found.prediction[output, row]),
        ]
        contributions = {
            name: pl.Series(found.contribution[output, player, row])
            for player, name in enumerate(batch.players.names)
        }
        return wide_frame(leading, contributions)
