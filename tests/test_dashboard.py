"""The dashboard and a report, in Chromium."""

import csv
import json
import os
import re
import shutil

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from serving import Server

import cellswarm

HOSTILE = "<img src=x onerror=alert(1)>"
TAGGED = '<a href="x">$b$</a>%{x}&lt;'
QUICK = {"seed": 1, "shards": 0, "objective": {"benchmark": "sphere"}, "method": "ccla-ec", "stop": {"generations": 50}}
ENDLESS = QUICK | {"stop": {"seconds": 3600}}
PATIENCE_MS = 120_000  # the first job compiles, perhaps on a loaded machine
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not chromium:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium on the PATH")
    with sync_playwright() as playwright:
        # One context, so that plotly.js is fetched and compiled once. The token is kept per tab.
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"]).new_context()


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("dashboard")) as server:
        yield server


@pytest.fixture
def page(browser):
    """A test that provokes a failed request lists its console message in `page.expected`."""
    errors, requested = [], []
    with browser.new_page() as page:
        page.expected = []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requested.append(request.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else errors.append("a script ran"))
        yield page
    assert [error for error in errors if not any(words in error for words in page.expected)] == []
    assert [url for url in requested if not re.match(r"http://127\.0\.0\.1:|file:|blob:|data:", url)] == []


def visit(page, server, place=""):
    page.goto(f"{server.url}/#token={server.token}")
    expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    page.goto(f"{server.url}/#/{place}")


def press(page, name):
    page.get_by_role("button", name=name).click()


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path().read_text(encoding="utf-8-sig")


def sees_it_move(page):
    expect(page.locator(".badge")).to_have_text("running")
    evaluations = page.locator(".figures dd").nth(1)
    last_generation = page.locator("[data-key=ring] .ytick").last
    for moving in (last_generation, evaluations):
        expect(moving).not_to_have_text(moving.text_content())


def test_submit_watch_cancel_resume_download_and_delete(page, server):
    visit(page, server)
    assert "token" not in page.url
    page.get_by_role("link", name="New job").click()
    page.get_by_role("textbox", name="cells").fill("50")
    page.get_by_label("Shards").fill("0")
    page.get_by_label("Generations").fill("1e9")
    press(page, "Run")
    sees_it_move(page)
    press(page, "Cancel")
    expect(page.locator(".badge")).to_have_text("cancelled")
    first = json.loads(downloaded(page, "Result JSON"))
    press(page, "Resume")
    sees_it_move(page)
    press(page, "Cancel")

    expect(page.locator(".badge")).to_have_text("cancelled")
    job_id, result = page.url.rpartition("/")[2], json.loads(downloaded(page, "Result JSON"))
    assert result == server.status(job_id)["result"] and result["nfev"] > first["nfev"]
    assert float(list(csv.DictReader(downloaded(page, "History CSV").splitlines()))[-1]["fun"]) == result["fun"]
    assert "Rosenbrock on a large ring" in downloaded(page, "Report HTML")
    page.expected.append("404")  # a refresh may still be under way
    press(page, "Delete")
    expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    assert server.http.get(f"/jobs/{job_id}").status_code == 404


def test_the_form_shows_each_error_at_its_field(page, server):
    page.expected.append("422")
    visit(page, server, "new")
    page.get_by_label("Start from an example").select_option("Pressure vessel")
    faults = {
        "objective.formula": ("s * Q", "'Q'"),
        "variables.R.high": ("lots", "number"),
        "constraints": ("s >= 0\nR + ", "constraints.1"),
        "stop.evaluations": ("-5", "greater"),
    }
    for path, (typed, words) in faults.items():
        box = page.locator(f'[data-path="{path}"] :is(input, textarea)')
        sound = box.input_value()
        box.fill(typed)
        press(page, "Run")
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(box).to_have_attribute("aria-invalid", "true")
        expect(box).to_be_focused()
        box.fill(sound)
    page.get_by_label("Evaluations").fill("3000")
    press(page, "Run")
    expect(page.locator("[data-key=slack]")).to_contain_text("s >= 0.0193*R")


def test_the_form_sends_each_example_as_it_is_written(page, server):
    examples = server.http.get("/static/examples.json").json()
    visit(page, server)
    for example in examples:
        page.get_by_role("link", name="New job").click()
        page.get_by_label("Start from an example").select_option(example["name"])
        press(page, "Run")
        page.wait_for_url("**/jobs/*")
        job_id = page.url.rpartition("/")[2]
        server.http.post(f"/jobs/{job_id}/cancel")
        assert cellswarm.Job.parse(server.http.get(f"/jobs/{job_id}/job").json()) == cellswarm.Job.parse(example)


