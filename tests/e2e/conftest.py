import functools
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import PYTHON, Dialect, Kband

from benchmarks.overnight.night import night_in
from tests.e2e.model_server import ModelServer


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: needs a GPU")
    config.addinivalue_line("markers", "slow: left out under the sanitizers")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(name in ("cuda", "torch_on_gpu") for name in (*item.fixturenames, *parameters)):
            item.add_marker("gpu")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test sees the user's settings, keys or services."""
    for name in list(os.environ):
        if name.startswith("KBAND_") or name.endswith(("_API_KEY", "_BASE_URL", "_AUTH_TOKEN")):
            del os.environ[name]
    os.environ["KBAND_HOME"] = str(tmp_path_factory.mktemp("home"))
    os.environ["XDG_CONFIG_HOME"] = str(tmp_path_factory.mktemp("config"))


@pytest.fixture(autouse=True)
def no_priors(private_home):
    """No test learns from another's runs."""
    shutil.rmtree(Path(os.environ["KBAND_HOME"], "priors"), ignore_errors=True)


@pytest.fixture
def kband(tmp_path):
    return Kband(tmp_path)


@pytest.fixture
def start_night(tmp_path):
    """Gives kband a home of its own, and a model that answers as the function given."""
    with ExitStack() as stack:

        def start(answer):
            night = stack.enter_context(night_in(tmp_path, ModelServer(answer)))
            # Shared, or each test would measure them anew.
            ceilings = Path(os.environ["KBAND_HOME"], "ceilings")
            ceilings.mkdir(exist_ok=True)
            night.home.mkdir()
            (night.home / "ceilings").symlink_to(ceilings)
            return night

        yield start


@functools.cache
def why_no_gpu(folder):
    gpu = next(line for line in Kband(folder).json("doctor") if line["part"] == "gpu")
    return None if gpu["ok"] else gpu["detail"]


@pytest.fixture(scope="session")
def cuda(tmp_path_factory):
    if reason := why_no_gpu(tmp_path_factory.getbasetemp()):
        pytest.skip(reason)
    return Dialect("cuda")


@pytest.fixture(scope="session")
def c():
    return Dialect("c")


@pytest.fixture(params=["c", "cuda"])
def dialect(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def torch_on_cpu():
    """The options that run Python kernels."""
    if subprocess.run([PYTHON, "-c", "import torch"], capture_output=True).returncode:
        pytest.skip(f"{PYTHON} has no PyTorch; name an interpreter that has in KBAND_PYTHON")
    return ("--python", PYTHON, "--device", "cpu")


@pytest.fixture(scope="session")
def torch_on_gpu(torch_on_cpu, cuda):
    return ("--python", PYTHON, "--device", "cuda:0")


@pytest.fixture(scope="session", params=["torch_on_cpu", "torch_on_gpu"])
def torch_on(request):
    return request.getfixturevalue(request.param)
