"""A job's page, the token, the API's page and a report."""

import csv
import json

import httpx
import pytest
from playwright.sync_api import expect

import cellswarm
from dashboard.steps import ENDLESS, HOSTILE, QUICK, box, card, downloaded, figure, opened_job, press, visit

TAGGED = '<a href="x">$b$</a>%{x}&lt;'


def sees_it_move(page):
    expect(page.locator(".badge")).to_have_text("running")
    evaluations = figure(page, "Evaluations")
    last_generation = page.locator("[data-key=ring] .ytick").last
    for moving in (last_generation, evaluations):
        expect(moving).not_to_have_text(moving.text_content())


def test_submit_watch_cancel_resume_download_and_delete(page, server):
    visit(page, server)
    assert "token" not in page.url
    page.get_by_role("link", name="New job").click()
    page.get_by_label("Start from an example").select_option("Rosenbrock on a large ring")
    for path, typed in {"method.cells": "50", "shards": "0", "stop.generations": "1e9"}.items():
        box(page, path).fill(typed)
    press(page, "Run")
    sees_it_move(page)
    press(page, "Cancel")
    expect(page.locator(".badge")).to_have_text("cancelled")
    first = json.loads(downloaded(page, "Result JSON"))
    press(page, "Resume")
    sees_it_move(page)
    press(page, "Cancel")

    expect(page.locator(".badge")).to_have_text("cancelled")
    job_id, result = opened_job(page), json.loads(downloaded(page, "Result JSON"))
    assert result == server.status(job_id)["result"] and result["nfev"] > first["nfev"]
    assert float(list(csv.DictReader(downloaded(page, "History CSV").splitlines()))[-1]["fun"]) == result["fun"]
    assert "Rosenbrock on a large ring" in downloaded(page, "Report HTML")
    page.expected.append("404")  # a refresh may still be under way
    press(page, "Delete")
    expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    assert server.http.get(f"/jobs/{job_id}").status_code == 404


def test_a_succeeded_job_states_its_problem_and_continues_with_new_stops(page, server):
    page.expected.append("422")
    job = QUICK | {"objective": {"formula": "a**2"}, "variables": {"a": [-3, 4]}, "stop": {"evaluations": 1000}}
    visit(page, server, f"jobs/{server.submit(job | {'sense': 'maximize'})}")
    for words in "Maximize", "a**2", "a: -3 to 4", "1,000 evaluations":
        expect(card(page, "job")).to_contain_text(words)
    press(page, "Continue")
    dialog = page.get_by_role("dialog")
    expect(box(dialog, "evaluations")).to_have_value("2000")
    box(dialog, "evaluations").fill("500")
    press(dialog, "Continue")
    expect(dialog.get_by_role("alert")).to_contain_text("must be above 1,000")
    box(dialog, "evaluations").fill("3000")
    press(dialog, "Continue")
    expect(figure(page, "Evaluations")).to_have_text("3,000")
    expect(card(page, "job")).to_contain_text("3,000 evaluations")


def test_a_resumed_job_shows_neither_its_old_outcome_nor_an_error_that_has_passed(page, server):
    page.expected.append("ERR_FAILED")
    job_id = server.submit({"objective": {"external": True}, "variables": {"a": [0, 1]}})
    server.http.post(f"/jobs/{job_id}/tell", json={"trials": [{"x": {"a": 0.5}, "fun": 1.0}]})
    visit(page, server, f"jobs/{job_id}")
    page.route("**/cancel", lambda route: route.abort(), times=1)
    press(page, "Cancel")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    server.http.post(f"/jobs/{job_id}/cancel")
    expect(card(page, "run")).to_contain_text("cancelled")
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Resume")
    expect(page.locator(".badge")).to_have_text("running")
    expect(page.locator("main")).not_to_contain_text("cancelled")


def test_the_example_on_bits_is_solved_and_the_default_method_draws_no_block(page, server):
    [example] = [job for job in server.http.get("/static/examples.json").json() if "bits" in job["name"]]
    assert server.wait(server.submit(example))["result"]["fun"] == pytest.approx(63.9949, abs=1e-4)
    visit(page, server, f"jobs/{server.submit(example | {'method': 'auto'})}")
    expect(card(page, "bits").locator(".hm image")).to_be_visible()
    expect(page.locator(".picture").first).to_have_attribute("data-key", "convergence")


