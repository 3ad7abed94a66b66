import os
import signal

# Tests run in parallel processes; spinning BLAS threads would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["LANGUAGE"] = "en"

import pytest
from click.testing import CliRunner
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--hub", action="store_true", help="also test real checkpoints from the hub")
    parser.addoption("--no-skips", action="store_true", help="fail a test that would be skipped")


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and some tests press it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--hub"):
        return
    for item in items:
        if item.get_closest_marker("hub"):
            item.add_marker(pytest.mark.skip(reason="downloads a checkpoint; run with --hub"))


@pytest.fixture
def run():
    """Run `workings ARGS…` in this process. A crash fails the test with its traceback."""
    from workings.cli.main import workings

    def invoke(*args, stdin=None):
        arguments = [str(arg) for arg in args]
        return CliRunner().invoke(workings, arguments, input=stdin, catch_exceptions=False)

    return invoke


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and item.config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[-1]}"
    return report
