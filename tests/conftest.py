import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

REAL_DATA = os.environ.get("FAULTGRAPH_DATA")

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA or not Path(REAL_DATA).is_dir():
        pytest.skip("needs real recordings: set FAULTGRAPH_DATA to their folder")
    return Path(REAL_DATA)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULTGRAPH_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
