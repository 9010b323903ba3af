"""What a user does on the pages."""

from playwright.sync_api import expect

HOSTILE = "<img src=x onerror=alert(1)>"
QUICK = {"seed": 1, "shards": 0, "objective": {"benchmark": "sphere"}, "method": "ccla-ec", "stop": {"generations": 50}}
ENDLESS = QUICK | {"stop": {"seconds": 3600}}


def visit(page, server, place=""):
    page.goto(f"{server.url}/#token={server.token}")
    expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
    page.evaluate("place => location.hash = place", f"#/{place}")


def press(within, name):
    within.get_by_role("button", name=name).click()


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).click()


def box(within, path):
    """The visible field of a setting."""
    return within.locator(f'[data-path="{path}"] > label > :is(input, textarea, select):visible')


def figure(page, label):
    return page.locator(f'.figures dt:text-is("{label}") + dd')


def card(page, key):
    return page.locator(f'.card[data-key="{key}"]')


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path().read_text(encoding="utf-8-sig")


def opened_job(page):
    """The id of the job whose page opens."""
    expect(page.locator(".figures")).to_be_visible()
    return page.evaluate("location.hash").split("/")[2]


def drawn(page, key, trace):
    """The heights of a trace in a picture."""
    expect(card(page, key).locator(".main-svg").first).to_be_visible()
    script = "(plot, name) => Array.from(plot._fullData.find((trace) => trace.name === name).y)"
    return card(page, key).locator(".plot").evaluate(script, trace)
