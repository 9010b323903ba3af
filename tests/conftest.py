import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cellswarm import Client

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parents[1]
# Tests call `cellswarm` and `ray` by name, also from an environment that was not activated.
os.environ["PATH"] = str(Path(sys.executable).parent) + os.pathsep + os.environ["PATH"]


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the folder ../shared, with public test data and cluster tools")
    return folder


@pytest.fixture(scope="session")
def data(shared):
    return shared / "data"


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture(scope="session")
def cli():
    """Run the command line, and return the finished process."""

    def call(*arguments, **options):
        return subprocess.run(
            ["cellswarm", *map(str, arguments)], capture_output=True, text=True, timeout=240, **options
        )

    return call


@pytest.fixture
def client(server):
    """A client of the module's own `server`. It cancels the jobs that a test leaves."""
    with Client(server.url, server.token) as client:
        yield client
        for job in [*client.jobs("queued"), *client.jobs("running")]:
            client.cancel(job)