def test_a_damaged_recording_loses_only_pictures(page, server):
    status = server.wait(server.submit(QUICK))
    (server.data / "jobs" / status["id"] / "recording.npz").write_bytes(b"damaged")
    visit(page, server, f"jobs/{status['id']}")
    best = f"{status['result']['x']['x'][0]:.12g}"
    expect(card(page, "point")).to_contain_text(best)
    expect(page.locator(".picture")).to_have_count(1)
    assert best in downloaded(page, "Report HTML")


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
    expect(page.locator(".legendtext")).to_have_text([f"A: {HOSTILE}", f"B: {TAGGED}"])
    page.go_back()
    page.get_by_role("link", name=HOSTILE).click()
    expect(page.locator("h1")).to_have_text(HOSTILE)
    expect(page.locator("[data-key=variables] .legendtext")).to_have_text(["a", TAGGED])
    expect(card(page, "point").get_by_role("cell", name="=1+1")).to_be_visible()
    assert ["pick", "'=1+1"] in csv.reader(downloaded(page, "Best point CSV").splitlines())
    assert page.locator("main img, main a[href=x]").count() == 0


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


def test_data_needs_the_token_and_the_page_says_what_is_wrong_with_one(page, server):
    job = f"jobs/{server.submit(QUICK)}"
    parts = "view", "stop", "trials", "trials/0", "open", "best.csv", "report.html"
    for path in ["offer", "comparison", job, *(f"{job}/{part}" for part in parts)]:
        assert httpx.get(f"{server.url}/dashboard/{path}", trust_env=False).status_code == 401
    for path in "text?name=a", "to-toml", "from-toml":
        assert httpx.post(f"{server.url}/dashboard/{path}", trust_env=False).status_code == 401
    page.expected.append("401")
    assert "script-src 'self';" in page.goto(f"{server.url}/#token=100%sure").headers["content-security-policy"]
    expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
    expect(page.locator("main")).to_contain_text("CELLSWARM_TOKEN")
    page.get_by_label("Token").fill(f"{server.url}/#token={server.token}")
    press(page, "Open")
    expect(page.locator("tbody a").first).to_be_visible()


def test_every_route_of_the_api_page_works_as_prefilled(page, server):
    external = {"objective": {"external": True}, "variables": {"a": [0, 1]}}
    job_id, front_id = server.submit(external), server.submit(external | {"sense": ["minimize", "maximize"]})
    page.goto(f"{server.url}/docs")
    press(page, "Authorize")
    page.locator(".modal-ux input").fill(server.token)
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux .btn-done").click()
    paths = server.http.get("/openapi.json").json()["paths"]
    # Some need the job to run, and others need it to have ended.
    last = [("post", "/jobs/{id}/cancel"), ("get", "/jobs/{id}/events"), ("post", "/jobs/{id}/resume")]
    last += [("delete", "/jobs/{id}")]
    routes = [(verb, path) for path in paths for verb in paths[path] if "{trial}" not in path]
    for verb, path in [route for route in routes if route not in last] + last:
        if verb == "delete":
            server.http.post(f"/jobs/{job_id}/cancel")
        route = page.locator(f'.opblock-{verb}:has([data-path="{path}"])')
        route.locator(".opblock-summary-control").click()
        if "{id}" in path:
            route.get_by_placeholder("id", exact=True).fill(front_id if path.endswith("/front") else job_id)
        press(route, "Execute")
        status = route.locator(".live-responses-table tbody .response-col_status").text_content()
        assert status.startswith("2"), (verb, path)
        route.locator(".opblock-summary-control").click()


def test_a_report_is_one_file_that_draws_by_itself(page, cli, tmp_path):
    name = "</script><!--" + HOSTILE
    job = QUICK | {"name": name, "objective": {"formula": "a"}, "variables": {"a": [0, 1], "c": {"choices": [name]}}}
    job["variables"]["long"] = {"low": 0, "high": 1, "size": 40}
    cellswarm.run(job, out=tmp_path / "run")
    assert cli("report", tmp_path / "run", "--out", tmp_path / "alone.html").returncode == 0
    page.goto((tmp_path / "alone.html").as_uri())
    expect(page.locator("h1")).to_have_text(name)
    expect(card(page, "point").get_by_role("cell", name=name)).to_be_visible()
    expect(page.locator("[data-key=ring] .hm image")).to_be_visible()
    page.emulate_media(media="print")
    assert card(page, "point").locator(".scroll").evaluate("box => box.scrollHeight - box.clientHeight") == 0
