import signal
import sys
from contextlib import closing
from pathlib import Path

import pytest

# Any test may import the modules of support/, and those of its own folder.
sys.path.insert(0, str(Path(__file__).parent / "support"))
pytest.register_assert_rewrite("harness")
from harness import Machine  # noqa: E402

# A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run on a real GPU")


def pytest_collection_modifyitems(config, items):
    """With --gpu, only the tests that can use one run. Without, those that need one don't."""
    wanted = {"machine", "gpu"}
    if config.getoption("--gpu"):
        left_out = [item for item in items if not wanted & set(item.fixturenames)]
    else:
        left_out = [item for item in items if "gpu" in item.fixturenames]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]
    if config.getoption("--gpu"):
        items.sort(key=lambda item: not item.get_closest_marker("shares_gpu"))


def compared_machine(request, folder, real):
    shares_gpu = bool(request.node.get_closest_marker("shares_gpu"))
    return closing(Machine(folder, real, differential=True, shares_gpu=shares_gpu))


@pytest.fixture
def machine(request, tmp_path):
    """The simulated GPU, or with --gpu the real one. Tests expect the same of both."""
    with compared_machine(request, tmp_path, request.config.getoption("--gpu")) as machine:
        yield machine


@pytest.fixture
def gpu(request, tmp_path):
    with compared_machine(request, tmp_path, real=True) as machine:
        yield machine


@pytest.fixture
def sim(tmp_path):
    return Machine(tmp_path, real=False)


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and hasattr(reporter, "stats") and reporter.stats:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(key, [])) for key in ("passed", "failed", "error", "skipped")
        )
        print(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
