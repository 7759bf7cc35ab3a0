import os
import sys
import zlib
from collections import defaultdict

import pytest

pytest.register_assert_rewrite("support", "geometries")

import cards  # noqa: E402  it imports support
import support  # noqa: E402

sys.path.insert(0, str(support.PACKAGE_DIR))

FEW_CASES = 10

# In sanitizer builds, onednn has only the tests that name it: most of its code is a library's.
CPU_BACKENDS = ["ref", "simd", pytest.param("onednn", marks=pytest.mark.release)]


@pytest.fixture(params=CPU_BACKENDS)
def backend(request):
    """Each CPU backend's name in turn, for --backends."""
    return request.param


@pytest.fixture(params=[cards.DOUBLE, cards.GPU])
def card(request, monkeypatch):
    """Lets `--backends cuda` work, over the double and then on a GPU."""
    cards.use(request.param, monkeypatch)
    return request.param


@pytest.fixture
def double(monkeypatch):
    cards.use(cards.DOUBLE, monkeypatch)


@pytest.fixture(params=[*CPU_BACKENDS, cards.DOUBLE, cards.GPU])
def any_backend(request, monkeypatch):
    """As `backend`, and then "cuda" on each card."""
    if request.param not in (cards.DOUBLE, "gpu"):
        return request.param
    cards.use(request.param, monkeypatch)
    return "cuda"


@pytest.fixture
def fresh_default_runtime(monkeypatch):
    """The package's default runtime, and its warnings, as in a new process with no settings."""
    from ebb import _runtime  # only the package's tests can import it from a sanitizer's build
    from ebb.compat import _shared

    for name in ("EBB_BACKENDS", "EBB_CONFIG", "EBB_MEMORY_LIMIT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(_runtime.default, "_runtime", None)
    _shared.warn_once.cache_clear()


@pytest.fixture
def configure(monkeypatch, tmp_path):
    """Makes a text the file that EBB_CONFIG names."""

    def configure(text):
        (tmp_path / "ebb.ini").write_text(text)
        monkeypatch.setenv("EBB_CONFIG", str(tmp_path / "ebb.ini"))

    return configure


def pytest_addoption(parser):
    parser.addoption(
        "--sample",
        action="store_true",
        help=f"run a fixed third of each test's cases, and no fewer than {FEW_CASES}",
    )


@pytest.hookimpl(trylast=True)  # after the choice by marks
def pytest_collection_modifyitems(config, items):
    if not config.getoption("--sample"):
        return
    families = defaultdict(list)
    for item in items:
        if not item.get_closest_marker("gpu"):
            families[item.path, item.originalname].append(item)
    left_out = set()
    for cases in families.values():
        cases.sort(key=lambda item: zlib.crc32(item.name.encode()))
        left_out.update(cases[max(FEW_CASES, len(cases) // 3) :])
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def fail_if_skipped_in_ci(report):
    """CI installs all that the tests need, so a skip there hides a test that never runs."""
    if report.skipped and not hasattr(report, "wasxfail") and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"only a test that needs a GPU may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("gpu") else fail_if_skipped_in_ci(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))
