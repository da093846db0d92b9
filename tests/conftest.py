import os
from pathlib import Path

import pytest
from browser import BROWSER, look_at
from hypothesis import settings

settings.register_profile("quick", max_examples=30, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_report_header():
    lacking = {
        "real files ($GANN_REFERENCE_DATA)": "GANN_REFERENCE_DATA" not in os.environ,
        "Chromium": not BROWSER,
    }
    return [f"deselecting the tests that need {what}" for what, lacks in lacking.items() if lacks]


def pytest_collection_modifyitems(config, items):
    def can_run(item):
        has_files = "reference" not in item.keywords or "GANN_REFERENCE_DATA" in os.environ
        return has_files and (BROWSER or "seen" not in item.fixturenames)

    config.hook.pytest_deselected(items=[item for item in items if not can_run(item)])
    items[:] = filter(can_run, items)


@pytest.fixture(scope="module")
def seen(run):
    """The report of a module's `run`, as Chromium shows it."""
    return look_at(run / "report.html")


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
