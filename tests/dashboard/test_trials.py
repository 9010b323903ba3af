"""A job's trials: the table, what matters, who works, and ask and tell."""

import csv

import pytest
from playwright.sync_api import expect

from dashboard.steps import box, card, downloaded, drawn, figure, follow, press, visit

LAB = {"objective": {"external": True}, "variables": {"heat": [0, 100]}, "seed": 1, "stop": {"evaluations": 500}}


@pytest.fixture(scope="module")
def amplifier(server):
    job = {"objective": {"registered": "amplifier"}, "variables": {"width": [0, 10], "bias": [0, 1]}, "seed": 1}
    job |= {"start": [{"width": 9.5, "bias": 0}], "workers": 3, "stop": {"evaluations": 120}}
    return server.wait(server.submit(job))["id"]


def column(page, name):
    return page.locator(f'.trials td[data-key="{name}"]')


def test_the_table_sorts_filters_pages_and_remembers(page, server, amplifier):
    trials = server.http.get(f"/jobs/{amplifier}/trials?limit=200").json()["trials"]
    visit(page, server, f"jobs/{amplifier}/trials")
    expect(page.locator(".pager")).to_contain_text("1–50 of 120")
    press(page, "Next")
    expect(column(page, "id").first).to_have_text("69")
    page.get_by_label("Column").select_option("gain")
    page.get_by_label("Relation").select_option("≥")
    page.get_by_label("Limit").fill("30")
    press(page, "Filter")
    press(page.locator("thead"), "Value")
    wanted = sorted((trial for trial in trials if trial["outputs"].get("gain", 0) >= 30), key=lambda t: t["fun"])
    expect(column(page, "id")).to_have_text([str(trial["id"]) for trial in wanted[:50]])
    page.reload()
    expect(column(page, "id").first).to_have_text(str(wanted[0]["id"]))
    expect(column(page, "outputs.mesh").first).to_have_text("<b>fine</b>")

    press(page, "gain ≥ 30")
    page.get_by_label("Which trials").select_option("Failed")
    expect(column(page, "status")).to_have_text(["exception"] * sum(trial["fun"] is None for trial in trials))
    column(page, "id").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("it did not converge")
    press(page, "Close")
    assert len(list(csv.DictReader(downloaded(page, "Trials CSV").splitlines()))) == 120


def test_what_matters_and_who_works_are_in_the_pages_and_the_report(page, server, amplifier, tmp_path):
    def shows(*keys):
        for key in keys:
            expect(card(page, key).locator(".trace").first).to_be_attached()

    visit(page, server, f"jobs/{amplifier}/variables")
    shows("importance", "slices", "parallel")
    expect(card(page, "importance").locator(".ytick")).to_have_text(["bias", "width"])
    expect(card(page, "importance").locator(".bartext")).to_have_text(["90%", "10%"])
    follow(page, "Who works")
    expect(card(page, "timeline").locator(".ytick")).to_have_count(3)
    expect(card(page, "timeline")).to_contain_text("busy for")
    (tmp_path / "report.html").write_text(downloaded(page, "Report HTML"))
    page.goto((tmp_path / "report.html").as_uri())
    shows("importance", "slices", "parallel", "timeline")


def test_kept_files_are_downloads_and_nothing_else_is_served(page, server):
    job = {"objective": {"registered": "solver"}, "variables": {"a": [0, 1]}, "start": [{"a": 0.25}], "shards": 0}
    job_id = server.wait(server.submit(job | {"stop": {"evaluations": 1}}))["id"]
    visit(page, server, f"jobs/{job_id}/trials")
    page.locator("tr.kept").click()
    assert downloaded(page, "out/a #1.html") == "<p>0.25\n"
    files = f"/jobs/{job_id}/trials/0/files"
    assert not {"link", "pipe"} & {file["path"] for file in server.http.get(files).json()}
    assert server.http.get(f"{files}/out/a%20%231.html").headers["content-disposition"].startswith("attachment")
    for path in "link", "pipe", "out", "..%2F..%2Fjob.json", f"{server.data}/jobs/{job_id}/job.json", "%00", "a" * 999:
        assert server.http.get(f"{files}/{path}").status_code == 404
    assert server.http.get(files, headers={"Authorization": "Bearer wrong"}).status_code == 401


def test_a_job_with_a_value_formula_is_told_only_outputs(page, server):
    job = LAB | {"objective": {"external": True, "value": "cost / purity"}, "constraints": ["purity >= 0.5"]}
    visit(page, server, f"jobs/{server.submit(job | {'workers': 2})}/measure")
    press(page, "Ask for trials")
    box(page, "outputs").fill("cost = 3, purity = 0.5")
    press(page, "Tell")
    expect(figure(page, "Best value")).to_have_text("6")
    press(page, "Ask for trials")
    box(page, "outputs.cost").fill("3")
    box(page, "outputs.purity").fill("0.75")
    press(page, "Tell")
    expect(figure(page, "Best value")).to_have_text("4")


