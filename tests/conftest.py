import os
import shutil
import signal
import tempfile

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Build into a fresh cache, which the workers share, unless TORCHPG_CACHE names one."""
    torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores Ctrl-C.
    if "TORCHPG_CACHE" not in os.environ:
        cache = os.environ["TORCHPG_CACHE"] = tempfile.mkdtemp(prefix="torchpg-cache-")
        config.add_cleanup(lambda: shutil.rmtree(cache, ignore_errors=True))


@pytest.fixture(params=[False, True], ids=["eager", "compiled"])
def compiled(request):
    return request.param
