import os

import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(params=["ref", "onednn"])
def backend(request):
    """Each CPU backend's name in turn, for --backends."""
    return request.param


def fail_if_skipped_in_ci(report):
    """CI installs all that the tests need, so a skip there hides a test that never runs."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"no test may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))
