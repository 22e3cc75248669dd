import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline


@pytest.fixture(scope="session")
def sentiment():
    """A TF-IDF Pipeline, fitted on made-up reviews."""
    rng = np.random.default_rng(0)
    plain = ["the", "film", "plot", "was", "and", "but", "cast", "music", "ending", "very"]
    moods = {"good": ["great", "moving", "superb"], "bad": ["dull", "awful", "slow"]}
    labels = rng.choice(list(moods), 300)
    texts = [" ".join([*rng.choice(plain, 6), *rng.choice(moods[own], 2)]) for own in labels]
    return make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(texts, labels)


@pytest.fixture(scope="session")
def digits():
    """A classifier of flattened digits, and the greyscale images."""
    table = load_digits()
    return LogisticRegression(tol=1e-2).fit(table.data / 16, table.target), table.images / 16
