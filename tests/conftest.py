import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("GEOSM_CACHE", str(folder))
    return folder


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("GEOSM_TEST_DATA"):
        pytest.skip("GEOSM_TEST_DATA does not name a folder of real files")
    return Path(os.environ["GEOSM_TEST_DATA"])
