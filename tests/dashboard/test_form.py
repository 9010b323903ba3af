"""The form for a new job."""

import gzip
import io
import tomllib

import openpyxl
import pytest
from playwright.sync_api import expect

import cellswarm
from dashboard.steps import box, card, follow, opened_job, press, visit


def choose(page, example):
    page.get_by_label("Start from an example").select_option(example)


def sent(page, server):
    """Press Run, and return the job as the server accepted it."""
    press(page, "Run")
    job_id = opened_job(page)
    server.http.post(f"/jobs/{job_id}/cancel")
    return server.http.get(f"/jobs/{job_id}/job").json()


def type_own_job(page, formula="(a - 1)**2"):
    box(page, "objective.formula").fill(formula)
    row = page.locator(".variable")
    for label, typed in {"Name": "a", "Low": "-2", "High": "2"}.items():
        row.get_by_label(label, exact=True).fill(typed)
    box(page, "stop.evaluations").fill("50")


def test_it_starts_blank_and_no_option_leaks_between_methods(page, server):
    visit(page, server, "new")
    type_own_job(page)
    assert sent(page, server).keys() == {"seed", "objective", "variables", "stop"}
    follow(page, "New job")
    expect(box(page, "objective.formula")).to_have_value("")
    choose(page, "Rosenbrock on a large ring")
    box(page, "method.name").select_option("auto")
    assert "method" not in sent(page, server)


def test_it_shows_each_error_at_its_field(page, server):
    page.expected.append("422")
    visit(page, server, "new")
    choose(page, "Pressure vessel")
    faults = [
        ("objective.formula", "s * Q", "'Q'"),
        ("objective.formula", " ", "write the formula"),
        ("variables.R.high", "lots", "number"),
        ("variables.R.low", "", "give the low bound"),
        ("constraints", "s >= 0\n\nR + ", "Line 3: "),
        ("stop.evaluations", "-5", "greater"),
    ]
    for path, typed, words in faults:
        sound = box(page, path).input_value()
        box(page, path).fill(typed)
        press(page, "Run")
        expect(page.get_by_role("alert")).to_contain_text(words)
        expect(box(page, path)).to_have_attribute("aria-invalid", "true")
        expect(box(page, path)).to_be_focused()
        box(page, path).fill(sound)
        expect(page.get_by_role("alert")).to_have_count(0)
    box(page, "stop.evaluations").fill("3000")
    press(page, "Run")
    expect(card(page, "slack")).to_contain_text("s >= 0.0193*R")


def test_choices_are_read_as_they_were_meant(page, server):
    meant = {
        "304, 316L": ["304", "316L"],
        ".5, 1, 2.0, -1e-3": [0.5, 1, 2.0, -0.001],
        """'steel', "a, b", 3""": ["steel", "a, b", 3],
        "007, true": ["007", "true"],
        "true, false": [True, False],
    }
    visit(page, server, "new")
    box(page, "objective.formula").fill("v0 == '304'")
    for index, typed in enumerate(meant):
        row = page.locator(".variable").last
        row.get_by_label("Name").fill(f"v{index}")
        row.get_by_label("Kind").select_option("choice")
        row.get_by_label("Choices").fill(typed)
        press(page, "Add a variable")
    choices = [variable["choices"] for variable in sent(page, server)["variables"].values()]
    assert repr(choices) == repr(list(meant.values()))


def test_it_sends_each_example_as_it_is_written(page, server):
    visit(page, server)
    for example in server.http.get("/static/examples.json").json():
        follow(page, "New job")
        choose(page, example["name"])
        assert cellswarm.Job.parse(sent(page, server)) == cellswarm.Job.parse(example)


def test_it_has_a_field_for_every_setting_that_a_server_accepts(page, server):
    offer = server.http.get("/dashboard/offer").json()
    schema, parts = offer["schema"]["properties"], offer["schema"]["$defs"]
    assert schema.keys() == cellswarm.Job.model_fields.keys()
    wanted = set(schema) - {"files"}  # a file's text goes with the field that names it
    wanted |= {f"stop.{key}" for key in parts["Stop"]["properties"]}
    wanted |= {f"objective.{key}" for kind, keys in offer["kinds"].items() for key in (kind, *keys)}
    wanted |= {f"method.{key}" for method in offer["methods"].values() for key in method.get("properties", ())}
    wanted |= {f"variables.s.{key}" for key in parts["Variable"]["properties"]}
    visit(page, server, "new?example=0")
    expect(box(page, "variables.s.low")).to_be_visible()
    paths = page.locator("[data-path]").evaluate_all("nodes => nodes.map((node) => node.dataset.path)")
    assert wanted - set(paths) == {"objective.external", "variables.s.log"}  # these two are kinds in a menu


