"""The list of jobs, and their comparison."""

import re
import sqlite3
from contextlib import closing

from playwright.sync_api import expect

from cellswarm.pictures.style import series_colour
from dashboard.steps import ENDLESS, QUICK, follow, press, visit


def test_it_filters_cancels_and_resumes(page, server):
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


def test_search_finds_an_old_job_and_back_finds_the_list_as_it_was(page, server):
    old = server.wait(server.submit(QUICK | {"name": "Überhitzer 100% of the superheater"}))["id"]
    copy = """
        INSERT INTO jobs (id, name, state, objective, method, created, updated, progress)
        SELECT ?1, ?1, state, objective, method, created, updated, progress FROM jobs WHERE id = ?2
    """
    with closing(sqlite3.connect(server.data / "jobs.sqlite")) as store, store:
        store.executemany(copy, [(f"filler-{number}", old) for number in range(1045)])
    page.set_viewport_size({"width": 850, "height": 700})
    visit(page, server)
    search, names = page.get_by_label("Filter by name"), page.locator("tbody a")
    search.fill("100% üBER")
    expect(names).to_have_text(["Überhitzer 100% of the superheater"])
    assert names.evaluate("link => link.getClientRects().length") <= 2
    assert page.evaluate("document.documentElement.scrollWidth") <= 850
    page.get_by_label("Compare Überhitzer").check()

    search.fill("filler")
    expect(names.first).to_have_text("filler-1044")
    press(page, "Older")
    page.get_by_label("Compare filler-994").check()
    follow(page, "filler-993")
    expect(page.locator("h1")).to_have_text("filler-993")
    page.go_back()
    expect(search).to_have_value("filler")
    expect(page.get_by_label("Compare filler-994")).to_be_checked()
    expect(page.locator(".chip")).to_contain_text(["Überhitzer", "filler-994"])
    press(page, "Untick filler-994")
    expect(page.get_by_label("Compare filler-994")).not_to_be_checked()


def test_a_comparison_says_which_is_which_and_which_won(page, server):
    job = QUICK | {"name": "one name " * 8, "sense": "maximize", "stop": {"evaluations": 200}}
    job |= {"objective": {"formula": "-(a - 0.3)**2 - b**2"}, "variables": {"a": [-1, 1], "b": [-1, 1]}}
    methods = ["pso", "auto", "ccla-ec"]
    ended = [server.wait(server.submit(job | {"method": method})) for method in methods]
    ids = [status["id"] for status in ended]
    visit(page, server, f"compare/{'/'.join(ids)}")
    expect(page.locator(".legendtext")).to_have_text(["A: pso", "B: auto", "C: ccla-ec"])
    ended.sort(key=lambda status: -status["result"]["fun"])
    expect(page.locator(".compared td:nth-child(4)")).to_have_text([status["method"] for status in ended])
    expect(page.locator(".compared td:nth-child(2)")).to_have_text(["best", "2", "3"])

    other = server.wait(server.submit(job | {"objective": {"formula": "log(a - 2) + b"}}))["id"]
    page.evaluate("place => location.hash = place", f"#/compare/{ids[0]}/{other}/gone")
    expect(page.locator(".compared")).to_contain_text("no value")
    expect(page.locator(".compared p")).to_contain_text("1 of the ticked jobs was deleted. These jobs solve different")
    assert len(set(map(series_colour, range(50)))) == 50
