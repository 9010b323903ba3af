"""A job with conditions, a permutation and shares: over HTTP, in the table of trials, and in the pictures."""

import csv

from playwright.sync_api import expect

from dashboard.steps import card, follow, visit

VARIABLES = {
    "model": {"choices": ["svc", "tree"]},
    "gamma": {"low": 1e-3, "high": 10, "log": True, "when": "model == 'svc'"},
    "depth": {"type": "int", "low": 1, "high": 9, "when": "model == 'tree'"},
    "steps": {"type": "permutation", "items": ["cut", "glue", "dry"]},
    "mix": {"type": "shares", "size": 3, "most": 2},
}


def test_absent_variables_leave_gaps(page, server):
    job = {"objective": {"external": True}, "variables": VARIABLES, "workers": 30, "stop": {"evaluations": 30}}
    job_id = server.submit(job | {"seed": 1})
    trials = server.http.post(f"/jobs/{job_id}/ask", json={"count": 30}).json()["trials"]
    points = [trial["x"] for trial in trials]
    assert all(("gamma" in x, "depth" in x) == (x["model"] == "svc", x["model"] == "tree") for x in points)
    told = [{"id": t["id"], "fun": t["x"].get("depth", 0) + t["x"]["mix"][0], "x": t["x"]} for t in trials]
    server.http.post(f"/jobs/{job_id}/tell", json={"trials": told}).raise_for_status()
    server.wait(job_id)
    rows = csv.DictReader(server.http.get(f"/jobs/{job_id}/trials", headers={"Accept": "text/csv"}).text.splitlines())
    assert [(row["depth"], row["steps[0]"]) for row in rows] == [
        (str(x.get("depth", "")), x["steps"][0]) for x in points
    ]
    visit(page, server, f"jobs/{job_id}")
    expect(card(page, "point")).to_contain_text("gamma")
    expect(card(page, "point")).not_to_contain_text("depth")
    follow(page, "Trials")
    expect(page.locator('.trials td[data-key="depth"]')).to_have_text([str(x.get("depth", "")) for x in points[::-1]])