def test_users_text_stays_text_in_pages_plots_and_files(page, server):
    variables = {"a": [0, 1], "pick": {"choices": ["=1+1"]}, TAGGED: [0, 1]}
    job = QUICK | {"name": HOSTILE, "objective": {"formula": "a"}, "variables": variables}
    ids = [server.submit(job), server.submit(job | {"name": TAGGED})]
    for job_id in ids:
        server.wait(job_id)
    visit(page, server)
    for name in (HOSTILE, TAGGED):
        page.get_by_label(f"Compare {name}").check()
    press(page, "Compare")
    expect(page.locator(".legendtext")).to_have_text([HOSTILE, TAGGED])
    page.go_back()
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("[data-key=variables] .legendtext")).to_have_text(["a", TAGGED])
    expect(page.get_by_role("cell", name="=1+1")).to_be_visible()
    assert ["pick", "'=1+1"] in csv.reader(downloaded(page, "Best point CSV").splitlines())
    assert page.locator("main img, main a").count() == 0


def test_the_list_filters_cancels_and_resumes(page, server):
    server.wait(server.submit(QUICK | {"name": "listed quick"}))
    endless = server.submit(ENDLESS | {"name": "listed endless"})
    visit(page, server)
    page.get_by_label("Filter by name").fill("LISTED")
    expect(page.locator("tbody a")).to_have_text(["listed endless", "listed quick"])
    expect(page.locator("tbody .left").first).to_contain_text(re.compile(r"\d+ min"))
    press(page, "Cancel")
    page.get_by_label("Filter by state").select_option("cancelled")
    expect(page.locator("tbody a")).to_have_text(["listed endless"])
    press(page, "Resume")
    expect(page.get_by_text("No job matches")).to_be_visible()
    assert server.http.post(f"/jobs/{endless}/cancel").json()["state"] == "cancelled"


def test_a_failed_job_says_why(page, server):
    job_id = server.submit(QUICK | {"objective": {"formula": "log(a)"}, "variables": {"a": [-2, -1]}})
    visit(page, server, f"jobs/{job_id}")
    expect(page.locator(".badge")).to_have_text("failed")
    expect(page.get_by_role("alert")).to_contain_text("evaluations failed")
    expect(page.locator("[data-key=failures]")).to_contain_text("nan")


def test_it_recovers_when_the_server_restarts(page, server):
    page.expected.append("net::ERR_")
    job_id = server.submit(ENDLESS)
    visit(page, server, f"jobs/{job_id}")
    sees_it_move(page)
    server.stop()
    expect(page.get_by_role("status")).to_contain_text("does not answer")
    server.start()
    expect(page.locator("#offline")).to_be_hidden()
    sees_it_move(page)
    server.http.post(f"/jobs/{job_id}/cancel")


def test_data_needs_the_token_and_the_page_asks_for_it(page, server):
    job = f"jobs/{server.submit(QUICK)}"
    for path in ["offer", "comparison", job, *(f"{job}/{part}" for part in ("view", "best.csv", "report.html"))]:
        assert httpx.get(f"{server.url}/dashboard/{path}", trust_env=False).status_code == 401
    page.expected.append("401")
    assert "script-src 'self';" in page.goto(f"{server.url}/#token=wrong").headers["content-security-policy"]
    page.get_by_label("Token").fill(server.token)
    press(page, "Open")
    expect(page.locator("tbody a").first).to_be_visible()


def test_a_report_is_one_file_that_draws_by_itself(page, cli, tmp_path):
    name = "</script><!--" + HOSTILE
    job = QUICK | {"name": name, "objective": {"formula": "a"}, "variables": {"a": [0, 1], "c": {"choices": [name]}}}
    cellswarm.run(job, out=tmp_path / "run")
    assert cli("report", tmp_path / "run", "--out", tmp_path / "alone.html").returncode == 0
    page.goto((tmp_path / "alone.html").as_uri())
    expect(page.locator("h1")).to_have_text(name)
    expect(page.get_by_role("cell", name=name)).to_be_visible()
    expect(page.locator("[data-key=ring] .hm image")).to_be_visible()
