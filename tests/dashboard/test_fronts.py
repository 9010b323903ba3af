"""Jobs with several objectives: from the editor to their pictures, and told by hand."""

from playwright.sync_api import expect

from dashboard.steps import box, card, drawn, opened_job, press, visit

JOB_FILE = """
sense = { cost = "minimize", "<b>gain" = "maximize" }
objective.formula = { cost = "a", "<b>gain" = "sqrt(a) - b" }
variables = { a = [0, 1], b = [0, 1] }
stop.evaluations = 60
"""


def test_a_front_is_stated_in_the_editor_and_drawn(page, server):
    visit(page, server, "new")
    press(page, "Edit as TOML")
    box(page, "toml").fill(JOB_FILE)
    press(page, "Run")
    result = server.wait(opened_job(page))["result"]
    expect(page.get_by_role("cell", name="balanced")).to_be_visible()
    expect(page.get_by_text("used the budget").first).to_be_visible()
    assert drawn(page, "front", "front") == [trial["fun"][1] for trial in result["front"]]
    expect(card(page, "front")).to_contain_text("<b>gain (maximize)")


def test_four_objectives_are_told_by_hand(page, server):
    senses = {"mass": "minimize", "cost": "minimize", "life": "maximize", "noise": "minimize"}
    job = server.submit({"objective": {"external": True}, "sense": senses, "variables": {"a": [0, 1]}, "workers": 2})
    visit(page, server, f"jobs/{job}/measure")
    page.get_by_label("How many").fill("2")
    press(page, "Ask for trials")
    for trial, values in enumerate([(1, 9, 30, 4), (2, 7, 50, 5)]):
        for name, value in zip(senses, values, strict=True):
            box(card(page, trial), f"fun.{name}").fill(str(value))
        press(card(page, trial), "Tell")
    expect(page.get_by_text("a front of 2")).to_be_visible()
    visit(page, server, f"jobs/{job}/trials")
    expect(page.get_by_role("columnheader", name="life")).to_be_visible()
    expect(page.get_by_role("cell", name="50", exact=True)).to_be_visible()
