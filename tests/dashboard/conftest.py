"""One server and one browser for all these tests."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import Server

PATIENCE_MS = 120_000  # the first job compiles, perhaps on a loaded machine
expect.set_options(timeout=PATIENCE_MS)

MODEL = """
import pathlib, random, time

def amplifier(p):
    time.sleep(0.01)
    if p["width"] > 9:
        raise RuntimeError("it did not converge")
    return {"fun": 3 * p["bias"] + p["width"] / 10, "outputs": {"gain": 10 * p["width"], "mesh": "<b>fine</b>"}}

def noisy(p):
    return 1 + (p["a"] - 0.3) ** 2 + random.gauss(0, 0.3)

def gated(p):
    gate = pathlib.Path(__file__).with_name("gate")
    while not gate.exists():
        time.sleep(0.02)
    value = float(gate.read_text())
    gate.unlink()
    return value
"""

SOLVER = """
[solver]
command = ["sh", "-c", "mkdir out; echo '<p>{a}' > 'out/a #1.html'; ln -s ../../job.json link; mkfifo pipe; echo {a}"]
keep = "all"
"""


@pytest.fixture(scope="package")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        # One context, so that plotly.js is fetched and compiled once. The token is kept per tab.
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_context()


@pytest.fixture(scope="package")
def server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    (folder / "model.py").write_text(MODEL)
    tables = (f'[{name}]\npython = "model.py:{name}"\n' for name in re.findall(r"def (\w+)", MODEL))
    (folder / "objectives.toml").write_text("".join(tables) + SOLVER)
    with Server(folder, "--objectives", folder / "objectives.toml") as server:
        yield server


@pytest.fixture
def page(browser):
    """A test that provokes a failed request lists its console message in `page.expected`."""
    errors, requested = [], []

    def answer(dialog):
        if dialog.type == "alert":
            errors.append("a script ran")
        dialog.accept("typed into a prompt" if dialog.type == "prompt" else None)

    with browser.new_page() as page:
        page.expected = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requested.append(request.url))
        page.on("dialog", answer)
        yield page
    assert [error for error in errors if not any(words in error for words in page.expected)] == []
    assert [url for url in requested if not re.match(r"http://127\.0\.0\.1:|file:|blob:|data:", url)] == []
