import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

gc.set_threshold(100_000)  # as the command does
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers use every core already

ROOT = Path(__file__).parent.parent


def pytest_collection_modifyitems(items):
    """Workers take tests from the end of each other's lists. So a costly fixture is made once."""
    items.sort(key=lambda item: item.path.name not in ("test_pages.py", "test_grading.py"))


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """Other people's files, which are kept beside the repository and not in it."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared, which holds outside files, is absent")
    return folder


@pytest.fixture(scope="session")
def rscript():
    """Skips unless R and the named packages are there."""

    def require(*packages):
        loads = "; ".join(f"library({package})" for package in packages)
        found = shutil.which("Rscript")
        if not found or subprocess.run([found, "-e", loads], capture_output=True).returncode:
            pytest.skip(f"R with {' and '.join(packages)} is not installed")

    return require


@pytest.fixture
def cli(tmp_path):
    """Runs the command in a process of its own, by default in an empty folder."""

    def run(*words, cwd=tmp_path):
        command = [sys.executable, "-m", "etaproof", *map(str, words)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd, timeout=120)
        assert "Traceback" not in done.stderr
        return done

    return run


@pytest.fixture(scope="module")
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )


@pytest.fixture
def browser(chromium):
    """Opens a file in Chromium. The test fails if a script breaks, or asks for the network."""
    context, problems = chromium.new_context(), []
    context.on("weberror", problems.append)
    context.on("console", lambda line: line.type == "error" and problems.append(line.text))
    context.on("request", lambda own: own.url.startswith("http") and problems.append(own.url))

    def opened(path):
        page = context.new_page()
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert problems == []
