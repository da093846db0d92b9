import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_modifyitems(config, items):
    if "GANN_REFERENCE_DATA" not in os.environ:
        config.hook.pytest_deselected(items=[item for item in items if "reference" in item.keywords])
        items[:] = [item for item in items if "reference" not in item.keywords]


@pytest.fixture(scope="session")
def reference_data():
    return Path(os.environ["GANN_REFERENCE_DATA"]).resolve()


@pytest.fixture(scope="session")
def client():
    """Two worker processes, which the workflows find as the caller's open client."""
    from distributed import Client

    from gann_dist.runtime.local import local_cluster

    with local_cluster(2) as cluster, Client(cluster) as client:
        yield client
