import pytest
from hypothesis import HealthCheck, settings

import datasets

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def adult():
    return datasets.shared("adult")