def test_trials_are_asked_for_and_told_by_hand(page, server):
    page.expected.append("422")
    job_id = server.submit(LAB | {"workers": 3})
    visit(page, server, f"jobs/{job_id}/measure")
    page.get_by_label("How many").fill("3")
    press(page, "Ask for trials")
    first, second, third = (card(page, number) for number in range(3))
    box(first, "fun").fill("70,5")
    box(second, "fun").fill("71.2")
    box(second, "x.heat").fill("85")
    box(second, "outputs").fill("purity = 0.9, colour = pale")
    press(second, "Tell")
    press(third, "It failed")
    expect(figure(page, "Failed")).to_have_text("1")
    press(first, "Tell")
    expect(first.get_by_role("alert")).to_contain_text("70,5")
    box(first, "fun").fill("70.5")
    press(first, "Tell")
    expect(page.get_by_text("No trial is open")).to_be_visible()

    dialog = page.get_by_role("dialog")
    press(page, "Add a measurement of your own")
    box(dialog, "x.heat").fill("20")
    box(dialog, "fun").fill("64")
    press(dialog, "Tell")
    follow(page, "Trials")
    page.get_by_role("button", name="1", exact=True).click()
    press(dialog, "Correct it")
    box(dialog, "fun").fill("17.2")
    press(dialog, "Tell")
    expect(figure(page, "Best value")).to_have_text("17.2")
    trials = server.http.get(f"/jobs/{job_id}/trials").json()["trials"]
    assert [trial["fun"] for trial in trials] == [70.5, 17.2, None, 64]
    assert (trials[1]["x"], trials[1]["outputs"]) == ({"heat": 85}, {"purity": 0.9, "colour": "pale"})
    assert (trials[2]["message"], trials[3]["x"]) == ("typed into a prompt", {"heat": 20})
    follow(page, "Overview")
    expect(card(page, "point")).to_contain_text("85")
    follow(page, "What matters")
    expect(page.locator(".note:visible")).to_contain_text("No importance is shown. It needs")


def test_quick_tells_leave_one_current_state_with_whole_failures(page, server, tmp_path):
    variables = {f"v{number}": [0, 1] for number in range(12)}
    job_id = server.submit(LAB | {"variables": variables, "method": {"name": "ccla-ec", "cells": 4}})
    for generation in range(5):
        trials = server.http.post(f"/jobs/{job_id}/ask").json()["trials"]
        told = [{"id": trial["id"], "fun": 100.0 - trial["id"]} for trial in trials]
        told[0] |= {"fun": None, "message": "the last failure"} if generation == 4 else {}
        server.http.post(f"/jobs/{job_id}/tell", json={"trials": told}).raise_for_status()

    def is_current():
        expect(card(page, "point")).to_contain_text(f"{trials[-1]['x']['v0']:.12g}")
        expect(card(page, "failures")).to_contain_text("the last failure")
        expect(card(page, "failures")).to_contain_text("v11 = ")
        assert drawn(page, "convergence", "best")[-1] == 81

    visit(page, server, f"jobs/{job_id}")
    is_current()
    (tmp_path / "report.html").write_text(downloaded(page, "Report HTML"))
    page.goto((tmp_path / "report.html").as_uri())
    is_current()


def test_each_slow_evaluation_shows_as_it_ends(page, server):
    def lets_one_end(value):
        (server.folder / "next").write_text(value)
        (server.folder / "next").rename(server.folder / "gate")

    job = {"objective": {"registered": "gated"}, "variables": {"a": [0, 1]}, "method": "ccla-ec", "shards": 0}
    job_id = server.submit(job)
    visit(page, server, f"jobs/{job_id}")
    expect(page.locator(".badge")).to_have_text("running")
    page.wait_for_timeout(1500)  # which makes the evaluations slow ones
    lets_one_end("7")
    expect(figure(page, "Evaluations")).to_have_text("1")
    expect(card(page, "point")).to_be_visible()
    lets_one_end("nan")
    expect(figure(page, "Failed")).to_have_text("1")
    expect(card(page, "failures")).to_contain_text("nan")
    server.http.post(f"/jobs/{job_id}/cancel")


def test_a_noisy_jobs_line_ends_at_its_best_value(page, server):
    job = {"objective": {"registered": "noisy"}, "variables": {"a": [-1, 1]}, "noisy": True, "shards": 0}
    status = server.wait(server.submit(job | {"stop": {"evaluations": 300}}))
    visit(page, server, f"jobs/{status['id']}")
    assert drawn(page, "convergence", "best")[-1] == status["result"]["fun"] > min(drawn(page, "convergence", "trials"))
    assert float(figure(page, "Best value").text_content()) == pytest.approx(status["result"]["fun"])