def test_a_job_is_edited_and_run_again_through_toml_without_a_loss(page, server):
    variables = {
        "v": {"low": [0, 1], "high": [5, 6], "integrality": [True, False], "bits": 9},
        "n": {"type": "int", "low": 1, "high": 99, "log": True},
        "c": {"choices": [1.0, "1", "a, b", 9007199254740993]},
        "two words": 3,
    }
    start = {"v": [1, 2], "n": 3, "c": "1"}
    job = {"name": 'a "b"', "seed": 2**63 - 1, "objective": {"formula": "v[0] + n"}, "variables": variables}
    job |= {"noisy": True, "tolerance": 0.01, "start": [start], "known": [{"x": start, "fun": 4}], "workers": 2}
    job |= {"constraints": ["n <= 50"], "stop": {"evaluations": 20, "target": -1}, "files": {"note.txt": "a\r\nb"}}
    first = server.submit(job)
    visit(page, server, f"jobs/{first}")
    follow(page, "Edit and run again")
    expect(page.locator(".note")).to_contain_text("known, files")
    press(page, "Edit as TOML")
    text = box(page, "toml").input_value()
    assert tomllib.loads(text)["seed"] == job["seed"]
    box(page, "toml").fill(text.replace("evaluations = 20", "evaluations = 30"))
    press(page, "Edit in the form")
    expect(box(page, "stop.evaluations")).to_have_value("30")
    expected = server.http.get(f"/jobs/{first}/job").json() | {"stop": {"evaluations": 30, "target": -1}}
    again = sent(page, server)
    assert cellswarm.Job.parse(again) == cellswarm.Job.parse(expected)
    assert repr(again["variables"]["c"]["choices"]) == repr(variables["c"]["choices"])


def test_conditions_permutations_and_shares_have_their_fields(page, server):
    variables = {"order": {"type": "permutation", "items": ["a", "b", "c"]}, "on": {"type": "bit"}}
    variables |= {"mix": {"type": "shares", "size": 3, "most": 2}, "g": {"low": 0, "high": 1, "when": "on == 1"}}
    job = {"seed": 1, "objective": {"external": True}, "variables": variables}
    visit(page, server, f"new?from={server.submit(job)}")
    for path, shown in {"order.items": "a, b, c", "mix.most": "2", "g.when": "on == 1"}.items():
        expect(box(page, f"variables.{path}")).to_have_value(shown)
    assert cellswarm.Job.parse(sent(page, server)) == cellswarm.Job.parse(job)


def test_items_alone_make_a_permutation_in_the_form_too(page, server):
    visit(page, server, "new")
    press(page, "Edit as TOML")
    box(page, "toml").fill('objective.external = true\nvariables.order.items = ["a", "b"]')
    press(page, "Edit in the form")
    expect(box(page, "variables.order.items")).to_have_value("a, b")
    assert sent(page, server)["variables"] == {"order": {"type": "permutation", "items": ["a", "b"]}}


def test_a_job_file_runs_from_the_editor_and_its_slip_is_named(page, server):
    page.expected.append("422")
    visit(page, server, "new")
    press(page, "Edit as TOML")
    box(page, "toml").fill('method = "pso"\n[objective]\nformula = a')
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("line 3")
    box(page, "toml").fill('method = "pso"\n[objective]\nformula = "a"\n[variables]\na = [0, 1]')
    assert sent(page, server)["method"] == {"name": "pso"}


def test_typing_outlives_back_a_reload_another_example_and_a_changed_token(page, server):
    page.expected.append("401")
    visit(page, server, "new")
    type_own_job(page, "a**4")
    formula = box(page, "objective.formula")
    follow(page, "Jobs")
    page.go_back()
    expect(formula).to_have_value("a**4")
    page.reload()
    choose(page, "Pressure vessel")
    press(page, "Bring back what you had typed")
    expect(formula).to_have_value("a**4")
    page.evaluate("sessionStorage.setItem('token', 'no longer right')")
    press(page, "Run")
    page.get_by_label("Token").fill(server.token)
    press(page, "Open")
    assert sent(page, server)["objective"] == {"formula": "a**4"}
    page.go_back()
    expect(formula).to_have_value("a**4")


def test_run_starts_one_job_when_its_answer_was_lost(page, server):
    def lose_the_answer(route):
        request = route.request
        server.http.post("/jobs", content=request.post_data, headers={"Idempotency-Key": request.headers[key]})
        route.abort()

    key = "idempotency-key"
    page.expected.append("ERR_FAILED")
    visit(page, server, "new")
    type_own_job(page)
    box(page, "name").first.fill("answer lost")
    page.route("**/jobs", lose_the_answer, times=1)
    press(page, "Run")
    expect(page.get_by_role("alert")).to_contain_text("Run again")
    sent(page, server)
    assert len(server.http.get("/jobs", params={"search": "answer lost"}).json()["jobs"]) == 1


def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in ["µ", "y"], [1, 2], [2, 4], [3, 6]:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


TABLE = "µ,y\n1,2\n2,4\n3,6\n"
FILES = {"a.xlsx": workbook(), "a.csv.gz": gzip.compress(TABLE.encode()), "a.csv": TABLE.encode("cp1252")}


@pytest.mark.parametrize("name", FILES)
def test_the_picker_takes_any_file_that_a_job_may_name(page, server, name):
    visit(page, server, "new")
    type_own_job(page)
    box(page, "kind").select_option("fit")
    box(page, "objective.fit").fill("y = a*µ")
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": FILES[name]}
    page.get_by_label("Choose the data file").set_input_files(file)
    expect(box(page, "objective.data")).to_have_value(name)
    press(page, "Run")
    assert server.wait(opened_job(page))["result"]["x"]["a"] == pytest.approx(2, abs=0.01)
